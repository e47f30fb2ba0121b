patience: 200
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    consistency: 0.7
    consistency_samples: 2
    consistency_temperature: 0.3
    encoder:
      class_path: GRAND
      init_args: {steps: 2, hidden_channels: 32, dropout: 0.2}
data: {class_path: Planetoid, init_args: {name: CiteSeer, scaling: l1}}
trainer: {max_epochs: 2000}
published:
  accuracy: 0.754
  source: THUDM/GRAND
  protocol: the same split
