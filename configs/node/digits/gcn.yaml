patience: 50
model:
  class_path: NodeClassification
  init_args:
    encoder: {class_path: GCN}
data: {class_path: Digits}
trainer: {max_epochs: 200}
