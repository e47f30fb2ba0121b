"""Builds a task for some data or, once it is built, checks that the data suits it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from zoo.data.base import DataModule
from zoo.errors import UserError
from zoo.graph import GraphInfo
from zoo.notices import tell
from zoo.registry import create, is_spec
from zoo.tasks.objectives import Classes
from zoo.tasks.positive import named_class, usual_positive
from zoo.tasks.pretrained import Pretrained

if TYPE_CHECKING:
    from zoo.tasks.base import Task

_EDGE_INPUTS = {"edge_weight": "weights", "edge_attr": "features", "edge_type": "relation types"}


def attach(task: "Task", data: DataModule, labelled: bool) -> None:
    if task.info is None:
        _start(task, data)
    else:
        info = data.bind(task.units, task.target, task.fitted, task.info.label_names, labelled)
        _refuse_mismatch(task, task.info, info, data, labelled)
        if labelled and task.positive is None and _has_two_classes(task):
            set_positive(task, usual_positive(info.label_names, data.training_labels()))
    for earlier in task.lineage if labelled else ():
        data.refuse_leak(earlier)


def _start(task: "Task", data: DataModule) -> None:
    start = Pretrained(task.pretrained) if task.pretrained else None
    info = data.bind(task.units, task.target, start.record["fitted"] if start else None)
    task.fitted, task.data_spec = data.fitted, data.spec
    if start:
        start.encoder(task.encoder)
        _refuse_mismatch(task, start.info, info, data, labels=False)
        # Which relations are rare decides the shapes of the weights.
        info = replace(info, relation_counts=start.info.relation_counts)
    _take_defaults(task, info)
    task.build(info)
    task.fit_labels(labels := data.training_labels())
    set_positive(task, usual_positive(info.label_names, labels) if _has_two_classes(task) else None)
    if start:
        task.model.load_state_dict(start.weights)
        task.lineage = start.record["lineage"]
        data.adopt_fitted()
    unread = info.edge_inputs - task.model.uses - task.edge_inputs(info)
    if ignored := [_EDGE_INPUTS[name] for name in sorted(unread)]:
        tell(f"{type(task.model).__name__} does not use the edges' {' or '.join(ignored)}.")


def set_positive(task: "Task", usual: str | None) -> None:
    """Have `ap` be for the class that the user has named, or else for this one."""
    assert task.info is not None
    names, asked = task.info.label_names, task.asked_positive
    if asked is not None and not _has_two_classes(task):
        raise UserError("--model.positive applies only to one label of two classes.")
    task.positive = usual if asked is None else named_class(asked, names)
    if task.positive is not None and isinstance(task.objective, Classes):
        task.objective.positive = names.index(task.positive)


def _has_two_classes(task: "Task") -> bool:
    assert task.info is not None
    is_pair = task.info.label_kind == "class" and task.info.num_classes == 2
    return is_pair and isinstance(getattr(task, "objective", None), Classes)


def _take_defaults(task: "Task", info: GraphInfo) -> None:
    """They become arguments, so that the run's config and checkpoints repeat them."""
    for name, value in task.defaults(info).items():
        if task.arguments[name] is None and task.method is None:
            task.arguments[name] = create(value) if is_spec(value) else value
        if name in vars(task):
            setattr(task, name, task.arguments[name])


def _refuse_mismatch(
    task: "Task", built: GraphInfo, given: GraphInfo, data: DataModule, labels: bool
) -> None:
    # Weights from another task are a pretrained encoder's, whose head is left behind.
    model, same_task = task.model, built is task.info
    if not (model.inductive or data.has_fitted_nodes() or (task.accepts_new_nodes() and same_task)):
        remedy = (
            "Train it again with --model.encoder.id_embeddings false."
            if model.arguments.get("id_embeddings")
            else "An encoder such as GraphSAGE can, when trained without id_embeddings."
        )
        raise UserError(
            f"This {type(model).__name__} knows only the nodes it was trained on, so it "
            f"cannot embed others. {remedy}"
        )
    names = ["num_node_features", "window", "num_channels"]
    names += ["num_edge_features"] * ("edge_attr" in model.uses)
    names += ["num_relations"] * ("edge_type" in model.uses)
    names += ["label_kind", "label_names"] * (labels and task.target is not None)
    names += ["horizon", "forecast_channels"] * same_task
    names += ["link_types"] * (same_task and len(built.link_types) > 1)
    for name in names:
        if (before := getattr(built, name)) != (now := getattr(given, name)):
            raise UserError(f"{name}: the model was trained on {before}, but this has {now}.")
