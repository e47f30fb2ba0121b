model:
  class_path: LinkPrediction
  init_args:
    width: 256
    criterion: softmax
    num_negatives: 3
    lr: 0.002
    encoder:
      class_path: APPNP
      init_args: {num_layers: 1, steps: 8, alpha: 0.2, input_dropout: 0.3}
data: {class_path: Planetoid, init_args: {name: Cora, scaling: tfidf, svd: 256}}
