"""A page of findings, tables and figures, and the same facts as JSON."""

import base64
import io
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

from zoo.files import write_text
from zoo.runs.scores import number

# Text stays text: a dollar sign starts no formula, and the browser brings the fonts.
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


@dataclass
class Section:
    title: str
    caption: str
    rows: Sequence[dict[str, Any]] = ()
    figure: Figure | None = None
    image: str = ""

    def pixels(self) -> Any:
        assert self.figure is not None
        self.figure.savefig(drawn := io.BytesIO(), format="png")
        return Image.open(drawn)


@dataclass
class Page:
    """Findings are alarms, under a name that programs can test for."""

    title: str
    summary: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    findings: list[dict[str, str]] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def find(self, name: str, text: str, remedy: str) -> None:
        self.findings.append({"name": name, "text": text, "remedy": remedy})

    def table(
        self, key: str, title: str, rows: Sequence[dict[str, Any]], caption: str = ""
    ) -> None:
        self.facts[key] = rows
        if rows:
            self.sections.append(Section(title, caption, rows))

    def listed(self, title: str, facts: dict[str, Any], caption: str = "") -> None:
        self.facts |= facts
        rows = [{"fact": name.replace("_", " "), "value": x} for name, x in facts.items()]
        self.sections.append(Section(title, caption, rows))

    @contextmanager
    def figure(
        self, title: str, caption: str = "", shape: tuple[int, int] = (1, 1), height: float = 3
    ) -> Iterator[Any]:
        """Yields the axes, or an array of them."""
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure, drawn = Figure((5.4 if shape == (1, 1) else 11, height)), io.BytesIO()
            yield figure.subplots(*shape, squeeze=shape == (1, 1))
            figure.savefig(drawn, format="svg", metadata={"Date": None})
        self.sections.append(
            Section(title, caption, (), figure, base64.b64encode(drawn.getvalue()).decode())
        )

    @property
    def content(self) -> dict[str, Any]:
        found: dict[str, Any] = _plain(
            {"summary": self.summary, "findings": self.findings, **self.facts}
        )
        return found

    def write(self, folder: Path, json_name: str) -> None:
        templates = Environment(
            loader=PackageLoader("zoo.analysis"), autoescape=True, undefined=StrictUndefined
        )
        html = templates.get_template("report.html").render(page=self, shown=shown)
        write_text(folder / json_name, json.dumps(self.content, indent=1) + "\n")
        write_text(folder / "report.html", html)


def shown(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return number(value) if isinstance(value, float | None) else str(value)


def short(text: object, length: int = 18) -> str:
    """For a figure, whose format has no place for control characters."""
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return printable if len(printable) <= length else f"{printable[: length - 1]}…"


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
