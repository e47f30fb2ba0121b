model:
  class_path: NodeClassification
  init_args:
    method: {class_path: LabelPropagation}
data: {class_path: Planetoid, init_args: {name: CiteSeer}}
