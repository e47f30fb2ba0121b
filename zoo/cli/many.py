"""`zoo benchmark` and `zoo tune`."""

from pathlib import Path

from zoo.cli.parsing import count, parser_for
from zoo.cli.printing import columns
from zoo.errors import UserError
from zoo.runs.recipes import parse_yaml, read_yaml
from zoo.runs.scores import number


def benchmark_command(words: list[str]) -> int:
    parser = parser_for("benchmark", "Any other option of zoo fit applies to every run.")
    add = parser.add_argument
    add("-c", "--config", action="append", default=[], help="a recipe; repeat it for more")
    add("--suite", help="a suite's name or a YAML file")
    add("--seeds", type=count, help="runs on each split (5, or 1 with several splits)")
    add("--splits", type=count, help="use so many of the data's own splits, or random ones")
    add("--folds", type=count, help="cross-validate over so many folds")
    add("--jobs", type=count, default=1, help="runs side by side")
    add("--out", type=Path, default=Path("board"), help="the folder; its finished runs are kept")
    add("--wandb", metavar="PROJECT", help="log the runs as a group, and the table")
    given, rest = parser.parse_known_args(words)

    from zoo.runs.arguments import split
    from zoo.runs.fit import quiet_lightning
    from zoo.runs.folder import sole_writer
    from zoo.runs.many.benchmark import benchmark
    from zoo.runs.many.pages import mark, score, versions_note, write_leaderboard
    from zoo.runs.many.suite import recipe_entries, suite_entries

    repeats = {key: n for key in ("seeds", "splits", "folds") if (n := getattr(given, key))}
    entries = suite_entries(given.suite, split(rest), repeats) if given.suite else []
    if given.config or not entries:
        entries += recipe_entries(given.config, split(rest), repeats)
    with quiet_lightning(), sole_writer(given.out):
        jobs = benchmark(entries, given.out, given.jobs, given.wandb)
        boards = write_leaderboard(jobs, given.out, given.wandb)
    for board in boards:
        rows = [
            [row.label + mark(row), score(row, "val"), score(row, "test")] for row in board.rows
        ]
        print(columns([[f"{board.title}: {board.metric}", "val", "test"], *rows]), end="\n\n")
    if note := versions_note(boards):
        print(f"{note} To run them again, give a new --out.")
    failed = dict.fromkeys(f"{job.entry.name} failed: {job.error}" for job in jobs if job.error)
    print(*failed, f"Saved to {given.out / 'leaderboard.html'}", sep="\n")
    return 1 if failed else 0


def tune_command(words: list[str]) -> None:
    parser = parser_for(
        "tune", "Takes --config and the other options of zoo fit, which stay fixed."
    )
    add = parser.add_argument
    add("--trials", type=count, default=50, help="how many the study is to have in all")
    add("--seeds", type=count, default=1, help="score each trial by the mean of so many")
    add("--space", help="changes to the search space: a YAML file, or YAML text")
    add("--no-prune", dest="prune", action="store_false", help="train every trial to its end")
    add("--out", type=Path, default=Path("study"), help="the folder; a study in it goes on")
    given, rest = parser.parse_known_args(words)
    space = {}
    if given.space:
        is_file = given.space.endswith((".yaml", ".yml"))
        space = read_yaml(Path(given.space)) if is_file else parse_yaml(given.space, "--space")

    import optuna

    from zoo.runs.arguments import split
    from zoo.runs.fit import quiet_lightning
    from zoo.runs.many.tune import Tuner, settings_of

    options = split(rest)
    for key in {"ckpt_path", "wandb"} & {option.key for option in options}:
        raise UserError(f"zoo tune takes no --{key}.")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with quiet_lightning():
        tuner = Tuner(options, given.out, space, given.seeds, given.prune)
        best = tuner.run(given.trials).best_trial
    print(f"Best {tuner.monitor[0]}: {number(best.value)}, in trial {best.number}")
    print(columns([[key, str(value)] for key, value in settings_of(best).items()], "  "))
    print(f"Test it with: zoo benchmark --config {given.out / 'best.yaml'}")
