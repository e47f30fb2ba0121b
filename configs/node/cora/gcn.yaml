patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 0.001
    encoder:
      class_path: GCN
      init_args: {hidden_channels: 64, dropout: 0.8, input_dropout: 0.8}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
trainer: {max_epochs: 500}
published:
  accuracy: 0.815
  source: Kipf and Welling 2017, quoted by dmlc/dgl
  protocol: the same split, width 16
