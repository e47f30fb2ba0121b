"""`zoo fit`, `zoo validate` and `zoo test`."""

import sys

from lightning.pytorch.utilities.exceptions import SIGTERMException

from zoo.cli.printing import score_table
from zoo.runs.arguments import split
from zoo.runs.fit import parse_fit, quiet_lightning, run
from zoo.runs.restore import evaluate


def fit_command(words: list[str]) -> int:
    with quiet_lightning():
        cli = parse_fit(split(words))
        try:
            done = run(cli)
        # Lightning turns Ctrl-C into an exit, and a kill into an exit with status 0.
        except SystemExit as stop:
            if stop.code == 0 and not isinstance(stop, SIGTERMException):
                return 0
            print(f"Stopped. Resume with: zoo fit --ckpt_path {cli.config.out}", file=sys.stderr)
            return 143 if isinstance(stop, SIGTERMException) else 130
    results = done.results
    print(score_table(results))
    print(f"{results['epochs']} epochs in {results['fit_seconds']:.1f} s. Saved to {done.path}")
    return 0


def validate_command(words: list[str]) -> None:
    with quiet_lightning():
        print(score_table(evaluate(split(words), "validate")))


def test_command(words: list[str]) -> None:
    with quiet_lightning():
        print(score_table(evaluate(split(words), "test")))
