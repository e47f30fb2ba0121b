patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: GraphSAGE
      init_args: {dropout: 0.7, input_dropout: 0.7}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
trainer: {max_epochs: 500}
published:
  accuracy: 0.801
  source: THUDM/CogDL
  protocol: the same split
