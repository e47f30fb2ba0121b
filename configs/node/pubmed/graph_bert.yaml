# To start from a run of pretrain/pubmed/graph_bert, add --model.pretrained RUN.
patience: 50
model:
  class_path: NodeClassification
  init_args:
    lr: 0.001
    weight_decay: 0.001
    label_smoothing: 0.1
    encoder:
      class_path: GraphBert
      init_args:
        residual: graph_raw
        dropout: 0.3
        input_dropout: 0.5
        node_dropout: 0.3
data: {class_path: Planetoid, init_args: {name: PubMed}}
trainer: {max_epochs: 250}
