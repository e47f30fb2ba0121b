# Many entities have the same name in both graphs, so these cannot be compared with structure alone.
config: alignment/{dataset}/{model}
data.names: true
splits: 1
datasets: [zh_en, ja_en]
models: [soft_matching]
