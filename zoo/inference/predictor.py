"""The one way from a checkpoint to a table."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from zoo.data import DataModule
from zoo.data.examples.selection import Selection
from zoo.data.sources.objects import module_like
from zoo.errors import UserError, unknown
from zoo.registry import create, find, parameters
from zoo.tables.reading import Readable
from zoo.tasks import Task, load
from zoo.tasks.predicting import Passes, Request, Vectors

_TYPES = {"16": torch.float16, "bf16": torch.bfloat16, "32": torch.float32, "64": torch.float64}
# The type of the weights, and that of mixed precision.
_PRECISIONS: dict[str, tuple[torch.dtype, torch.dtype | None]] = {
    **{f"{name}-true": (dtype, None) for name, dtype in _TYPES.items()},
    **{f"{name}-mixed": (torch.float32, _TYPES[name]) for name in ("16", "bf16")},
}


class Predictor:
    """Holds a trained model and its data, which is read and transformed once.

    Args:
        run: A run folder, a checkpoint or a trained task.
        data: Other data: a data module, or graphs of PyG or NetworkX.
        device: By default a GPU, if there is one.
        precision: As the Trainer's.
        **changes: To the run's data options, such as `nodes=frame, edges=frame`.
    """

    def __init__(
        self,
        run: str | Path | Task,
        data: Any = None,
        *,
        device: torch.device | str | None = None,
        precision: str = "32-true",
        **changes: Any,
    ) -> None:
        if precision not in _PRECISIONS:
            raise unknown("precision", precision, _PRECISIONS)
        task, (dtype, mixed) = run if isinstance(run, Task) else load(run), _PRECISIONS[precision]
        device = torch.device(device or usual_device())
        if (task.device.type, task.dtype) != (device.type, dtype) or device.index:
            # The caller's own task stays where it is.
            task = (copy.deepcopy(task) if task is run else task).to(device, dtype)
        self.task = task.eval()
        self.passes = Passes(self.task, _data_for(task, data, changes), mixed)

    def predict(
        self,
        select: Selection = "all",
        *,
        pairs: str | Readable | None = None,
        top_k: int | None = None,
        of_relation: str | None = None,
        nearest: int | None = None,
        min_confidence: float | None = None,
    ) -> pd.DataFrame:
        """The table of `zoo predict`.

        Args:
            select: `all`, `new`, `unlabelled`, a list of ids, or a file of them.
            pairs: For a task on links or edges, a table of pairs to score.
            top_k: How many new links, or candidate matches, to give each selected node.
            of_relation: The relation of those links, if they are typed.
            nearest: For a task on graphs, how many of the run's labelled ones to name beside each.
            min_confidence: For alignment, the confidence at or below which an entity has no match.
        """
        table = Path(pairs) if isinstance(pairs, str) else pairs
        request = Request(select, table, top_k, of_relation, nearest, min_confidence)
        return pa.concat_tables(self.pieces(request)).to_pandas()

    def embed(self, select: Selection = "all", *, nearest: int | None = None) -> pd.DataFrame:
        """The table of `zoo embed`."""
        return vector_table(*self.vectors(Request(select, nearest=nearest))).to_pandas()

    @torch.no_grad()
    def pieces(self, request: Request) -> Iterator[pa.Table]:
        """One table of predictions, in as many pieces as keep memory bounded."""
        yield from self.task.predictions(self.passes, request)

    @torch.no_grad()
    def vectors(self, request: Request) -> Vectors:
        return self.task.embeddings(self.passes, request)


def predict(run: str | Path | Task, select: Selection = "all", **options: Any) -> pd.DataFrame:
    """Do what `zoo predict` does. It takes the options of `Predictor` and of its `predict`.

    Where the data has `pairs`, as that of alignment does, they replace the run's.
    """
    task = run if isinstance(run, Task) else load(run)
    own = vars(Request()).keys() - parameters(find(_spec_of(task)["class_path"])).keys()
    asked = {name: options.pop(name) for name in own & options.keys()}
    return Predictor(task, **options).predict(select, **asked)


def embed(
    run: str | Path | Task, select: Selection = "all", *, nearest: int | None = None, **options: Any
) -> pd.DataFrame:
    """Do what `zoo embed` does. The other options are those of `Predictor`."""
    return Predictor(run, **options).embed(select, nearest=nearest)


def usual_device() -> torch.device:
    """As Lightning chooses."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def vector_table(names: dict[str, pa.Array], vectors: Tensor) -> pa.Table:
    columns = {f"z{i}": column for i, column in enumerate(vectors.T.contiguous().numpy())}
    return pa.table(names | columns)


def _spec_of(task: Task) -> dict[str, Any]:
    if task.data_spec is None:
        raise UserError("This task has not been trained.")
    return task.data_spec


def _data_for(task: Task, data: Any, changes: dict[str, Any]) -> DataModule:
    spec = _spec_of(task)
    if isinstance(data, DataModule):
        for name in changes:
            raise UserError(f"{name} cannot change a data module. Pass it to the constructor.")
        return data
    if data is not None:
        return module_like(spec, data, changes)
    module: DataModule = create(spec | {"init_args": spec["init_args"] | changes}, "data")
    module.refuse_partial_change(changes)
    return module
