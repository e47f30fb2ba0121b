# The public splits. Each seed of a pretrained model has a pretraining run of its own.
config: node/{dataset}/graph_bert
seeds: 5
datasets:
  cora:
  citeseer: {models: [from_scratch, pretrained, gcn]}
  pubmed: {models: [from_scratch, pretrained, gcn]}
models:
  from_scratch:
  pretrained: {pretraining: "pretrain/{dataset}/graph_bert"}
  pretrained_with_consistency:
    config: node/{dataset}/graph_bert_consistency
    pretraining: pretrain/{dataset}/graph_bert
  gcn: {config: "node/{dataset}/gcn"}
