# UMLS (McCray 2003; Kok and Domingos 2007) and FB15k-237 (Toutanova and Chen 2015).
config: link/{dataset}/complex
seeds: 1
datasets:
  fb15k237: {models: [complex, rgcn, popularity]}
  umls: {seeds: 5, models: [complex, distmult, popularity]}
models:
  complex:
  rgcn: {config: "link/{dataset}/rgcn"}
  distmult: {model.scorer: distmult}
  popularity: {model.method: Popularity}
