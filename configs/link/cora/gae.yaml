# The plain autoencoder: one step an epoch, on a graph that holds its targets.
patience: 100
model:
  class_path: LinkPrediction
  init_args:
    scorer: dot
    width: 64
    remove_targets: false
    lr: 0.01
    encoder: {class_path: GCN, init_args: {hidden_channels: 128, dropout: 0}}
data: {class_path: Planetoid, init_args: {name: Cora, batch_size: 1000000}}
published:
  auroc: 0.910
  source: Kipf and Welling 2016, quoted by BUPT-GAMMA/GammaGL
  protocol: other 85/5/10 splits, widths 32 and 16
