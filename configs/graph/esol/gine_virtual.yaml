model:
  class_path: GraphRegression
  init_args:
    optimizer: adamw
    weight_decay: 0.3
    head_dropout: 0.1
    encoder:
      class_path: GINE
      init_args: {num_layers: 3, dropout: 0, norm: batch, jumping_knowledge: cat, virtual_node: true}
data: {class_path: MoleculeNet, init_args: {name: ESOL}}
