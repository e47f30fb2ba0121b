patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 0.001
    encoder:
      class_path: GAT
      init_args: {dropout: 0.6, input_dropout: 0.6}
data: {class_path: Planetoid, init_args: {name: PubMed, scaling: l1}}
trainer: {max_epochs: 500}
published:
  accuracy: 0.79
  source: Veličković et al. 2018, quoted by BUPT-GAMMA/GammaGL
  protocol: the same split, with attention dropout
