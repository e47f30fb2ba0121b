seed_everything: 0
patience: 100
model:
  class_path: Forecasting
  init_args:
    criterion: huber
    huber_delta: 0.3
    lr: 0.005
    weight_decay: 1.0e-05
    schedule: cosine
    encoder:
      class_path: GCN
      init_args:
        classic: true
        hidden_channels: 4
        num_layers: 2
        dropout: 0.5
        input_dropout: 0.0
        edge_dropout: 0.0
        activation: relu
        norm: null
        residual: null
        jumping_knowledge: null
        project_input: false
        id_embeddings: false
        virtual_node: false
        normalize_input: false
    method: null
    encoder_lr: null
    optimizer: adam
    warmup: 0.0
    label_smoothing: 0.0
    class_weights: null
    monitor: null
    pretrained: null
    trainable_layers: null
    embedding_lr: null
data:
  class_path: SignalTables
  init_args:
    values: /data/tables/values2.csv
    edges: /data/tables/edges4.csv
    window: 4
    horizon: 3
    stride: 1
    time: null
    node: null
    channels: null
    forecast: null
    period: null
    missing: null
    label: null
    unknown_labels: null
    subject: null
    condition: null
    ignore: null
    weight: null
    directed: false
    split: null
    split_index: 0
    val_size: 0.1
    test_size: 0.2
    batch_size: 32
    header: null
    separator: null
    encoding: utf-8
    decimal: null
    day_first: null
trainer:
  max_epochs: 2
