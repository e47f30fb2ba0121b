model: GraphClassification
data: {class_path: TUDataset, init_args: {name: PROTEINS, split: kfold}}
