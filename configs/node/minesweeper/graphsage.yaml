patience: null
model:
  class_path: NodeClassification
  init_args:
    lr: 0.02
    weight_decay: 0
    schedule: cosine
    warmup: 0.05
    encoder:
      class_path: GraphSAGE
      init_args:
        hidden_channels: 32
        num_layers: 10
        dropout: 0.1
        norm: batch
        residual: add
        project_input: true
data: {class_path: Heterophilous, init_args: {name: minesweeper}}
trainer: {max_epochs: 400}
published:
  auroc: 0.935
  source: Platonov et al. 2023
  protocol: all 10 splits
