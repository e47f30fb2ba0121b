# The public splits. Each seed of a pretrained model has a pretraining run of its own.
config: node/{dataset}/graph_bert
seeds: 5
datasets: [cora, citeseer, pubmed]
models:
  from_scratch:
  pretrained: {pretraining: "pretrain/{dataset}/graph_bert"}
  gcn: {config: "node/{dataset}/gcn"}
