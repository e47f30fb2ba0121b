patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.2
    weight_decay: 5e-4
    consistency: 1.0
    consistency_samples: 4
    consistency_temperature: 0.2
    encoder:
      class_path: GRAND
      init_args:
        steps: 5
        hidden_channels: 32
        dropout: 0.8
        input_dropout: 0.6
        norm: batch
        classic: true
data: {class_path: Planetoid, init_args: {name: PubMed, scaling: l1}}
trainer: {max_epochs: 400}
published:
  accuracy: 0.827
  source: THUDM/GRAND
  protocol: the same split
