# Only files and columns are named, so this measures the defaults. Paths are from the working folder.
# The data: MUSAE (Rozemberczki, Allen and Sarkar 2021), FEATHER (Rozemberczki and Sarkar 2020)
# and the LINQS release of Cora (McCallum et al. 2000; Sen et al. 2008).
model: NodeClassification
data: GraphTables
data.nodes: "{dataset}/target.csv.gz"
data.edges: "{dataset}/edges.csv.gz"
splits: 3
datasets:
  facebook_pages: {data.label: page_type, data.features: "{dataset}/features.json.gz"}
  lastfm_asia: {data.label: target}
  cora_raw:
    data.nodes: cora_raw/cora.content.gz
    data.edges: cora_raw/cora.cites
    data.label: -1
  wikipedia_chameleon:
    # A few huge values make three splits too few to tell models apart.
    splits: 10
    model: NodeRegression
    data.nodes: wikipedia_chameleon/target.csv
    data.features: wikipedia_chameleon/features.json.gz
    data.label: target
models:
  default:
  without_edges:
    model.encoder:
      class_path: MLP
      init_args: {num_layers: 3, residual: linear, norm: layer, dropout: 0.7}
  label_propagation: {model.method: LabelPropagation}
