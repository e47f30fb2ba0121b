"""What became of the labels, whether of nodes, edges or graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from zoo.analysis.inputs import some_of
from zoo.analysis.page import Page, short, shown
from zoo.analysis.structure import Namer
from zoo.tasks import Task
from zoo.tasks.scoring import direction

_MOST_CLASSES, _LISTED = 20, 20
# A real gain over the baseline closes so much of its error.
_LEAST_GAIN = 0.03


@dataclass(frozen=True)
class Outcome:
    """A stage's outputs and labels, on the CPU. `name` gives the ids of some of its rows."""

    out: Tensor
    y: Tensor
    name: Namer


def judge_against(
    page: Page, task: Task, metric: str, score: float, baseline: float, what: str
) -> bool:
    """Tells whether the score is the better."""
    errors = [x if direction(task, metric) == "min" else 1 - x for x in (score, baseline)]
    page.facts["baseline"] = {"model": what, metric: baseline}
    page.summary.append(f"{metric} is {shown(score)}, against {shown(baseline)} for {what}.")
    if is_poor := errors[0] > (1 - _LEAST_GAIN) * errors[1]:
        remedy = "Run zoo inspect on the data to see whether it has a signal, and then zoo tune."
        page.find("no_better_than_baseline", f"It is no better than {what}.", remedy)
    return not is_poor


def check_labels(page: Page, task: Task, found: Outcome) -> tuple[bool, Tensor]:
    """Whether the model beats a constant, and the rows that it is most wrong about."""
    assert task.info is not None
    objective, names = task.objective, task.info.label_names
    name, metric = next(each for each in task.metrics().items() if direction(task, each[0]))
    constant = objective.outputs(objective.answers(found.y).nanmean(0)).expand_as(found.out)
    score, baseline = (float(metric(out, found.y)) for out in (found.out, constant))
    learns = judge_against(page, task, name, score, baseline, "the best constant")
    predicted = objective.predict(found.out)
    if task.info.label_kind == "value":
        return learns, _residuals(page, found, predicted, names)
    if task.info.label_kind == "multilabel":
        known = found.y.isfinite()
        _class_scores(
            page,
            ((predicted > 0.5) & known).sum(0),
            (found.y == 1).sum(0),
            ((predicted > 0.5) & (found.y == 1)).sum(0),
            names,
        )
        gaps, label = (predicted - found.y).abs().nan_to_num().max(1)
        worst = gaps.argsort(descending=True)[: min(_LISTED, int((gaps > 0.5).sum()))]
        rows = [
            {
                "id": text,
                "label": names[label[n]],
                "is_given": found.y[n, label[n]] == 1,
                "confidence": gaps[n],
            }
            for n, text in zip(worst, found.name(worst), strict=True)
        ]
        page.table("mistakes", "The most confident mistakes", rows)
        return learns, worst
    return learns, _classes(page, found, predicted, names, learns)


def _class_scores(
    page: Page, chosen: Tensor, true: Tensor, hits: Tensor, names: Sequence[str]
) -> None:
    rows = [
        {
            "class": names[n],
            "count": true[n],
            "precision": hits[n] / chosen[n],
            "recall": hits[n] / true[n],
            "f1": 2 * hits[n] / (chosen[n] + true[n]),
        }
        for n in true.argsort(descending=True, stable=True)
    ]
    page.table("classes", "Each class", rows)


def _classes(
    page: Page, found: Outcome, chances: Tensor, names: Sequence[str], learns: bool
) -> Tensor:
    (confidence, guess), y = chances.max(1), found.y
    chosen, true, hits = (each.bincount(minlength=len(names)) for each in (guess, y, y[guess == y]))
    _class_scores(page, chosen, true, hits, names)
    common = true.argsort(descending=True, stable=True)[:_MOST_CLASSES]
    matrix = (y[:, None] == common).float().T @ (guess[:, None] == common).float()
    labels = [names[n] for n in common]
    page.facts["confusion"] = {"classes": labels, "counts": matrix.long()}
    with page.figure(
        "Confusion", "A row for each true class; the shade is the share of its row.", height=4
    ) as axes:
        shares = matrix / matrix.sum(1, keepdim=True).clamp(min=1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(labels)), [short(n, 12) for n in labels], rotation=45, ha="right")
        axes.set_yticks(range(len(labels)), [*map(short, labels)])
        axes.set_xlabel("predicted")
        for i, j in matrix.nonzero().tolist():
            ink = "white" if shares[i, j] > 0.6 else "black"
            axes.text(j, i, f"{matrix[i, j]:.0f}", ha="center", va="center", color=ink, size=7)

    if chosen.max() > 0.99 * len(y) and true.max() < 0.99 * len(y):
        page.find(
            "one_class",
            f"It predicts only {names[int(chosen.argmax())]}.",
            "Try --model.class_weights balanced and --model.monitor macro_f1, or a "
            "lower --model.lr.",
        )
    order = confidence.argsort(descending=True, stable=True)
    wrong, surest = guess != y, order[: len(y) // 3]
    worst = order[wrong[order]][:_LISTED]
    rows = [
        {
            "id": text,
            "label": names[int(y[n])],
            "prediction": names[int(guess[n])],
            "confidence": confidence[n],
            "likely_wrong_label": (surest == n).any(),
        }
        for n, text in zip(worst, found.name(worst), strict=True)
    ]
    caption = "A label is likely wrong where the model, in its most confident third, disagrees."
    page.table("mistakes", "The most confident mistakes", rows, caption)
    # A model's own mistakes thin out as its confidence rises. Wrong labels do not.
    rate = float(wrong[surest].float().mean())
    if learns and wrong[surest].sum() >= 8 and rate > max(0.08, 0.55 * float(wrong.float().mean())):
        page.find(
            "wrong_labels",
            f"Even its most confident third of predictions disagree with {rate:.0%} of the labels.",
            "Many labels may be wrong. Check the listed ones by hand, and add "
            "--model.label_smoothing 0.1.",
        )
    return worst


def _residuals(page: Page, found: Outcome, predicted: Tensor, names: Sequence[str]) -> Tensor:
    errors = predicted - found.y
    rows = [
        {
            "target": name,
            "mean_error": e.nanmean(),
            "mae": e.abs().nanmean(),
            "rmse": e.square().nanmean().sqrt(),
        }
        for name, e in zip(names, errors.T, strict=True)
    ]
    page.table("residuals", "Errors", rows, "An error is the prediction less the label.")
    some = some_of(errors[:, 0].isfinite().nonzero()[:, 0], 2000)
    with page.figure(f"Residuals of {names[0]}") as axes:
        axes.scatter(predicted[some, 0], errors[some, 0], 7, linewidths=0)
        axes.axhline(0, color="grey", linestyle=":")
        axes.set(xlabel="prediction", ylabel="error")
    worst = errors[:, 0].abs().nan_to_num().argsort(descending=True)[:_LISTED]
    rows = [
        {"id": text, "label": found.y[n, 0], "prediction": predicted[n, 0]}
        for n, text in zip(worst, found.name(worst), strict=True)
    ]
    page.table("mistakes", "The largest mistakes", rows)
    return worst
