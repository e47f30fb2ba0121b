model:
  class_path: GraphRegression
  init_args:
    readout: mean_max
    optimizer: adamw
    lr: 0.002
    weight_decay: 1
    head_dropout: 0.3
    encoder: {class_path: GINE, init_args: {num_layers: 2, dropout: 0, norm: null, residual: add}}
data: {class_path: MoleculeNet, init_args: {name: ESOL, batch_size: 32, descriptors: true}}
trainer: {max_epochs: 60}
