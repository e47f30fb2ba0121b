# The published scaffold split.
config: graph/{dataset}/default
seeds: 3
datasets:
  esol:
  bace: {models: [default, without_edges]}
models:
  default:
  gine_small: {config: "graph/{dataset}/gine_small"}
  without_edges:
    model.encoder: {class_path: MLP, init_args: {num_layers: 3, dropout: 0}}
    data.structure: []
