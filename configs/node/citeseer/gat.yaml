patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.023
    weight_decay: 0.00236
    encoder:
      class_path: GAT
      init_args: {dropout: 0.7, input_dropout: 0.8}
data: {class_path: Planetoid, init_args: {name: CiteSeer, scaling: l1}}
trainer: {max_epochs: 500}
published:
  accuracy: 0.725
  source: Veličković et al. 2018, quoted by BUPT-GAMMA/GammaGL
  protocol: the same split, with attention dropout
