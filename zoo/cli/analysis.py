"""`zoo inspect` and `zoo report`."""

import textwrap
from pathlib import Path
from typing import Any

from zoo.cli.parsing import parser_for


def inspect_command(words: list[str]) -> None:
    parser = parser_for("inspect", "Takes --data and its options, or --config, as zoo fit does.")
    parser.add_argument("--out", type=Path, default=Path("checkup"), help="the folder (checkup)")
    given, rest = parser.parse_known_args(words)

    from zoo.analysis.commands import write_inspection
    from zoo.runs.arguments import split

    page = write_inspection(split(rest), given.out)
    counts = ("nodes", "edges", "isolated", "components")
    print(", ".join(f"{page.facts[name]:,} {name}" for name in counts))
    _print(page, given.out)


def report_command(words: list[str]) -> None:
    parser = parser_for(
        "report", "Also takes --out, --wandb, --plugin and changes to --data options."
    )
    parser.add_argument("run", type=Path, help="a run folder; give it first")
    parser.add_argument(
        "--stage", choices=["val", "test"], default="val", help="what to report on (val)"
    )
    given, rest = parser.parse_known_args(words)

    from zoo.analysis.commands import write_report
    from zoo.runs.arguments import split

    _print(*write_report(given.run, given.stage, split(rest)))


def _print(page: Any, folder: Path) -> None:
    print(*page.summary, sep="\n")
    for finding in page.findings:
        text = f"! {finding['text']} {finding['remedy']}"
        print(textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False))
    print(f"Saved to {folder / 'report.html'}")
