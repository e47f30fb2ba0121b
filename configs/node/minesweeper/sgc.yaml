patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.2
    weight_decay: 0
    schedule: cosine
    warmup: 0.05
    encoder:
      class_path: SGC
      init_args: {steps: 1}
data: {class_path: Heterophilous, init_args: {name: minesweeper}}
trainer: {max_epochs: 200}
