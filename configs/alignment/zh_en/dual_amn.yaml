model:
  class_path: Alignment
  init_args: {encoder: DualAMN, optimizer: rmsprop, scorer: distance, margin: 1, final_epochs: 2}
data: {class_path: GraphPair, init_args: {path: DBP15K/zh_en}}
trainer: {max_epochs: 20}
published:
  hits@1: 0.731
  source: Mao et al. 2021, quoted by wizwand.com
  protocol: another split of 30% seeds, none of them for validation
