"""Names, plug-ins, and specs: a part's name with its plain arguments."""

import functools
import importlib
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar, get_args, get_type_hints

from pydantic import AfterValidator, ConfigDict, TypeAdapter, ValidationError

from zoo.errors import UserError, explaining_pyg, unknown
from zoo.options import SearchSpace

Spec = dict[str, Any]
"""`{"class_path": name, "init_args": {...}}`, in builtins only, as a recipe spells it."""

_PARTS: dict[str, type["Part"]] = {}
_SMALL_PARTS: dict[tuple[str, str], type["SmallPart"]] = {}


class Part:
    """Base of encoders, methods, tasks and data modules: checks and records its arguments.

    Attributes:
        search_space: What `zoo tune` varies. A subclass's adds to its parents', and None leaves
            out one of theirs.
        added_options: Those that came after 0.1.0. While unset they are in no hash, so that earlier
            runs are still found.
        moved_options: A hash follows the options' order, so each names the one that it stood after.
    """

    kind: ClassVar[str]
    search_space: ClassVar[SearchSpace] = {}
    added_options: ClassVar[tuple[str, ...]] = ()
    moved_options: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._own_space = vars(cls).get("search_space", {})  # type: ignore[attr-defined]
        space = inherited(cls, "_own_space")
        cls.search_space = {name: it for name, it in space.items() if it is not None}
        if "__init__" in vars(cls):
            cls.__init__ = _recording(cls.__init__)  # type: ignore[method-assign]

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, defaults included."""
        recorded: dict[str, Any] = vars(self).setdefault("_arguments", {})
        return recorded

    @property
    def spec(self) -> Spec:
        return {"class_path": type(self).__name__, "init_args": plain(self.arguments)}

    def hashed_arguments(self) -> dict[str, Any]:
        given = plain(self.arguments)
        added = {name for cls in type(self).__mro__ for name in vars(cls).get("added_options", ())}
        names = [name for name in given if given[name] is not None or name not in added]
        for moved, after in self.moved_options.items():
            if moved in names and after in names:
                names.remove(moved)
                names.insert(names.index(after) + 1, moved)
        return {name: given[name] for name in names}


class SmallPart:
    """Base of scorers, read-outs, metrics, losses and samplers, which an option chooses by name.

    Attributes:
        name: By default the class's, as `mean_max` for `MeanMax`.
    """

    kind: ClassVar[str]
    name: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()


@dataclass(frozen=True)
class Choice:
    """Marks an option that names a small part of this kind, as `Annotated[str, Choice(kind)]`."""

    kind: str

    def __get_pydantic_core_schema__(self, hint: Any, handler: Any) -> Any:
        def spelt(text: str) -> str:
            name, at, cut = text.partition("@")
            return f"{small_part(self.kind, name).name}{at}{cut}"

        return AfterValidator(spelt).__get_pydantic_core_schema__(hint, handler)


def inherited(cls: type, name: str) -> dict[str, Any]:
    """The dicts of that name in a class and its parents, as one. The nearest has the last word."""
    owners = reversed(cls.__mro__)
    return {key: it for owner in owners for key, it in vars(owner).get(name, {}).items()}


def register[C](cls: C, name: str | None = None, **arguments: Any) -> C:
    """Make a part available by name.

    Args:
        cls: A part's class, or as an encoder any `nn.Module` with `forward(x, edge_index)`, or
            its class.
        name: For such a module, another name than its class's.
        **arguments: For such a class, its constructor's, after the count of features.
    """
    if not cls.__module__.startswith("zoo."):
        _load_built_in()
    part: Any = cls
    if not (isinstance(cls, type) and issubclass(cls, Part | SmallPart)):
        part = importlib.import_module("zoo.models.plain").encoder_class(cls, name, arguments)
    elif name or arguments:
        raise UserError(f"{cls.__name__} is registered as it is. To change it, extend it.")
    is_small = issubclass(part, SmallPart)
    known: Any = _SMALL_PARTS if is_small else _PARTS
    name = part.name if is_small else part.__name__
    key = (part.kind, _bare(part.name)) if is_small else name
    # The same module may define it again, as a notebook does when a cell is rerun.
    if (taken := known.get(key, part)).__module__ != part.__module__:
        remedy = "Rename yours." if part is cls else 'Register yours with name="Mine".'
        raise UserError(f"The name {name} is taken by {taken.__module__}. {remedy}")
    known[key] = part
    return cls


def small_parts(kind: str) -> dict[str, Any]:
    _load_built_in()
    _load_entry_points()
    return {cls.name: cls for (own, _), cls in _SMALL_PARTS.items() if own == kind}


def small_part(kind: str, name: str) -> Any:
    """The class of that name, in any case."""
    if (key := (kind, _bare(name))) not in _SMALL_PARTS:
        known = small_parts(kind)
        if key not in _SMALL_PARTS:
            raise unknown(kind, name, known, "For your own, add --plugin FILE.")
    return _SMALL_PARTS[key]


def choice_of(hint: object) -> str | None:
    """The kind of small part that an option of this type names, if any."""
    if isinstance(hint, Choice):
        return hint.kind
    return next(filter(None, map(choice_of, get_args(hint))), None)


def chosen_parts(part: Part) -> list[Any]:
    """The small parts that its arguments name."""
    found = []
    for name, parameter in parameters(type(part)).items():
        if (kind := choice_of(parameter.annotation)) and (value := part.arguments.get(name)):
            names = value if isinstance(value, list) else [value]
            found += [small_part(kind, each.partition("@")[0]) for each in names]
    return found


def _bare(name: str) -> str:
    return name.lower().replace("_", "")


def parts(*kinds: str) -> dict[str, type[Part]]:
    """The registered classes by name: all, or those of the given kinds."""
    _load_built_in()
    _load_entry_points()
    return {name: cls for name, cls in sorted(_PARTS.items()) if not kinds or cls.kind in kinds}


def find(name: str, kind: str | None = None) -> type[Part]:
    """The class of that name, or of that full path. Nothing is imported to find it."""
    known = parts(kind) if kind else parts()
    cls = parts().get(name.rpartition(".")[2])
    if cls is None or name not in (cls.__name__, f"zoo.{cls.__name__}", import_path(cls)):
        raise unknown(
            kind or "part", name, known, "For your own, add --plugin FILE or call zoo.register."
        )
    if cls.__name__ not in known:
        raise UserError(f"{name} is of the kind '{cls.kind}', but '{kind}' is needed here.")
    return cls


def import_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def create(spec: Spec, kind: str | None = None) -> Any:
    arguments = {
        name: create(value) if is_spec(value) else value
        for name, value in spec.get("init_args", {}).items()
    }
    return find(spec["class_path"], kind)(**arguments)


def is_spec(value: object) -> bool:
    return isinstance(value, dict) and "class_path" in value


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    """A class's arguments, with those of the parents to which it passes `**kwargs`."""
    found: dict[str, inspect.Parameter] = {}
    for owner in cls.__mro__:
        if issubclass(owner, Part) and "__init__" in vars(owner):
            own = list(inspect.signature(owner.__init__).parameters.values())[1:]
            found |= {p.name: p for p in own if p.name not in found and not _is_variadic(p)}
            if not any(p.kind is p.VAR_KEYWORD for p in own):
                break
    return found


