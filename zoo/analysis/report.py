"""`zoo report`: what became of a run."""

import csv
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.analysis import plots
from zoo.analysis.labelled import Outcome, check_labels, judge_against
from zoo.analysis.nodes import node_report
from zoo.analysis.page import Page, short
from zoo.analysis.pairs import alignment_report, link_report
from zoo.analysis.structure import Namer, degrees
from zoo.data import DataModule, GraphSet, OneGraph, SignalTables
from zoo.data.examples.nodes import NodeExamples
from zoo.data.stages import Stage
from zoo.errors import UserError
from zoo.graph import Graph
from zoo.models import LastValue
from zoo.runs.results import read_results
from zoo.tasks import Alignment, Forecasting, LinkPrediction, Task
from zoo.tasks.attaching import build
from zoo.tasks.scoring import measure

_OVERFIT, _STEPS_DRAWN = 1.5, 300


@torch.no_grad()
def run_report(task: Task, data: DataModule, folder: Path, stage: Stage) -> Page:
    """On the CPU."""
    problem = task.attach(data)
    task.eval()
    if stage == "val" and getattr(task, "rejoined", False):
        raise UserError("These weights have trained on validation's pairs. Use --stage test.")
    page = Page(f"{type(task).__name__} with {type(task.model).__name__} on {data.title}")
    page.summary.append(
        f"All that follows is of the {'validation' if stage == 'val' else 'test'} set."
    )
    page.facts["stage"] = stage
    batches = [*data.batches(stage)]
    results = _read_results(folder)
    _curves(page, task, folder, results.get("best_epoch"))
    scores = [{"metric": k, "score": x} for k, x in results.get(stage, {}).items()]
    # A run of 0.1.0 names none, and took the later class.
    positive = task.positive and results.get("positive", problem.info.label_names[1])
    page.table("scores", "Scores", scores, f"ap is for the class {positive}." if positive else "")
    if isinstance(problem.examples, NodeExamples):
        node_report(page, task, data, stage, batches)
    elif isinstance(task, LinkPrediction):
        link_report(page, task, data, *batches)
    elif isinstance(task, Alignment):
        alignment_report(page, task, data, *batches)
    elif isinstance(data, SignalTables) and isinstance(task, Forecasting):
        _forecasts(page, task, data, batches)
    else:
        _edges_or_graphs(page, task, data, stage, batches)
    return page


def _read_results(folder: Path) -> dict[str, Any]:
    if not (results := read_results(folder)) and (file := folder / "results.json").exists():
        raise UserError(f"{file} is damaged. To write it again: zoo fit --ckpt_path {folder}")
    return results


def _numbers(row: dict[str, str]) -> dict[str, float]:
    return {name: float(cell) for name, cell in row.items() if cell}


def _curves(page: Page, task: Task, folder: Path, chosen: int | None) -> None:
    if not (file := folder / "metrics.csv").exists():
        return
    try:
        lines = csv.DictReader(file.read_text("utf-8").splitlines())
        rows = [{"epoch": float(row["epoch"])} | _numbers(row) for row in lines]
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{file} is damaged. Remove it for a report with no curves.") from None
    page.facts |= {"curves": rows, "chosen_epoch": chosen}
    if len(rows) < 2:
        return
    names = dict.fromkeys(name for row in rows for name in row if name != "epoch")
    losses = [name for name in names if name.endswith("/loss")]
    panels = [losses, *([name] for name in names if name not in losses)]
    with page.figure(
        "Learning curves", "The dotted line is the chosen epoch.", (1, max(len(panels), 2)), 2.6
    ) as grid:
        for axes, panel in zip(grid.flat, [*panels, []], strict=False):
            for name in panel:
                axes.plot(
                    *zip(*((row["epoch"], row[name]) for row in rows if name in row), strict=True),
                    ".-",
                    markersize=2,
                    label=name,
                )
            axes.set(xlabel="epoch", visible=bool(panel))
            axes.legend(frameon=False) if panel else None
            if chosen is not None:
                axes.axvline(chosen, color="grey", linestyle=":")
    curve = [
        row["val/loss"]
        for row in rows
        if "val/loss" in row and chosen is not None and row["epoch"] <= chosen
    ]
    if curve and curve[-1] > _OVERFIT * min(curve) > 0:
        page.find(
            "overfitting",
            "It overfits: by the chosen epoch, the validation loss had risen from "
            f"{min(curve):.3g} to {curve[-1]:.3g}.",
            "Its confidence is too high. Raise the dropout or --model.weight_decay, or use "
            "--model.monitor loss.",
        )


