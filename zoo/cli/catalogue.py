"""`zoo list` and `zoo describe`."""

import argparse
import inspect
import json
import textwrap
from typing import Literal, get_args, get_origin

import docstring_parser

from zoo.cli.printing import columns
from zoo.registry import Part, find, load_plugin, parameters, parts, plain
from zoo.runs.recipes import recipe_names, suite_names

_GROUPS = {"models": ("encoder", "method"), "tasks": ("task",), "data": ("data",)}
_PREFIXES = {"encoder": "model.encoder", "method": "model.method", "task": "model", "data": "data"}


def list_command(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="zoo list")
    parser.add_argument("what", nargs="?", choices=[*_GROUPS, "configs"])
    what = _parse(parser, words).what
    for group, kinds in _GROUPS.items():
        if what in (group, None):
            rows = [[name, _summary(cls)] for name, cls in parts(*kinds).items()]
            print(f"{group}\n{columns(rows, '  ')}")
    if what in ("configs", None):
        print("configs", *recipe_names(), sep="\n  ")
        print("suites", *suite_names(), sep="\n  ")


def describe_command(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="zoo describe")
    parser.add_argument("name", help="a model, task or data module, as `zoo list` names it")
    cls = find(_parse(parser, words).name)
    own, prefix = docstring_parser.parse(cls.__doc__ or ""), _PREFIXES[cls.kind]
    print(f"--{prefix} {cls.__name__}\n\n{(own.description or '').strip()}\n")
    meanings = {
        argument.arg_name: " ".join((argument.description or "").split())
        for owner in reversed(cls.__mro__)
        if issubclass(owner, Part)
        for argument in docstring_parser.parse(owner.__doc__ or "").params
    }
    for name, parameter in parameters(cls).items():
        required = parameter.default is inspect.Parameter.empty
        default = "(required)" if required else json.dumps(plain(parameter.default)).strip('"')
        choices = ", ".join(_choices(parameter.annotation))
        print(f"  --{prefix}.{name} {default}" + (f"  [{choices}]" if choices else ""))
        if meanings.get(name):
            print(textwrap.indent(textwrap.fill(meanings[name], 90), " " * 6))


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    parser.add_argument("--plugin", action="append", default=[], help="a file that registers parts")
    options = parser.parse_args(words)
    for file in options.plugin:
        load_plugin(file)
    return options


def _summary(cls: type) -> str:
    return (cls.__doc__ or "").strip().partition("\n")[0]


def _choices(annotation: object) -> list[str]:
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for member in get_args(annotation) for choice in _choices(member)]
