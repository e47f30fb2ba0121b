# Ten folds, with a validation set inside each. IMDB-BINARY has no features, so there the model
# without edges reads the degrees.
config: graph/{dataset}/default
splits: 10
metric: accuracy
datasets: [nci1, proteins, imdb_binary]
models:
  default:
  without_edges:
    model.encoder: {class_path: MLP, init_args: {num_layers: 3, dropout: 0}}
    model.readout: sum
    model.monitor: accuracy
    data.structure: []
    trainer.max_epochs: 40
