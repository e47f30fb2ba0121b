# The encoder of rgcn_margin, trained on the two graphs' edges alone.
model:
  class_path: EdgePretraining
  init_args:
    lr: 0.001
    encoder_lr: 0.0001
    embedding_lr: 0.04
    remove_targets: false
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
data: {class_path: GraphPair, init_args: {path: DBP15K/zh_en}}
trainer: {max_epochs: 5}
