# Bitcoin OTC (Kumar et al. 2016) is read from the working folder.
datasets:
  cora:
    config: link/cora/ncn
    splits: 5
    models: &plain [default, gae, common_neighbours, adamic_adar, resource_allocation, popularity]
  citeseer: {config: link/citeseer/ncn, splits: 5, models: *plain}
  cora_70_10_20: &harder
    config: link/cora/ncn_tfidf
    splits: 5
    data.val_size: 0.1
    data.test_size: 0.2
    metric: hits@100
    models: [ncn_tfidf, resource_allocation]
  citeseer_70_10_20: {<<: *harder, config: link/citeseer/ncn_tfidf}
  bitcoin_otc: &bitcoin
    model: LinkPrediction
    data: GraphTables
    data.edges: BitcoinOTC/raw/soc-sign-bitcoinotc.csv
    data.directed: true
    data.time: 3
    models: [default, common_neighbours, adamic_adar, resource_allocation, popularity]
  bitcoin_otc_known_nodes: {<<: *bitcoin, metric: known_auroc}
  bitcoin_otc_ratings: {<<: *bitcoin, model: EdgeRegression, data.label: 2, models: [default, mean]}
  bitcoin_otc_bipartite:
    model: LinkPrediction
    data: GraphTables
    data.edges: {"rater:rates:rated": BitcoinOTC/raw/soc-sign-bitcoinotc.csv}
    splits: 3
    models: [default, resource_allocation, popularity]
models:
  default:
  ncn_tfidf:
  gae: {config: "link/{dataset}/gae"}
  common_neighbours: {model.method: CommonNeighbours}
  adamic_adar: {model.method: AdamicAdar}
  resource_allocation: {model.method: ResourceAllocation}
  popularity: {model.method: Popularity}
  mean: {model.method: MeanLabel}