def _edges_or_graphs(
    page: Page, task: Task, data: DataModule, stage: Stage, batches: list[Graph]
) -> None:
    out, y = (
        torch.cat([task(batch) for batch in batches]),
        torch.cat([batch.y for batch in batches]),
    )
    check_labels(page, task, Outcome(out, y, _namer(data, stage, batches[0])))
    first = batches[0]
    if isinstance(data, OneGraph):
        name = "accuracy" if task.target == "classes" else "mae"
        metric, least = task.objective.metrics()[name], degrees(first)[first.pair_index].amin(0)
        plots.by_degree(
            page, least, lambda rows: metric(out[rows], y[rows]), name, "the lesser end's"
        )
    elif task.encoder is not None:
        if isinstance(data, GraphSet):
            plots.layer_similarity(page, task.encoder, task.encoder.layer_outputs(first))
        z = torch.cat([task.embed(batch) for batch in batches])
        names = data.problem.info.label_names * (y.dim() == 1)
        plots.embedding_map(page, z, y if y.dim() == 1 else y[:, 0], names)


def _namer(data: DataModule, stage: Stage, batch: Graph) -> Namer:
    examples = data.problem.examples

    def name(rows: Tensor) -> list[str]:
        if "pair_index" in batch:
            ends = map(examples.source.node_ids.names, batch.n_id[batch.pair_index[:, rows]])
            return [f"{source} → {target}" for source, target in zip(*ends, strict=True)]
        columns = examples.names(examples.parts[stage][rows])
        shown = [columns[name].to_pylist() for name in ("id", "node", "time") if name in columns]
        return [", ".join(map(str, cells)) for cells in zip(*shown, strict=True)]

    return name


def _forecasts(page: Page, task: Forecasting, data: SignalTables, batches: list[Graph]) -> None:
    build(last := Forecasting(method=LastValue()), data.problem.info)
    errors = [
        measure(each, [*map(each.evaluate, batches)], each.metrics())["mae"]
        for each in (task, last)
    ]
    judge_against(page, task, "mae", errors[0], errors[1], "repeating the last reading")
    drawn = batches[: 1 + _STEPS_DRAWN // batches[0].num_samples]
    out, y = (torch.cat(each)[:, :, -1, 0] for each in ([*map(task, drawn)], [b.y for b in drawn]))
    order = (out - y).abs().nanmean(0).nan_to_num().argsort()
    nodes = order[[0, len(order) // 2, -1]]
    names = data.source.series.ids.names(nodes)
    page.facts["forecasts"] = {
        name: {"truth": y[:, n], "forecast": out[:, n]}
        for name, n in zip(names, nodes, strict=True)
    }
    caption = (
        f"{data.shape.horizon} steps ahead, for the node with the least error, a middling one "
        "and the worst."
    )
    with page.figure("Forecast against truth", caption, (3, 1), 6) as grid:
        for axes, node, name in zip(grid.flat, nodes, names, strict=True):
            lines = axes.plot(y[:, node], "grey", out[:, node], "C0", linewidth=1)
            axes.set_ylabel(short(name))
        axes.set_xlabel("window")
        grid.flat[0].legend(lines, ["truth", "forecast"], frameon=False)
