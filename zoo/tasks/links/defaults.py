"""What `LinkPrediction` chooses for each kind of link, where the user has not."""

from typing import Any

from zoo.graph import GraphInfo
from zoo.registry import Spec


def _encoder(name: str, **arguments: Any) -> Spec:
    return {"class_path": name, "init_args": arguments}


_PLAIN = {
    "encoder": _encoder("GCN", num_layers=1, hidden_channels=128, project_input=True),
    "scorer": "ncn",
    "criterion": "binary",
    "num_negatives": 1,
    "regularization": 0.0,
    "relation_loss": 0.0,
    "lr": 0.01,
    "weight_decay": 0.0,
    "optimizer": "adam",
}
_TIMED = _PLAIN | {"encoder": _encoder("GraphSAGE", dropout=0.2)}
_BIPARTITE = _PLAIN | {
    "encoder": _encoder("LightGCN", features=True),
    "scorer": "dot",
    "criterion": "softmax",
    "num_negatives": 8,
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
    return _BIPARTITE if info.bipartite else _TIMED if info.timed else _PLAIN
