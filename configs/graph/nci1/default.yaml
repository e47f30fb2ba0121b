model: GraphClassification
data: {class_path: TUDataset, init_args: {name: NCI1, split: kfold}}
