patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.02
    weight_decay: 0.3
    schedule: cosine
    warmup: 0.05
    optimizer: adamw
    encoder:
      class_path: GCN
      init_args:
        hidden_channels: 64
        num_layers: 12
        dropout: 0.2
        norm: batch
        residual: linear
        classic: false
data: {class_path: Heterophilous, init_args: {name: minesweeper}}
trainer: {max_epochs: 1000}
published:
  auroc: 0.979
  source: LUOyk1999/tunedGNN
  protocol: 3 splits, 2,000 epochs
