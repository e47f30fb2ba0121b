patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: GIN
      init_args: {dropout: 0.7, input_dropout: 0.7}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
trainer: {max_epochs: 500}
