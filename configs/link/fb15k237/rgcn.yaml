# The files are looked for in the working folder and then in the data folder.
model:
  class_path: LinkPrediction
  init_args:
    scorer: distmult
    optimizer: adam
    lr: 0.01
    encoder_lr: 0.001
    embedding_lr: 0.02
    regularization: 0.02
    schedule: linear
    encoder:
      class_path: RGCN
      init_args:
        hidden_channels: 128
        num_layers: 1
        id_embeddings: true
        weights: diagonal
        mean: degree
        identity: 1
        activation: none
        dropout: 0.1
data:
  class_path: Triples
  init_args:
    train: FB15k-237/train.tsv.gz
    val: FB15k-237/valid.tsv.gz
    test: FB15k-237/test.tsv.gz
    batch_size: 4096
    structure: []
trainer: {max_epochs: 6}
