patience: 10
model:
  class_path: Alignment
  init_args:
    scorer: bilinear
    criterion: margin
    margin: 0.5
    num_negatives: 5
    lr: 0.001
    encoder_lr: 0.0001
    embedding_lr: 0.04
    schedule: linear
    encoder:
      class_path: RGCN
      init_args:
        hidden_channels: 128
        num_layers: 2
        dropout: 0.3
        id_embeddings: true
        normalize_input: true
        identity: 0.3
        mean: degree
        activation: none
data: {class_path: GraphPair, init_args: {path: DBP15K/zh_en, batch_size: 2048}}
trainer: {max_epochs: 100}
