patience: 50
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 0.005
    encoder:
      class_path: PyGConv
      init_args: {conv: TransformerConv, hidden_channels: 32, dropout: 0.3, input_dropout: 0.5}
data: {class_path: Planetoid, init_args: {name: CiteSeer, scaling: l2}}
trainer: {max_epochs: 200}
