"""Finds and reads recipes and suites, by name or by path."""

from pathlib import Path
from typing import Any

import yaml
from jsonargparse import get_loader

from zoo.errors import UserError, unknown

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout keeps them beside it.
CONFIGS = next(p for p in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if p.is_dir())
SUITES = CONFIGS / "suites"


def recipe_names() -> list[str]:
    return [name for name in _names(CONFIGS) if not name.startswith("suites/")]


def suite_names() -> list[str]:
    return _names(SUITES)


def recipe_file(name: str | Path) -> Path:
    return _locate(str(name), CONFIGS, "recipe or file")


def suite_file(name: str | Path) -> Path:
    return _locate(str(name), SUITES, "suite or file")


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(path.read_text(encoding="utf-8-sig", errors="surrogateescape"), path)


def parse_yaml(text: str, origin: object) -> dict[str, Any]:
    if not isinstance(content := parse_value(text, origin), dict):
        raise UserError(f"{origin} must hold `key: value` lines.")
    return content


def parse_value(text: str, origin: object) -> Any:
    """Reads as the parser does, so that `1e-3` is a number."""
    try:
        return get_loader("yaml")(text)
    except (yaml.YAMLError, UnicodeError) as error:
        raise UserError(f"{origin} is not YAML in UTF-8: {error}") from None


def to_yaml(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def _names(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix()[: -len(".yaml")] for p in folder.rglob("*.yaml"))


def _locate(name: str, folder: Path, what: str) -> Path:
    for path in (Path(name).expanduser(), folder / f"{name.removesuffix('.yaml')}.yaml"):
        if path.is_file():
            return path
    raise unknown(what, name, _names(folder), "`zoo list configs` shows them all.")
