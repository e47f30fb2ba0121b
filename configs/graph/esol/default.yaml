model: GraphRegression
data: {class_path: MoleculeNet, init_args: {name: ESOL}}
