patience: 200
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    consistency: 1.0
    consistency_samples: 4
    consistency_temperature: 0.5
    encoder:
      class_path: GRAND
      init_args: {steps: 8, hidden_channels: 32, dropout: 0.5, input_dropout: 0.5}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: l1}}
trainer: {max_epochs: 2000}
published:
  accuracy: 0.854
  source: THUDM/GRAND
  protocol: the same split, input dropout after propagation
