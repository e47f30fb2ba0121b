# DBP15K (Sun, Hu and Li 2017), by structure alone, with 30% of the pairs as seeds.
config: alignment/zh_en/{model}
datasets:
  zh_en: {splits: 3, models: [soft_matching]}
  ja_en: {splits: 3, models: [soft_matching], config: alignment/ja_en/soft_matching}
  zh_en_100_seeds: {splits: 3, models: [soft_matching], data.seeds: 100, metric: hits@1_all}
  zh_en_first_split: {splits: 1}
models: [soft_matching, rgcn, rgcn_margin, dual_amn]
