patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.02
    weight_decay: 0
    schedule: cosine
    warmup: 0.05
    encoder:
      class_path: GIN
      init_args:
        hidden_channels: 32
        num_layers: 10
        dropout: 0.1
        norm: batch
        residual: linear
data: {class_path: Heterophilous, init_args: {name: minesweeper}}
trainer: {max_epochs: 300}
