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
      init_args: {hidden_channels: 32, num_layers: 3, dropout: 0.2, norm: batch, residual: linear}
data: {class_path: Heterophilous, init_args: {name: tolokers, scaling: standard}}
trainer: {max_epochs: 200}
