patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.02
    weight_decay: 0
    schedule: cosine
    warmup: 0.05
    encoder:
      class_path: GRAND
      init_args: {steps: 2, hidden_channels: 32, node_dropout: 0.1, dropout: 0.1, num_layers: 3}
data: {class_path: Heterophilous, init_args: {name: tolokers, scaling: standard}}
trainer: {max_epochs: 200}
