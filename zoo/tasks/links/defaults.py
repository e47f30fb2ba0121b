"""What `LinkPrediction` chooses for each kind of link, where the user has not."""

from typing import Any

from zoo.graph import GraphInfo
from zoo.registry import Spec


def _encoder(name: str, **arguments: Any) -> Spec:
    return {"class_path": name, "init_args": arguments}


_PLAIN = {
    "encoder": _encoder("APPNP", num_layers=1, steps=3, alpha=0.2, input_dropout=0.5),
    "width": 128,
    "scorer": "ncn",
    "criterion": "binary",
    "num_negatives": 1,
    "regularization": 0.0,
    "relation_loss": 0.0,
    "lr": 0.005,
    "weight_decay": 0.0,
    "optimizer": "adam",
}
_FEATURELESS = _PLAIN | {
    "encoder": _encoder("GraphSAGE", dropout=0.2),
    "width": 64,
    "lr": 0.01,
    "pair_features": ["distance"],
}
_TIMED = _PLAIN | {"encoder": _encoder("GraphSAGE", dropout=0.2), "width": 64, "lr": 0.01}
_BIPARTITE = _PLAIN | {
    "encoder": _encoder("LightGCN", features=True),
    "scorer": "dot",
    "criterion": "softmax",
    "num_negatives": 8,
    "lr": 0.02,
    "weight_decay": 1e-6,
}
_TYPED = _PLAIN | {
    "encoder": _encoder("Embeddings", hidden_channels=256, spread=0.001),
    "scorer": "complex",
    "criterion": "softmax",
    "regularization": 0.05,
    "lr": 0.1,
    "optimizer": "adagrad",
}


def link_defaults(info: GraphInfo) -> dict[str, Any]:
    if len(info.link_types) > 1:
        return _TYPED
    if info.bipartite:
        return _BIPARTITE
    return _TIMED if info.timed else _FEATURELESS if info.featureless else _PLAIN
