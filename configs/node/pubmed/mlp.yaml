patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 0.005
    encoder:
      class_path: MLP
      init_args: {input_dropout: 0.5}
data: {class_path: Planetoid, init_args: {name: PubMed, scaling: l2}}
trainer: {max_epochs: 500}