def plain(value: Any) -> Any:
    """The value in builtins, as YAML and `weights_only` need. Data held in memory is only named."""
    if isinstance(value, Part):
        return value.spec
    if isinstance(value, Path):
        return str(value.expanduser().absolute())
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return "<list>" if items and all(item == "<Data>" for item in items) else items
    for builtin in (bool, int, float, str):
        if isinstance(value, builtin):
            return builtin(value)
    return None if value is None else f"<{type(value).__name__}>"


def is_named_only(value: Any) -> bool:
    """Whether `plain` has left only the name of an object in it."""
    if isinstance(value, list):
        return any(map(is_named_only, value))
    return isinstance(value, str) and value.startswith("<") and value.endswith(">")


def _load_built_in() -> None:
    importlib.import_module("zoo.tasks")


@functools.cache
def _load_entry_points() -> None:
    for entry in entry_points(group="zoo.plugins"):
        entry.load()


def _is_variadic(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)


def _recording(init: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(init)

    @functools.wraps(init)
    def record(self: Part, *args: Any, **kwargs: Any) -> None:
        owner, accepted = type(self).__name__, parameters(type(self))
        outermost = "_arguments" not in vars(self)
        for name in kwargs.keys() - accepted.keys() if outermost else ():
            raise unknown(f"{owner} option", name, accepted)
        try:
            call = signature.bind(self, *args, **kwargs)
        except TypeError as error:
            raise UserError(f"{owner}: {error}.") from None
        given = set(call.arguments)
        call.apply_defaults()
        for name, value in list(call.arguments.items())[1:]:
            if _is_variadic(signature.parameters[name]):
                continue
            if name in given:
                value = call.arguments[name] = _checked(init, owner, name, value)
            # What a subclass fixes for its parent is not the user's to pass again.
            if outermost or (name in accepted and (name in passed_on(self) or name not in given)):
                self.arguments.setdefault(name, value)
        if outermost:
            vars(self).update(_arguments=self.arguments, _passed_on=set(kwargs))
        with explaining_pyg():
            init(*call.args, **call.kwargs)

    def passed_on(self: Part) -> set[str]:
        names: set[str] = vars(self)["_passed_on"]
        return names

    return record


@functools.cache
def _validator(init: Callable[..., None], name: str) -> TypeAdapter[Any]:
    hint = get_type_hints(init, include_extras=True).get(name, Any)
    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    # Wrapped, because pydantic takes no config for a bare dataclass or TypedDict.
    return TypeAdapter(tuple[hint], config=config)  # type: ignore[valid-type]


def _checked(init: Callable[..., None], owner: str, name: str, value: Any) -> Any:
    try:
        return _validator(init, name).validate_python((value,))[0]
    except ValidationError as error:
        reasons = dict.fromkeys(detail["msg"] for detail in error.errors())
        raise UserError(f"{owner}: {name} cannot be {value!r}. {'; '.join(reasons)}.") from None
