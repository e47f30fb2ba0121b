# The files are looked for in the working folder and then in the data folder.
patience: 100
model: LinkPrediction
data:
  class_path: Triples
  init_args: {train: UMLS/train.txt, val: UMLS/valid.txt, test: UMLS/test.txt}
trainer: {max_epochs: 200}
