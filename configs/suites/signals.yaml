# Los-loop (Zhao et al. 2020; Li et al. 2018): 12 steps in and 3 out, split 70/10/20.
config: signal/{dataset}/default
seeds: 1
datasets: [los_loop]
models:
  default: {seeds: 3}
  tgcn: {model.encoder: TGCN, model.lr: 0.01, trainer.max_epochs: 10}
  without_edges: {model.encoder: {class_path: MLP, init_args: {num_layers: 3, dropout: 0}}, trainer.max_epochs: 20}
  last_value: {model.method: LastValue}
  seasonal_mean: {model.method: SeasonalMean}
  autoregression: {model.method: Autoregression}
