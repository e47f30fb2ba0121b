model: Alignment
data: {class_path: GraphPair, init_args: {path: DBP15K/zh_en}}
