"""Writes measured tables into the docs."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import torch

DOCS = Path(__file__).parents[2] / "docs"


def machine(threads: int | None = None) -> str:
    """The processor with so many threads or, with none, the GPU."""
    libraries = [f"{name} {version(name)}" for name in ("torch", "torch-geometric")]
    if threads is None:
        name = torch.get_device_module().get_device_name()
        return ", ".join([name, *libraries, f"triton {version('triton')}"])
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.processor()
    return ", ".join([name, f"{threads} thread{'s' * (threads > 1)}", *libraries])


def shown(name: str, value: float, unit: str) -> str:
    if unit == "megabytes":
        text = f"{value:,.0f} MB"
    else:
        text = f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"
    return f"{name.removeprefix('zoo')} {text}".strip()


def rewrite(page: str, lines, machines) -> None:
    block = "\n".join([*lines, "", f"Measured on: {'; '.join(machines)}.", ""])
    pattern = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)"
    (DOCS / page).write_text(re.sub(pattern, lambda _: block, (DOCS / page).read_text()))
