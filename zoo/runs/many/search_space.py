"""Which options a study varies, and over what."""

from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from zoo.errors import UserError
from zoo.options import SearchSpace
from zoo.registry import Part, plain
from zoo.runs.habits import REPLACED
from zoo.runs.lightning_cli import ZooCLI

Space = dict[str, BaseDistribution]


def search_space(cli: ZooCLI, overrides: dict[str, Any]) -> tuple[Space, dict[str, Any]]:
    """The parts' own spaces, less what the user has fixed; and the recipe's values in them."""
    task = cli.model
    owners: dict[str, Part] = {f"model.{task.model.kind}": task.model}
    if task.encoder is not None:
        # A pretrained encoder's architecture is settled.
        owners = {"model": task} | ({} if task.pretrained else owners)
    ranges: SearchSpace = {}
    start: dict[str, Any] = {}
    fixed = cli.prepared.typed | {f"model.{n}" for each in cli.optimization for n in REPLACED[each]}
    for prefix, part in owners.items():
        start |= {f"{prefix}.{name}": plain(value) for name, value in part.arguments.items()}
        for name, choices in part.search_space.items():
            key = f"{prefix}.{name}"
            if choices is not None and key in start and key not in fixed:
                ranges[key] = _including(choices, start[key])
    space = {
        key: _distribution(key, it) for key, it in (ranges | overrides).items() if it is not None
    }
    if not space:
        raise UserError(f"{type(task.model).__name__} has no search_space. Give one with --space.")
    return space, {
        key: start[key] for key in space if key in start and _holds(space[key], start[key])
    }


def _including(choices: list[Any] | dict[str, Any], value: Any) -> list[Any] | dict[str, Any]:
    """Widened to take in the recipe's own value, so that the first trial is the recipe."""
    if isinstance(choices, list):
        return choices if value in choices else [*choices, value]
    if not value:
        return choices
    widened = choices | {"low": min(choices["low"], value), "high": max(choices["high"], value)}
    on_grid = _holds(_distribution("", choices), value)
    return choices if on_grid else widened | ({"step": None} if isinstance(value, float) else {})


def _distribution(key: str, choices: Any) -> BaseDistribution:
    try:
        if isinstance(choices, list):
            return CategoricalDistribution(choices)
        whole = all(isinstance(bound, int) for bound in choices.values())
        return (IntDistribution if whole else FloatDistribution)(**choices)
    except (AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"{key}: a search space is a list of choices, or {{low, high, log, step}} ({error})."
        ) from None


def _holds(distribution: BaseDistribution, value: Any) -> bool:
    try:
        optuna.create_trial(params={"x": value}, distributions={"x": distribution}, value=0)
    except (TypeError, ValueError):
        return False
    return True
