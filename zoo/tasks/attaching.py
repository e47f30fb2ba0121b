"""Builds a task for some data or, once it is built, checks that the data suits it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from zoo.data import Problem, Question
from zoo.data.module import DataModule
from zoo.errors import UserError, explaining_pyg
from zoo.graph import GraphInfo
from zoo.models import Encoder, Method
from zoo.notices import tell
from zoo.registry import create, is_spec, parts
from zoo.tasks.objectives import Classes
from zoo.tasks.positive import named_class, usual_positive
from zoo.tasks.pretrained import Pretrained, freeze

if TYPE_CHECKING:
    from zoo.tasks.base import Task

_NO_OWN_NODES = "Each graph has nodes of its own, so none can have a learned vector."
_EDGE_INPUTS = {"edge_weight": "weights", "edge_attr": "features", "edge_type": "relation types"}


def started(task: "Task", data: DataModule) -> Problem:
    """Pose the problem, and build the task for it."""
    start = Pretrained(task.pretrained) if task.pretrained else None
    fitted = start.record["fitted"] if start else None
    problem = data.prepare(Question(task.units, task.target), fitted, extends=True)
    info = problem.info
    if start:
        start.encoder(task.encoder)
        _refuse_mismatch(task, start.info, problem, labels=False)
        # Which relations are rare decides the shapes of the weights.
        info, problem = replace(info, relation_counts=start.info.relation_counts), problem.adopted()
    task.fitted, task.data_spec = problem.fitted, data.spec
    _take_defaults(task, info)
    build(task, info)
    if (labels := problem.training_labels()) is not None:
        task.fit_labels(labels)
    set_positive(task, usual_positive(info.label_names, labels) if _has_two_classes(task) else None)
    if start:
        task.model.load_state_dict(start.weights)
        task.lineage = start.record["lineage"]
    unread = info.edge_inputs - task.model.uses - task.edge_inputs(info)
    if ignored := [_EDGE_INPUTS[name] for name in sorted(unread)]:
        tell(f"{type(task.model).__name__} does not use the edges' {' or '.join(ignored)}.")
    return problem


def suited(task: "Task", data: DataModule, labelled: bool) -> Problem:
    """The problem for a task that is built, with its own transforms."""
    assert task.info is not None
    question = Question(task.units, task.target, task.info.label_names, labelled)
    _refuse_mismatch(task, task.info, problem := data.prepare(question, task.fitted), labelled)
    if labelled and task.positive is None and _has_two_classes(task):
        set_positive(task, usual_positive(task.info.label_names, problem.training_labels()))
    return problem


def build(task: "Task", info: GraphInfo) -> None:
    """Make its layers."""
    model, name = task.model, type(task.model).__name__
    if isinstance(model, Encoder) and not (model.inductive or info.num_nodes):
        raise UserError(_NO_OWN_NODES)
    with explaining_pyg():
        model.build(info)
    target = "typed links" if task.units == "links" and len(info.link_types) > 1 else task.units
    if isinstance(model, Method):
        if target not in model.targets:
            able = [name for name, cls in parts("method").items() if target in cls.targets]  # type: ignore[attr-defined]
            raise UserError(f"{name} cannot predict {target}. These can: {', '.join(able)}.")
    elif not hasattr(model, "out_channels"):
        raise UserError(f"{name} must set self.out_channels.")
    elif task.trainable_layers is not None:
        task.frozen_norms = freeze(model, task.trainable_layers)
    if not (model.inductive or info.num_nodes):
        raise UserError(_NO_OWN_NODES)
    task.build_head(info)
    if task.automatic_optimization and not any(p.requires_grad for p in task.parameters()):
        raise UserError(f"{name} has no weights to train in this task.")
    task.info = info
    # A metric that does not suit these labels is refused before any training.
    task.metrics()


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


def _refuse_mismatch(task: "Task", built: GraphInfo, problem: Problem, labels: bool) -> None:
    # Weights from another task are a pretrained encoder's, whose head is left behind.
    model, same_task = task.model, built is task.info
    is_general = model.inductive or (task.accepts_new_nodes and same_task)
    if not (is_general or problem.transforms.knows_nodes(problem.examples.source)):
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
        if (before := getattr(built, name)) != (now := getattr(problem.info, name)):
            raise UserError(f"{name}: the model was trained on {before}, but this has {now}.")
