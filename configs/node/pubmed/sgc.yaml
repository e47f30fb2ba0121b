patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.2
    weight_decay: 5e-5
    encoder:
      class_path: SGC
      init_args: {steps: 2}
data: {class_path: Planetoid, init_args: {name: PubMed, scaling: l1}}
trainer: {max_epochs: 200}
published:
  accuracy: 0.789
  source: Wu et al. 2019, quoted by dmlc/dgl
  protocol: the same split, 2 steps
