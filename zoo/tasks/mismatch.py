"""Whether data suits weights that were trained on other data."""

from zoo.errors import UserError
from zoo.graph import GraphInfo


def refuse_unlike(
    built: GraphInfo, given: GraphInfo, uses: frozenset[str], labels: bool, same_task: bool
) -> None:
    """`same_task` is false for a pretrained encoder, whose head is left behind."""
    names = ["num_node_features", "window", "num_channels"]
    names += ["num_edge_features"] * ("edge_attr" in uses)
    names += ["num_relations"] * ("edge_type" in uses)
    names += ["label_kind", "label_names"] * labels
    names += ["horizon", "forecast_channels"] * same_task
    names += ["link_types"] * (same_task and len(built.link_types) > 1)
    for name in names:
        if (before := getattr(built, name)) != (now := getattr(given, name)):
            raise UserError(f"{name}: the model was trained on {before}, but this has {now}.")
