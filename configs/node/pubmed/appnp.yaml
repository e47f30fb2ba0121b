patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: APPNP
      init_args: {dropout: 0.5, input_dropout: 0.5}
data: {class_path: Planetoid, init_args: {name: PubMed, scaling: l1}}
trainer: {max_epochs: 800}
published:
  accuracy: 0.8
  source: THUDM/CogDL
  protocol: the same split
