model:
  class_path: NodeClassification
  init_args:
    encoder:
      class_path: GCN
      init_args: {hidden_channels: 64, dropout: 0.8, input_dropout: 0.8}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
