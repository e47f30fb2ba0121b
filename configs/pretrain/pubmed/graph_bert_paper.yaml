model:
  class_path: GraphBertPretraining
  init_args:
    objective: paper
    encoder:
      class_path: GraphBert
      init_args: {contexts: intimacy, residual: graph_raw, input_dropout: 0.3}
data: {class_path: Planetoid, init_args: {name: PubMed, batch_size: 512}}
trainer: {max_epochs: 8}
