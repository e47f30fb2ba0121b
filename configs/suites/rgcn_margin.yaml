# One change at a time to the reference recipe, cut to 15 epochs.
config: alignment/zh_en/rgcn_margin
seeds: 1
trainer.max_epochs: 15
datasets:
  zh_en: {models: [reference, uniform_negatives, modulated, three_layers, cap_64, bf16]}
  zh_en_100_seeds: {data.seeds: 100, models: [reference, pretrained]}
models:
  reference:
  uniform_negatives: {model.degree_share: 0}
  modulated: {model.encoder.rare: modulate}
  three_layers: {model.encoder.num_layers: 3}
  cap_64: {model.encoder.max_neighbours: 64}
  bf16: {trainer.precision: bf16-mixed}
  pretrained: {pretraining: alignment/zh_en/rgcn_pretraining}
