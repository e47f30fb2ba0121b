seed_everything: 0
patience: 50
model:
  class_path: NodeClassification
  init_args:
    consistency: 0.0
    consistency_samples: 4
    consistency_temperature: 0.5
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
    lr: 0.01
    encoder_lr: null
    weight_decay: 0.0005
    optimizer: adam
    schedule: constant
    warmup: 0.0
    label_smoothing: 0.0
    class_weights: null
    monitor: null
    pretrained: null
    trainable_layers: null
    embedding_lr: null
data:
  class_path: Digits
  init_args:
    neighbours: 1
    split: null
    split_index: 0
    val_size: null
    test_size: null
    folds: 5
    scaling: null
    svd: null
    structure: null
    knn: null
    rewire: null
    rewire_edges: 4
    batch_size: null
    labels_per_class: null
    sampler: null
    fanout: null
    sample_by_weight: false
    sampled_evaluation: false
    walk_length: 2
    cluster_size: 250
    workers: null
trainer:
  max_epochs: 6
