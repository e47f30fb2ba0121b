patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.2
    weight_decay: 2e-4
    encoder:
      class_path: SGC
      init_args: {steps: 3}
data: {class_path: Planetoid, init_args: {name: CiteSeer, scaling: l1}}
trainer: {max_epochs: 200}
published:
  accuracy: 0.719
  source: Wu et al. 2019, quoted by dmlc/dgl
  protocol: the same split, 2 steps
