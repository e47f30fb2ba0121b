# Mixed contexts with no residual, and the usual weight decay.
patience: 40
model:
  class_path: NodeClassification
  init_args:
    lr: 0.001
    encoder:
      class_path: GraphBert
      init_args: {dropout: 0.3, input_dropout: 0.5}
data: {class_path: Planetoid, init_args: {name: Cora}}
trainer: {max_epochs: 200}
