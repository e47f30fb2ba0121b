model: GraphClassification
data: {class_path: TUDataset, init_args: {name: IMDB-BINARY, split: kfold}}
