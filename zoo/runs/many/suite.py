"""What a benchmark is to run: recipes, or a suite that crosses datasets with models."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from zoo.errors import UserError, unknown
from zoo.runs.arguments import Option, option, to_options, values
from zoo.runs.recipes import read_yaml, recipe_file, suite_file

MAX_RUNS = 10_000
_REPEATS = ("seeds", "splits", "folds")
_FIRST = "pretraining"


@dataclass(frozen=True)
class Entry:
    """One row of a leaderboard: the options of `zoo fit`, and how to repeat them.

    Attributes:
        name: The recipe, or `dataset/model` in a suite.
        dataset: What a suite calls its data.
        splits: How many values of `split_index` to run, or None to leave it as it is.
        metric: What to rank by, if not the task's own.
    """

    name: str
    options: tuple[Option, ...]
    seeds: int
    splits: int | None
    dataset: str | None = None
    metric: str | None = None

    @property
    def model(self) -> str:
        return self.name.rpartition("/")[2].replace(".yaml", "")

    @property
    def command(self) -> str:
        splits = [f"--splits={self.splits}"] if self.splits else []
        words = ["zoo", "benchmark", *map(str, self.options), f"--seeds={self.seeds}", *splits]
        return shlex.join(words)

    def on_split(self, index: int | None) -> list[Option]:
        own = [each for each in self.options if each.key.partition(".")[0] != _FIRST]
        return [*own, *([] if index is None else [option("data.split_index", index)])]

    @property
    def pretraining(self) -> "Entry | None":
        """The run that each seed starts from: `pretraining: RECIPE`, and `pretraining.OPTION`."""
        if not (recipes := values(self.options, _FIRST)):
            return None
        options = [Option("config", recipes[-1])]
        for key, value in self.options:
            if key.startswith(f"{_FIRST}.") or key in ("plugin", "data.root"):
                options.append(Option(key.removeprefix(f"{_FIRST}."), value))
        return replace(self, name=f"{self.name} pretraining", options=tuple(options))


def recipe_entries(
    configs: Sequence[str], options: Sequence[Option], repeats: dict[str, int]
) -> list[Entry]:
    """An entry for each recipe; with none, one for the options alone."""
    if not configs and not options:
        raise UserError("Give --config RECIPE, as often as you like, or --suite NAME_OR_PATH.")
    for config in configs:
        recipe_file(config)
    # A row must not pass for the recipe's model when the options have swapped it.
    swapped = [*values(options, "model.encoder"), *values(options, "model.method")]
    suffix = f" ({swapped[-1]})" if swapped and swapped[-1].isidentifier() else ""
    return [
        _entry(config + suffix, [option("config", config), *options], repeats)
        for config in dict.fromkeys(configs)
    ] or [_entry(f"model{suffix}", options, repeats)]


def suite_entries(suite: str, options: Sequence[Option], repeats: dict[str, int]) -> list[Entry]:
    """Later settings win: the suite's, the dataset's, the model's, the command line's."""
    path = suite_file(suite)
    shared = read_yaml(path)
    datasets, models = (_named(shared.pop(key, None), key, path) for key in ("datasets", "models"))
    entries = []
    for dataset, of_dataset in datasets.items():
        for model in map(str, of_dataset.pop("models", models)):
            if model not in models:
                raise unknown(f"model in {path} called", model, models)
            settings = shared | of_dataset | models[model]
            own_repeats = {key: settings.pop(key) for key in _REPEATS if key in settings}
            metric, words = settings.pop("metric", None), []
            for key, value in to_options(settings):
                value = str(value).replace("{dataset}", dataset).replace("{model}", model)
                # A suite's own files lie beside it.
                if key in ("config", "plugin", _FIRST) and (path.parent / value).is_file():
                    value = str(path.parent / value)
                words.append(Option(key, value))
            entry = _entry(f"{dataset}/{model}", [*words, *options], own_repeats | repeats)
            entries.append(replace(entry, dataset=dataset, metric=metric))
    return entries


def _named(section: Any, key: str, path: object) -> dict[str, dict[str, Any]]:
    if isinstance(section, list) and all(isinstance(name, str) for name in section):
        section = dict.fromkeys(section)
    valid = isinstance(section, dict) and all(isinstance(v, dict | None) for v in section.values())
    if not (valid and section):
        raise UserError(f"{path}: `{key}` must list names, or map each name to its options.")
    return {str(name): dict(settings or {}) for name, settings in section.items()}


def _entry(name: str, options: Sequence[Option], repeats: dict[str, Any]) -> Entry:
    for key, count in repeats.items():
        if not isinstance(count, int) or not 1 <= count <= MAX_RUNS:
            raise UserError(f"{key} must be a count from 1 to {MAX_RUNS:,}, not {count!r}.")
    for key in {"seed_everything", "out", "ckpt_path"} & {each.key for each in options}:
        raise UserError(f"A benchmark sets {key} for each run. Leave it out.")
    splits = repeats.get("splits", repeats.get("folds"))
    if "folds" in repeats:
        options = [*options, option("data.split", "kfold"), option("data.folds", repeats["folds"])]
    return Entry(name, tuple(options), repeats.get("seeds", 1 if splits else 5), splits)
