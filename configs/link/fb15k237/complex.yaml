# The files are looked for in the working folder and then in the data folder.
model:
  class_path: LinkPrediction
  init_args:
    encoder: {class_path: Embeddings, init_args: {hidden_channels: 128, spread: 0.001}}
data:
  class_path: Triples
  init_args: {train: FB15k-237/train.tsv.gz, val: FB15k-237/valid.tsv.gz, test: FB15k-237/test.tsv.gz}
trainer: {max_epochs: 16}
