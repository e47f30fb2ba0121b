model: Alignment
data: {class_path: GraphPair, init_args: {path: DBP15K/ja_en}}
