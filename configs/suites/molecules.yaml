# The published scaffold split.
config: graph/{dataset}/default
seeds: 3
datasets: [esol, bace]
models:
  default:
  gine_virtual: {config: "graph/{dataset}/gine_virtual"}
  without_edges:
    model.encoder: {class_path: MLP, init_args: {num_layers: 3, dropout: 0}}
    data.structure: []
