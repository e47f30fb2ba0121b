patience: 4
model:
  class_path: Alignment
  init_args:
    optimizer: rmsprop
    lr: 2.0e-5
    embedding_lr: 0.02
    schedule: linear
    margin: 0.2
    decoder: sinkhorn
    final_epochs: 2
    encoder:
      class_path: RGCN
      init_args:
        hidden_channels: 128
        num_layers: 3
        dropout: 0.3
        jumping_knowledge: cat
        id_embeddings: true
        normalize_input: true
        activation: none
        identity: 0
        weights: diagonal
        rare_below: 0
        attention: true
data: {class_path: GraphPair, init_args: {path: DBP15K/zh_en}}
trainer: {max_epochs: 14}
