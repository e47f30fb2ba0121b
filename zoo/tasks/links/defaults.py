"""What `LinkPrediction` chooses for each kind of link, where the user has not."""

from typing import Any

from zoo.graph import GraphInfo
from zoo.registry import Spec

# Where a larger share of the pairs is linked, each vector has ample evidence.
_DENSE = 0.02


def _encoder(name: str, **arguments: Any) -> Spec:
    return {"class_path": name, "init_args": arguments}


_PLAIN = {
    "encoder": _encoder("APPNP", num_layers=1, steps=3, alpha=0.2, input_dropout=0.5),
    "width": 128,
    "scorer": "ncn",
    "criterion": "binary",
    "num_negatives": 1,
    "regularization": 0.0,
    "lr": 0.005,
    "weight_decay": 0.0,
    "optimizer": "adam",
}
_FEATURELESS = _PLAIN | {
    "encoder": _encoder("APPNP", num_layers=1, steps=3, alpha=0.2),
    "pair_features": ["distance"],
}
_TIMED = _PLAIN | {"encoder": _encoder("GraphSAGE", dropout=0.2), "width": 64, "lr": 0.01}
_BIPARTITE = _PLAIN | {
    "encoder": _encoder("LightGCN", features=True),
    "width": None,
    "scorer": "dot",
    "criterion": "softmax",
    "num_negatives": 16,
    "lr": 0.02,
    "weight_decay": 1e-6,
}
# LightGCN can say nothing of a user or an item that has only just appeared.
_TIMED_BIPARTITE = _BIPARTITE | {
    "encoder": _encoder("GraphSAGE", dropout=0.2, id_embeddings=True),
    "lr": 0.01,
}
_TYPED = _PLAIN | {
    "encoder": _encoder("Embeddings", hidden_channels=256, spread=0.001),
    "width": None,
    "scorer": "complex",
    "criterion": "softmax",
    "regularization": 0.05,
    "lr": 0.1,
    "optimizer": "adagrad",
}
_DENSE_TYPED = _TYPED | {
    "encoder": _encoder("Embeddings", hidden_channels=256, spread=0.001, dropout=0.2),
    "regularization": 0.003,
}


def link_defaults(info: GraphInfo) -> dict[str, Any]:
    if len(info.link_types) > 1:
        return _DENSE_TYPED if info.num_links > _DENSE * info.num_nodes**2 else _TYPED
    if info.bipartite:
        return _TIMED_BIPARTITE if info.timed else _BIPARTITE
    return _TIMED if info.timed else _FEATURELESS if info.featureless else _PLAIN


def pretraining_defaults(info: GraphInfo) -> dict[str, Any]:
    """An encoder with layers to fine-tune, and a scorer that leaves all the learning to it."""
    if len(info.link_types) > 1 or info.bipartite:
        return link_defaults(info)
    dropped = 0.0 if info.featureless else 0.5
    encoder = _encoder("GCN", hidden_channels=128, dropout=0.0, input_dropout=dropped)
    return _PLAIN | {"encoder": encoder, "scorer": "dot", "criterion": "softmax"}
