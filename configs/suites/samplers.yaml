# The default model on facebook_pages (Rozemberczki, Allen and Sarkar 2021), from the working folder.
model: NodeClassification
data: GraphTables
data.nodes: "{dataset}/target.csv.gz"
data.edges: "{dataset}/edges.csv.gz"
data.features: "{dataset}/features.json.gz"
data.label: page_type
data.sampler: "{model}"
splits: 3
patience: 30
datasets: [facebook_pages]
models: [whole, neighbour, saint, cluster]
