# To start from a run of pretrain/cora/graph_bert, add --model.pretrained RUN.
patience: 50
model:
  class_path: NodeClassification
  init_args:
    lr: 0.003
    weight_decay: 0.03
    consistency: 1
    consistency_samples: 2
    encoder:
      class_path: GraphBert
      init_args:
        residual: graph_raw
        dropout: 0.3
        input_dropout: 0.8
        node_dropout: 0.3
data: {class_path: Planetoid, init_args: {name: Cora}}
trainer: {max_epochs: 250}
