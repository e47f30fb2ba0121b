"""The health of features and labels. Only training's and validation's labels are read."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from zoo import ops
from zoo.analysis.page import Page
from zoo.analysis.structure import components
from zoo.data.labels import Labels
from zoo.data.samplers.batches import seeded
from zoo.data.stages import Split
from zoo.errors import some
from zoo.graph import Graph, simple_pattern
from zoo.ops import Features

_VALUES_AT_MOST, _LEAST_ROWS = 20_000_000, 500
_GIVES_AWAY, _LEAST_MEMBERS, _SCALE_GAP = 0.995, 10, 1e3
FEW_LABELS, _IMBALANCE = 10, 20


def some_of(units: Tensor, count: int) -> Tensor:
    """At most so many, always the same, and in their order."""
    drawn = torch.randperm(len(units), generator=seeded(0))[:count]
    return units[drawn.sort().values]


def sampled_rows(x: Features, rows: Tensor) -> tuple[Tensor, Tensor]:
    rows = some_of(rows, max(min(_VALUES_AT_MOST // x.shape[1], 5000), _LEAST_ROWS))
    return rows, ops.dense(x[rows])


def check_features(page: Page, x: Features, names: Sequence[str]) -> None:
    values = sampled_rows(x, torch.arange(x.shape[0]))[1]
    spread, blank = values.std(0, correction=0), float((values == 0).all(1).float().mean())
    shares = {
        n.removesuffix(" (blank)"): float(values[:, c].mean())
        for c, n in enumerate(names)
        if n.endswith(" (blank)")
    }
    facts = {"features": x.shape[1], "constant_features": int((spread == 0).sum())}
    page.listed(
        "Features", facts | {"share_without_features": blank}, f"From {len(values):,} nodes."
    )
    page.table(
        "blanks", "Blank cells", [{"column": name, "share": x} for name, x in shares.items()]
    )
    gaps = [name for name, share in shares.items() if share > 0.5]
    if gaps or (blank > 0.2 and x.shape[1] > 10):
        text = (
            f"{some(gaps)}: over half the cells are blank."
            if gaps
            else f"{blank:.0%} of the nodes have only zeros."
        )
        page.find(
            "missing_features",
            text,
            "Check that the ids of the files agree, or leave such columns out.",
        )
    size = values.abs().amax(0)[spread > 0]
    if len(size) and (size.max() > _SCALE_GAP or size.max() > _SCALE_GAP * size.min() * 10):
        page.find(
            "badly_scaled",
            f"The features' largest values run from {size.min():g} to {size.max():g}.",
            "Add --data.scaling standard.",
        )


def check_balance(page: Page, labels: Labels, parts: Split, units: str) -> None:
    page.listed("Split", {f"{stage}_{units}": len(part) for stage, part in parts.items()})
    values = labels.values[parts["train"]]
    if labels.kind == "value":
        with page.figure("Training labels") as axes:
            axes.hist(values[:, 0][values[:, 0].isfinite()], 40)
        return
    is_one = labels.kind == "class"
    counts = values.bincount(minlength=len(labels.names)) if is_one else (values == 1).sum(0)
    order = counts.argsort(descending=True, stable=True)
    rows = [
        {"class": labels.names[n], "training_labels": counts[n], "share": counts[n] / len(values)}
        for n in order
    ]
    page.table("classes", "Classes", rows)
    if few := [labels.names[n] for n in order if counts[n] < FEW_LABELS]:
        page.find(
            "few_labels",
            f"{len(few):,} classes have under {FEW_LABELS} training labels: {some(few)}.",
            "Label more or merge them. With few labels, pretrain first.",
        )
    elif is_one and counts.max() > _IMBALANCE * counts.min():
        page.find(
            "imbalance",
            f"The largest class has {counts.max() / counts.min():.0f} times the labels "
            "of the smallest.",
            "Select by --model.monitor macro_f1, and try --model.class_weights balanced.",
        )


def check_leak(
    page: Page, x: Features, names: Sequence[str], labels: Labels, known: Tensor
) -> None:
    """A column whose order alone separates a class, or follows a number."""
    rows, values = sampled_rows(x, known)
    ranks, y = torch.from_numpy(rankdata(values.numpy(), axis=0)).float(), labels.values[rows]
    ranks -= ranks.mean(0)
    if labels.kind == "value":
        own = torch.from_numpy(rankdata(y.nan_to_num().numpy(), axis=0)).float()
        unit = torch.nn.functional.normalize
        match = (unit(own - own.mean(0), dim=0).T @ unit(ranks, dim=0)).abs()
    else:
        members = (y[:, None] == y.unique() if labels.kind == "class" else y == 1).float()
        count = members.sum(0)[:, None]
        others = len(rows) - count
        # The AUROC of each column for each class, whichever way it points.
        match = 0.5 + (members.T @ ranks).abs() / (count * others).clamp(min=1)
        match *= count.minimum(others) >= _LEAST_MEMBERS
    if len(rows) >= 2 * _LEAST_MEMBERS and len(
        columns := (match.amax(0) >= _GIVES_AWAY).nonzero()[:, 0]
    ):
        found = list(dict.fromkeys(names[column] for column in columns))
        page.facts["leaking_features"] = found
        page.find(
            "leaked_label",
            f"{some(found)} alone gives the label away.",
            "If it is not known when you predict, leave it out with --data.ignore.",
        )


def check_twins(page: Page, x: Features, parts: Split) -> None:
    codes = torch.randn(x.shape[1], 2, generator=seeded(0))
    keys = ops.times(x, codes).view(torch.int64)[:, 0]
    share = (
        torch.isin(keys[torch.cat([parts["val"], parts["test"]])], keys[parts["train"]])
        .float()
        .mean()
    )
    page.facts["held_out_twins"] = share
    # With few distinct rows, twins are no sign of copies.
    if share > 0.1 and len(keys.unique()) > len(keys) / 3 and x.shape[1] > 10:
        page.find(
            "split_overlap",
            f"{share:.0%} of the held-out nodes have exactly the features of a training node.",
            "If they are copies, the scores will be too good. Remove them, or split "
            "by --data.group.",
        )


def check_neighbours(page: Page, graph: Graph, labels: Labels, known: Tensor) -> None:
    pattern, is_known = (
        graph.derived(simple_pattern),
        torch.zeros(graph.num_nodes, dtype=torch.bool),
    )
    is_known[known] = True
    both = is_known[pattern.row] & is_known[pattern.col]
    first, second = labels.values[pattern.row[both]], labels.values[pattern.col[both]]
    if labels.kind == "class":
        chance = (first.bincount() / max(len(first), 1)).square().sum()
        likeness = float(((first == second).float().mean() - chance) / (1 - chance))
    else:
        ranks = [rankdata(each[:, 0].nan_to_num()) for each in (first, second)]
        varies = len(first) > 1 and np.ptp(ranks[0]) > 0
        likeness = float(np.corrcoef(*ranks)[0, 1]) if varies else np.nan
    caption = (
        f"Over the {len(first) // 2:,} edges between labelled nodes: 1 if neighbours always agree, "
        "0 if as often as chance would have it, and less if they tend to differ."
    )
    page.listed("Homophily", {"adjusted_homophily": likeness}, caption)
    if labels.kind != "class":
        return
    component, y = graph.derived(components), labels.values[known]
    sizes, own = component.bincount(), component[known]
    apart = y.bincount((sizes[own] < sizes.max() / 10).double()) / y.bincount()
    pieces = (torch.stack([y, own]).unique(dim=1)[0]).bincount()
    if len(confined := ((apart > 0.9) & (pieces <= 3) & (y.bincount() > 3)).nonzero()[:, 0]):
        page.find(
            "confined_class",
            f"{some([labels.names[n] for n in confined])}: nearly all of the class lies in a "
            "small component.",
            "A model learns the component and not the class. Split by --data.group, or link "
            "it to the rest.",
        )
