config: node/{dataset}/{model}
datasets:
  cora: {seeds: 10}
  citeseer: {seeds: 5}
  pubmed: {seeds: 5}
  minesweeper: {splits: 3}
  tolokers: {splits: 3}
models:
  - gcn
  - gat
  - sgc
  - appnp
  - grand
  - gcnii
  - graphsage
  - gatv2
  - gin
  - transformer
  - mlp
  - label_propagation
