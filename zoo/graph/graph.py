"""A PyG `Data` that keeps sparse features sparse and remembers what is derived from it."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from zoo.ops import Features, SparseMatrix, lasting
from zoo.ops.dispatch import untraced
from zoo.ops.transfer import Sendable, on_host, send

# Here PyG is first imported. It scripts two classes of its own, and torch warns our users of it.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "`torch.jit.script` is")
    from torch_geometric.data import Data
    from torch_geometric.data.storage import recursive_apply

T = TypeVar("T")

# What a batch is about has no bearing on the structure.
_SUPERVISION = ("target_", "pair_", "query_", "answer_", "known_", "signal_")
_LEARNABLE = ("edge_weight", "edge_attr")


def _is_learned(value: Tensor | None) -> bool:
    return value is not None and value.requires_grad


def is_supervision(name: str) -> bool:
    return name in ("y", "num_samples", "sweep") or name.startswith(_SUPERVISION)


def structural[F: Callable[..., Any]](function: F) -> F:
    """Mark a function for `Graph.derived` that does not read `x`, so a new `x` keeps it."""
    function.is_structural = True  # type: ignore[attr-defined]
    return function


def hosted[F: Callable[..., Any]](function: F) -> F:
    """Mark a structural function whose shapes depend on the edges, which a device makes the host
    wait for. Of a graph that was sent to one, it is computed on the original and sent too.
    """
    function.is_hosted = True  # type: ignore[attr-defined]
    return structural(function)


def batchwise[F: Callable[..., Any]](prepare: F) -> F:
    """Mark an encoder's `prepare` that reads `graph.batch`, so it takes many graphs at once."""
    prepare.is_batchwise = True  # type: ignore[attr-defined]
    return prepare


class _Attributes(dict[str, Any]):
    """What PyG's storage reads and writes. Copies share the memo until one of them changes."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.memo: dict[object, Any] = {}
        self.structure: dict[object, Any] = {}
        # The graph on the host that this one was sent from, while their structure is the same.
        self.original: Graph | None = None

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if not isinstance(value, SparseMatrix):
            return value
        if key not in self.memo:
            with lasting(value.values):
                self.memo[key] = value.to_dense()
        return self.memo[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self._forget(key)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self._forget(key)

    def __copy__(self) -> "_Attributes":
        twin = _Attributes(self.items())
        twin.memo, twin.structure, twin.original = self.memo, self.structure, self.original
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _Attributes, (list(self.items()),)

    def _forget(self, changed: str) -> None:
        if not is_supervision(changed):
            self.memo = {}
            # Unless the count of nodes is given, it is read from `x`.
            if changed != "x" or "num_nodes" not in self:
                self.structure, self.original = {}, None


class Graph(Data, Sendable):  # type: ignore[misc]
    """A graph, or a batch cut from one. Messages flow from `edge_index[0]` to `edge_index[1]`.

    `x` may be given as a `SparseMatrix`. It reads back dense; `features` is it as stored.
    A batch has `target_index`, the nodes that it is about, or `pair_index`, the pairs; and `y`,
    their labels. One with `sweep` is a whole graph, to be encoded a part at a time.
    """

    x: Tensor

    def __init__(self, x: Features | None = None, *args: Any, **attributes: Any) -> None:
        super().__init__(None, *args, **attributes)
        self._store._mapping = _Attributes(self._store._mapping)
        self["x"] = x

    @property
    def stored(self) -> dict[str, Any]:
        """The attributes as they are kept, with no sparse one made dense."""
        return dict(self._store._mapping.items())

    @property
    def features(self) -> Features | None:
        features: Features | None = dict.get(self._store._mapping, "x")
        return features

    @property
    def num_nodes(self) -> int:
        if "num_nodes" not in self._store and self.features is not None:
            return self.features.shape[0]
        return int(self._store.num_nodes or 0)

    @num_nodes.setter
    def num_nodes(self, count: int | None) -> None:
        self._store["num_nodes"] = count

    @property
    def num_node_features(self) -> int:
        return 0 if self.features is None else self.features.shape[-1]

    @untraced
    def derived(self, function: Callable[..., T], **params: Any) -> T:
        """`function(graph, **params)`, computed once.

        It has a gradient only by edges' weights or features that are being learned. Assigning to an
        attribute forgets it. Changing a tensor in place does not, unless that is a parameter.
        """
        kept, key = self._store._mapping, (function, *sorted(params.items()))
        learned = {name: kept[name] for name in _LEARNABLE if _is_learned(kept.get(name))}
        if any(value.is_leaf for value in learned.values()):
            # The optimizer changes it in place, so only a copy of it can be remembered.
            copies = {name: value.clone() for name, value in learned.items()}
            return self.replace(**copies).derived(function, **params)
        memo = kept.structure if hasattr(function, "is_structural") else kept.memo
        if key not in memo:
            if kept.original is not None and hasattr(function, "is_hosted"):
                memo[key] = send(kept.original.derived(function, **params), self.edge_index.device)
            else:
                with lasting(*learned.values()):
                    memo[key] = function(self, **params)
        result: T = memo[key]
        return result

    def hosted_functions(self) -> list[Callable[["Graph"], object]]:
        """Those with no parameters that it has been asked for."""
        keys = [key for key in [*self._store._mapping.structure] if isinstance(key, tuple)]
        return [key[0] for key in keys if len(key) == 1 and hasattr(key[0], "is_hosted")]

    def sent(self, device: torch.device) -> Self:
        moved = copy.copy(self)
        kept = moved._store._mapping
        dict.update(kept, send(self.stored, device))
        if self.edge_index.is_cpu:
            # Batches that share their derived structure on the host share it on the device too.
            kept.memo = kept.memo.setdefault(device, {})
            kept.structure = kept.structure.setdefault(device, {})
            kept.original = copy.copy(self)
        return moved

    def on_host(self) -> "Graph":
        """The same structure on the host. Its `x` and what it is about may be earlier ones."""
        if self.edge_index.is_cpu:
            return self
        original: Graph | None = self._store._mapping.original
        return self.derived(_fetched) if original is None else original

    def remember(self, function: Callable[..., T], value: T) -> None:
        """Take this as what a structural function gives, in place of computing it."""
        self._store._mapping.structure[function,] = value

    def replace(self, **attributes: Any) -> Self:
        """A new graph that shares the other attributes. `None` removes one."""
        graph = copy.copy(self)
        for name, value in attributes.items():
            graph[name] = value
        return graph

    def within(self, hops: int | None) -> int:
        """How many leading nodes it takes to hold all that lie so many hops from the targets."""
        counts = self._store.get("num_sampled_nodes")
        return self.num_nodes if counts is None or hops is None else int(sum(counts[: hops + 1]))

    def apply(self, func: Callable[[Tensor], Tensor], *names: str) -> Self:
        """Behind `to` and `clone`. A move that moves nothing keeps the derived structure."""
        for name, value in self.stored.items():
            if names and name not in names:
                continue
            if isinstance(value, SparseMatrix):
                if func(value.values) is not value.values:
                    self[name] = value.apply(func)
            elif isinstance(value, Tensor) and (moved := func(value)) is not value:
                self[name] = moved
            elif isinstance(value, list | tuple | dict) and not name.startswith("num_sampled"):
                self[name] = recursive_apply(value, func)
        return self


@structural
def _fetched(graph: Graph) -> Graph:
    return copy.copy(graph).apply(on_host)
