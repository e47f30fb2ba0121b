patience: 200
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: GCNII
      init_args: {num_layers: 32, dropout: 0.6, input_dropout: 0.6, conv_weight_decay: 0.01}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
trainer: {max_epochs: 1000}
published:
  accuracy: 0.855
  source: chennnM/GCNII
  protocol: the same split, 64 layers
