"""Figures that several tasks' reports share."""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import torch
from torch import Tensor

from zoo.analysis.inputs import some_of
from zoo.analysis.page import Page, short
from zoo.models import Encoder
from zoo.runs.smoothing import REMEDY, similarity

MOST_POINTS = 1000
_COLOURS = 10


def colour(number: int) -> Any:
    return matplotlib.colormaps["tab10"](number) if 0 <= number < _COLOURS else "lightgrey"


def by_degree(
    page: Page, degree: Tensor, score: Callable[[Tensor], Any], name: str, whose: str
) -> None:
    """`score` is given the units of each doubling of the degree."""
    doubling, rows = (degree + 1).float().log2().ceil().long(), []
    for number in doubling.unique().tolist():
        low, high = 2**number // 2, 2**number - 1
        members = (doubling == number).nonzero()[:, 0]
        span = f"{low}-{high}" if low < high else str(high)
        rows.append({"degree": span, "count": len(members), name: float(score(members))})
    page.facts["by_degree"] = rows
    with page.figure(f"Score by {whose} degree", "The count of each stands above its bar.") as axes:
        bars = axes.bar([row["degree"] for row in rows], [row[name] for row in rows])
        axes.bar_label(bars, [f"{row['count']:,}" for row in rows])
        axes.set(ylabel=name, xlabel="neighbours")
        axes.tick_params("x", labelrotation=45 * (len(rows) > 7))


def layer_similarity(page: Page, encoder: Encoder, layers: Sequence[Tensor]) -> bool:
    """Tells whether the vectors end up alike."""
    page.facts["layer_similarity"] = cosines = [similarity(h) for h in layers]
    caption = (
        "The mean cosine between 100 nodes' vectors. A rise to the line is over-smoothing. "
        "If it stays low "
        "and the score is poor, what the nodes need may lie too many hops away."
    )
    with page.figure("Similarity layer by layer", caption) as axes:
        axes.plot(range(1, len(cosines) + 1), cosines, "o-")
        axes.axhline(encoder.smooth_above, color="grey", linestyle=":")
        axes.set(xlabel="layer", ylabel="cosine", ylim=(min(0, *cosines) - 0.03, 1.03))
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if is_smooth := bool(cosines) and cosines[-1] > encoder.smooth_above:
        text = (
            f"Over-smoothing: after layer {len(cosines)}, the nodes' vectors have a mean cosine "
            f"of {cosines[-1]:.3f}."
        )
        page.find("over_smoothing", text, REMEDY)
    return is_smooth


def embedding_map(
    page: Page, z: Tensor, groups: Tensor | None, names: Sequence[str] = (), value: str = "label"
) -> None:
    """Coloured by class where there are `names`, and otherwise by value."""
    from sklearn.manifold import TSNE

    rows = some_of(torch.arange(len(z)), MOST_POINTS)
    points = z[rows].float().cpu()
    if len(points.unique(dim=0)) < 5 or points.size(1) < 2:
        return
    perplexity = min(30, (len(rows) - 1) / 3)
    flat = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(points.numpy())
    page.facts["embedding_map"] = {
        "points": flat.astype(float).round(2),
        "groups": None if groups is None else groups[rows],
    }
    caption = (
        f"t-SNE of {len(rows):,} vectors. Nearness means likeness; sizes and gaps mean little."
    )
    with page.figure("The vectors", caption, height=3.6) as axes:
        axes.set_axis_off()
        if groups is None or not names:
            drawn = axes.scatter(*flat.T, 9, None if groups is None else groups[rows], linewidths=0)
            if groups is not None:
                axes.figure.colorbar(drawn, label=value)
            return
        axes.scatter(*flat.T, 9, [colour(n) for n in groups[rows].tolist()], linewidths=0)
        legend(axes, names)


def legend(axes: Any, names: Sequence[str]) -> None:
    labels = [*map(short, names[:_COLOURS]), *["others"] * (len(names) > _COLOURS)]
    marks = [axes.scatter([], [], color=colour(number)) for number in range(len(labels))]
    axes.figure.legend(marks, labels, loc="outside right upper", frameon=False)
