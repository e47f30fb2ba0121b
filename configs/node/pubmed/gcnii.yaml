patience: 100
model:
  class_path: NodeClassification
  init_args:
    lr: 0.01
    weight_decay: 5e-4
    encoder:
      class_path: GCNII
      init_args: {num_layers: 8, dropout: 0.6, input_dropout: 0.6}
data: {class_path: Planetoid, init_args: {name: PubMed, scaling: l1}}
trainer: {max_epochs: 250}
published:
  accuracy: 0.803
  source: chennnM/GCNII
  protocol: the same split, 16 layers of 256
