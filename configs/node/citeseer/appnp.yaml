patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: APPNP
      init_args: {dropout: 0.7, input_dropout: 0.7, alpha: 0.15}
data: {class_path: Planetoid, init_args: {name: CiteSeer, scaling: l1}}
trainer: {max_epochs: 800}
published:
  accuracy: 0.72
  source: THUDM/CogDL
  protocol: the same split
