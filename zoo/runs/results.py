"""A run's `results.json`."""

import json
from pathlib import Path
from typing import Any

from zoo.files import write_text


def write_results(folder: Path, results: dict[str, Any]) -> None:
    write_text(folder / "results.json", json.dumps(results, indent=2) + "\n")


def read_results(folder: Path) -> dict[str, Any]:
    """Empty if the file is absent or damaged: either way, the run has yet to finish."""
    try:
        results = json.loads((folder / "results.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return results if isinstance(results, dict) and "versions" in results else {}
