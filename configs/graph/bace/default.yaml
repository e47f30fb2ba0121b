model: GraphClassification
data: {class_path: MoleculeNet, init_args: {name: BACE}}
