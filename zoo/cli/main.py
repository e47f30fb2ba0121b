"""Dispatch. Nothing heavy is imported until a command needs it."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from zoo.errors import UserError, unknown
from zoo.files import keeping_inputs
from zoo.memory import import_quickly, keep_freed_memory
from zoo.notices import log, print_each_once
from zoo.version import __version__

COMMANDS = {
    "fit": ("training", "Train a model, keep its best epoch, and test that once."),
    "validate": ("training", "Score a run on its validation set."),
    "test": ("training", "Score a run on its test set."),
    "predict": ("outputs", "Write a run's predictions, for its own data or for new tables."),
    "embed": ("outputs", "Write node vectors: a run's, or with no run, node2vec's."),
    "benchmark": ("many", "Run recipes over seeds or splits, and write a leaderboard."),
    "tune": ("many", "Search a recipe's settings on validation data."),
    "inspect": ("analysis", "Check a dataset's health, and whether its edges are worth a GNN."),
    "report": ("analysis", "Write a page on what a run learnt, and what went wrong."),
    "cache": ("cache", "Show the cache's size, or clear it."),
    "list": ("catalogue", "List the models, tasks, data modules and recipes."),
    "describe": ("catalogue", "Show the options of a model, task or data module."),
}

_HELP = """\
usage: zoo COMMAND [OPTIONS]

Train graph neural networks.

{commands}

  zoo fit --config node/digits/gcn     a first run, with no download
  zoo COMMAND --help                   a command's options"""


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As stderr does: a console's code page may lack a letter of a name or an id.
        sys.stdout.reconfigure(errors="backslashreplace")
    command, *words = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        lines = [f"  {name:<11}{summary}" for name, (_, summary) in COMMANDS.items()]
        print(_HELP.format(commands="\n".join(lines)))
        return 0
    if command == "--version":
        print(__version__)
        return 0
    handler = print_each_once()
    try:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        keep_freed_memory()
        if "--help" not in words and command != "cache":
            import_quickly("zoo.runs.fit", for_good=True)
        module = import_module(f"zoo.cli.{COMMANDS[command][0]}")
        with keeping_inputs():
            return getattr(module, f"{command}_command")(words) or 0
    except (UserError, OSError) as error:
        print(f"zoo: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
