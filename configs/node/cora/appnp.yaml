patience: 200
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: APPNP
      init_args: {dropout: 0.8, input_dropout: 0.8}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
trainer: {max_epochs: 800}
published:
  accuracy: 0.843
  source: THUDM/CogDL
  protocol: the same split
