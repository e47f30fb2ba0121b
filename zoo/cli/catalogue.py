"""`zoo list` and `zoo describe`."""

import argparse
import inspect
import json
import textwrap
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

import docstring_parser

from zoo.cli.printing import columns
from zoo.plugins import load_plugin
from zoo.registry import Choice, Part, find, parameters, parts, plain, small_parts
from zoo.runs.recipes import recipe_names, suite_names

_GROUPS = {"models": ("encoder", "method"), "tasks": ("task",), "data": ("data",)}
_SMALL_GROUPS = {
    "scorers": "scorer",
    "readouts": "readout",
    "metrics": "metric",
    "losses": "loss",
    "samplers": "sampler",
    "negatives": "negative sampler",
}
_PREFIXES = {"encoder": "model.encoder", "method": "model.method", "task": "model", "data": "data"}


def list_command(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="zoo list")
    parser.add_argument("what", nargs="?", choices=[*_GROUPS, *_SMALL_GROUPS, "configs"])
    what = _parse(parser, words).what
    for group, kinds in _GROUPS.items():
        if what in (group, None):
            rows = [[name, _summary(cls)] for name, cls in parts(*kinds).items()]
            print(f"{group}\n{columns(rows, '  ')}")
    for group, kind in _SMALL_GROUPS.items():
        if what in (group, None):
            rows = [[name, _summary(cls)] for name, cls in small_parts(kind).items()]
            print(f"{group}\n{columns(rows, '  ')}")
    if what in ("configs", None):
        print("configs", *recipe_names(), sep="\n  ")
        print("suites", *suite_names(), sep="\n  ")


def describe_command(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="zoo describe")
    parser.add_argument("name", help="a model, task or data module, as `zoo list` names it")
    cls = find(_parse(parser, words).name)
    prefix = _PREFIXES[cls.kind]
    print(f"--{prefix} {cls.__name__}\n\n{_description(cls)}\n")
    for name, default, choices, meaning in _options(cls):
        print(f"  --{prefix}.{name} {default}" + (f"  [{choices}]" if choices else ""))
        if meaning:
            print(textwrap.indent(textwrap.fill(meaning, 90), " " * 6))


def reference() -> str:
    """Every built-in part's options in Markdown. Those of a parent class are listed there alone."""
    lines = [
        "# Reference",
        "",
        "Generated from the registry. `zoo describe NAME` lists a part's options.",
    ]
    for group, kinds in _GROUPS.items():
        lines += ["", f"## {group.title()}"]
        built_in = [cls for cls in parts(*kinds).values() if cls.__module__.startswith("zoo.")]
        parents = [each for cls in built_in for each in _parents(cls) if each not in built_in]
        for cls in dict.fromkeys([*built_in, *parents]):
            lines += ["", f"### {cls.__name__}", "", _description(cls)]
            if rows := [row for row in _options(cls) if row[0] in _own(cls)]:
                lines += ["", "| Option | Default | Choices | Meaning |", "|---|---|---|---|"]
                lines += [
                    f"| `{name}` | `{default}` | {choices} | {meaning} |"
                    for name, default, choices, meaning in rows
                ]
            if links := [f"[{each.__name__}](#{each.__name__.lower()})" for each in _parents(cls)]:
                lines += ["", f"Also takes the options of {', '.join(links)}."]
    return "\n".join(lines) + "\n"


def _own(cls: type) -> set[str]:
    init = vars(cls).get("__init__") if issubclass(cls, Part) else None
    return set(inspect.signature(init).parameters) if init else set()


def _parents(cls: type) -> list[type]:
    """Those from which it takes options."""
    return [each for each in cls.__mro__[1:] if _own(each) & (set(parameters(cls)) - _own(cls))]


def _description(cls: type) -> str:
    return (docstring_parser.parse(cls.__doc__ or "").description or "").strip()


def _options(cls: type) -> Iterator[tuple[str, str, str, str]]:
    """Each one's name, default, choices and meaning."""
    meanings = {
        argument.arg_name: " ".join((argument.description or "").split())
        for owner in reversed(cls.__mro__)
        if issubclass(owner, Part)
        for argument in docstring_parser.parse(owner.__doc__ or "").params
    }
    for name, parameter in parameters(cls).items():
        required = parameter.default is inspect.Parameter.empty
        default = "(required)" if required else json.dumps(plain(parameter.default)).strip('"')
        yield (
            name,
            default,
            ", ".join(dict.fromkeys(_choices(parameter.annotation))),
            meanings.get(name, ""),
        )


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    parser.add_argument("--plugin", action="append", default=[], help="a file that registers parts")
    options = parser.parse_args(words)
    for file in options.plugin:
        load_plugin(file)
    return options


def _summary(cls: type) -> str:
    return (cls.__doc__ or "").strip().partition("\n")[0]


def _choices(annotation: object) -> list[str]:
    if isinstance(annotation, Choice):
        return [*small_parts(annotation.kind)]
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for member in get_args(annotation) for choice in _choices(member)]
