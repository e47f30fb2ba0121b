# Each form with its own objective of pretraining, and all with the same plain fine-tuning.
config: node/cora/graph_bert_plain
seeds: 5
datasets:
  cora_20_labels:
  cora_5_labels: {data.labels_per_class: 5}
models:
  mixed:
  mixed_pretrained:
    pretraining: pretrain/cora/graph_bert
    pretraining.model.encoder.residual: null
    pretraining.trainer.max_epochs: 60
    pretraining.patience: null
  mixed_no_encodings:
    model.encoder.encodings: []
  mixed_no_encodings_pretrained:
    model.encoder.encodings: []
    pretraining: pretrain/cora/graph_bert
    pretraining.model.encoder.residual: null
    pretraining.trainer.max_epochs: 60
    pretraining.patience: null
    pretraining.model.encoder.encodings: []
  paper:
    model.encoder.contexts: intimacy
    model.encoder.residual: graph_raw
  paper_pretrained:
    model.encoder.contexts: intimacy
    model.encoder.residual: graph_raw
    pretraining: pretrain/cora/graph_bert_paper
  paper_no_encodings:
    model.encoder.contexts: intimacy
    model.encoder.residual: graph_raw
    model.encoder.encodings: []
  paper_no_encodings_pretrained:
    model.encoder.contexts: intimacy
    model.encoder.residual: graph_raw
    model.encoder.encodings: []
    pretraining: pretrain/cora/graph_bert_paper
    pretraining.model.encoder.encodings: []
  recipe: {config: node/cora/graph_bert}
  recipe_pretrained: {config: node/cora/graph_bert, pretraining: pretrain/cora/graph_bert}
  gcn: {config: node/cora/gcn}
