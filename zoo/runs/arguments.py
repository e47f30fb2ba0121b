"""Prepares a command line for the parser.

It finds recipes, loads plug-ins, puts each class before its options, and checks names against the
registry, where the parser would import them or report a misspelling as a page of type errors.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from zoo.errors import UserError, unknown
from zoo.plugins import load_plugin
from zoo.registry import Part, Spec, find, import_path, is_spec, parameters, plain
from zoo.runs.recipes import parse_value, read_yaml, recipe_file
from zoo.tasks.pretrained import Pretrained

SLOTS = {"model": "task", "data": "data", "model.encoder": "encoder", "model.method": "method"}
_RIVALS = {"model.encoder": "model.method", "model.method": "model.encoder"}


class Option(NamedTuple):
    key: str
    value: str | None

    def __str__(self) -> str:
        return f"--{self.key}" if self.value is None else f"--{self.key}={self.value}"


def option(key: str, value: Any) -> Option:
    """The option that sets a Python value."""
    value = plain(value)
    return Option(key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def to_options(settings: dict[str, Any]) -> list[Option]:
    """Python values as options. A list of configs or plug-ins repeats its option."""
    return [
        option(key, each)
        for key, value in settings.items()
        for each in (value if key in ("config", "plugin") and isinstance(value, list) else [value])
    ]


def split(words: Sequence[str]) -> list[Option]:
    options: list[Option] = []
    for word in words:
        word = {"-c": "--config", "-h": "--help"}.get(word, word)
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            options.append(Option(key.replace(".init_args.", "."), value if equals else None))
        elif options and options[-1].value is None:
            options[-1] = Option(options[-1].key, word)
        else:
            raise UserError(
                f"{word!r} follows no option. Write --option VALUE, quoting any spaces."
            )
    return options


def values(options: Sequence[Option], key: str) -> list[str]:
    found = [option.value for option in options if option.key == key]
    if None in found:
        raise UserError(f"--{key} needs a value.")
    return [value for value in found if value is not None]


@dataclass
class Prepared:
    """The words for the parser, and what was learnt on the way."""

    words: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)
    classes: dict[str, type[Part]] = field(default_factory=dict)
    typed: set[str] = field(default_factory=set)
    overrides: dict[str, Any] = field(default_factory=dict)
    pretrained: str | None = None
    published: dict[str, Any] | None = None

    def add_config(self, config: dict[str, Any], origin: object = None) -> None:
        try:
            for key, value in config.items():
                self._note(key, value)
        except UserError as error:
            raise UserError(f"{origin}: {error}" if origin else error) from None
        config = {key: _keeping(key, value) for key, value in config.items()}
        self.words.append(f"--config={json.dumps(config, default=str)}")

    def add_option(self, key: str, value: str | None) -> None:
        if key in SLOTS and value is not None:
            choice = _choice(key, value)
            self._note(key, choice)
            self.typed |= set(_argument_keys(key, choice))
            value = json.dumps(_keeping(key, choice))
            if key in _RIVALS and choice is not None and _RIVALS[key] not in self.typed:
                self.words.append(f"--{_RIVALS[key]}=null")
        elif key.startswith(("model.", "data.")) and not key.endswith(".help"):
            slot = max((slot for slot in SLOTS if key.startswith(f"{slot}.")), key=len)
            if slot == "model.encoder" and slot not in self.classes and "model" in self.classes:
                self.add_option(slot, json.dumps(self._default_encoder()))
                self.typed = {name for name in self.typed if not name.startswith(slot)}
            name = key.removeprefix(f"{slot}.")
            self._check_argument(slot, name.split(".")[0].rstrip("+"))
            if name.isidentifier() and value is not None:
                self.typed.add(key)
                self._set_argument(slot, name, value)
                return
        self.typed.add(key)
        self.words.append(str(Option(key, value)))

    def _default_encoder(self) -> Spec:
        if self.pretrained:
            return Pretrained(Path(self.pretrained)).spec
        default: Spec | None = self.classes["model"].default_encoder  # type: ignore[attr-defined]
        if default is None:
            raise UserError(
                f"{self.classes['model'].__name__} chooses its encoder by the data. "
                "To set an encoder's options, name it too: --model.encoder NAME."
            )
        return default

    def _set_argument(self, slot: str, name: str, text: str) -> None:
        """Through a config: as a nested option, `null` or `007` would be read twice."""
        is_text = _takes_text(parameters(self.classes[slot])[name].annotation)
        literal = is_text and text != "null" and not text.startswith(("[", "{"))
        node = self.overrides
        for part in slot.split("."):
            node = node.setdefault(part, {}).setdefault("init_args", {})
        node[name] = text if literal else parse_value(text, f"--{slot}.{name}")
        self._note(f"{slot}.{name}", node[name])

    def _note(self, key: str, value: Any) -> None:
        if key == "model.pretrained":
            self.pretrained = value
        if key not in SLOTS:
            return
        if value is None:
            self.classes.pop(key, None)
            return
        if not isinstance(value, str | dict):
            raise UserError(f"{key} must be a name, or a class_path with init_args.")
        if isinstance(value, str) or is_spec(value):
            name = value if isinstance(value, str) else value["class_path"]
            self.classes[key] = find(str(name), SLOTS[key])
        for name, argument in _arguments(value).items():
            self._check_argument(key, name)
            self._note(f"{key}.{name}", argument)

    def _check_argument(self, slot: str, name: str) -> None:
        if slot not in self.classes:
            raise UserError(f"{slot}.{name} is set, but nothing says which. Add --{slot} NAME.")
        if name not in (known := parameters(self.classes[slot])):
            owner = self.classes[slot].__name__
            raise unknown(f"{owner} option", name, known, f"See `zoo describe {owner}`.")


def prepare(options: Sequence[Option], base: Sequence[dict[str, Any]] = ()) -> Prepared:
    """Later settings win: `base`, then the configs in their order, then the other options."""
    prepared = Prepared()
    configs = [(path, read_yaml(path)) for path in map(recipe_file, values(options, "config"))]
    plugins = [Path(file) for file in values(options, "plugin")]
    for path, config in configs:
        prepared.published = config.pop("published", prepared.published)
        listed = config.pop("plugin", None) or []
        plugins += [
            path.parent / file for file in ([listed] if isinstance(listed, str) else listed)
        ]
    for plugin in plugins:
        load_plugin(plugin)
    prepared.plugins = list(dict.fromkeys(str(file.expanduser().resolve()) for file in plugins))
    for config in base:
        prepared.add_config(config)
    for path, config in configs:
        prepared.add_config(config, path)
    prepared.words.append(str(option("plugin", prepared.plugins)))
    rest = [each for each in options if each.key not in ("config", "plugin", "print_config")]
    for key, value in sorted(rest, key=_rank):
        prepared.add_option(key, value)
    prepared.add_config(prepared.overrides)
    # The parser would print at the first config after it.
    prepared.words += [str(each) for each in options if each.key == "print_config"]
    return prepared


def _keeping(key: str, choice: Any) -> Any:
    """Marked for the parser, so that another class takes over the values of the one before."""
    if key not in SLOTS or not isinstance(choice, str | dict):
        return choice
    choice = {"class_path": choice} if isinstance(choice, str) else choice
    inner = {name: _keeping(f"{key}.{name}", value) for name, value in _arguments(choice).items()}
    if is_spec(choice):
        # In full: the parser would also find classes of that name which are not registered.
        path = import_path(find(str(choice["class_path"]), SLOTS[key]))
        return (
            choice
            | {"class_path": path, "prior_init_args": "keep"}
            | ({"init_args": inner} if inner else {})
        )
    return {"init_args": inner} if "init_args" in choice else inner


def _takes_text(hint: object) -> bool:
    if get_origin(hint) in (Union, UnionType, Literal, Annotated):
        return any(map(_takes_text, get_args(hint)))
    return hint in (str, Path) or type(hint) is str


def _rank(option: Option) -> int:
    first = [*SLOTS, "model.pretrained"]
    return first.index(option.key) if option.key in first else len(first)


def _choice(key: str, text: str) -> Any:
    """A class's name, None, or a spec given as JSON or as a YAML file."""
    if text.endswith((".yaml", ".yml")):
        return read_yaml(recipe_file(text))
    try:
        return json.loads(text) if text.startswith("{") or text == "null" else text
    except json.JSONDecodeError as error:
        raise UserError(f"--{key} is neither a name nor JSON: {error}.") from None


def _arguments(choice: Any) -> dict[str, Any]:
    if not isinstance(choice, dict):
        return {}
    if is_spec(choice) or "init_args" in choice:
        for key in choice.keys() - {"class_path", "init_args"}:
            raise UserError(f"{key} stands beside class_path. Put it under init_args.")
        return choice.get("init_args") or {}
    return choice


def _argument_keys(slot: str, choice: Any) -> Iterator[str]:
    for name, value in _arguments(choice).items():
        yield f"{slot}.{name}"
        if f"{slot}.{name}" in SLOTS:
            yield from _argument_keys(f"{slot}.{name}", value)
