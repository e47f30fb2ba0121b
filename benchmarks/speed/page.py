"""Writes measured tables into the docs."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import torch

DOCS = Path(__file__).parents[2] / "docs"


def machine(threads: int, on_gpu: bool = False) -> str:
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.processor()
    libraries = [f"{name} {version(name)}" for name in ("torch", "torch-geometric")]
    name = torch.cuda.get_device_name() if on_gpu else processor
    return ", ".join([name, f"{threads} thread{'s' * (threads > 1)}", *libraries])


def rewrite(page: str, lines, machines) -> None:
    block = "\n".join([*lines, "", f"Measured on: {'; '.join(machines)}.", ""])
    pattern = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)"
    (DOCS / page).write_text(re.sub(pattern, lambda _: block, (DOCS / page).read_text()))
