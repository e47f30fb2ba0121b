model: LinkPrediction
data: {class_path: Planetoid, init_args: {name: CiteSeer}}
