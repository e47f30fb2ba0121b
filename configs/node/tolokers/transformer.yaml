patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.02
    weight_decay: 0
    schedule: cosine
    warmup: 0.05
    encoder:
      class_path: PyGConv
      init_args:
        conv: TransformerConv
        hidden_channels: 16
        num_layers: 1
        dropout: 0.1
        norm: batch
        residual: add
data: {class_path: Heterophilous, init_args: {name: tolokers, scaling: standard}}
trainer: {max_epochs: 60}
