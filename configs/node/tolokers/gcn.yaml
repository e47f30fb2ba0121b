patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.02
    weight_decay: 0
    schedule: cosine
    warmup: 0.05
    encoder:
      class_path: GCN
      init_args:
        hidden_channels: 64
        num_layers: 3
        dropout: 0.2
        norm: batch
        residual: linear
        classic: false
data: {class_path: Heterophilous, init_args: {name: tolokers, scaling: standard}}
trainer: {max_epochs: 300}
published:
  auroc: 0.836
  source: Platonov et al. 2023
  protocol: all 10 splits
