"""Loads plug-in files, and finds the modules of the user's on which a part's results depend."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import packages_distributions
from pathlib import Path

from zoo.errors import UserError, explaining_pyg


def load_plugin(file: str | Path) -> None:
    """Run a Python file that registers parts, once, under a module name that is stable.

    Like a script, it can import what lies beside it.
    """
    path = Path(file).expanduser().resolve()
    name = f"zoo_plugin_{path.stem.replace('.', '_').replace('-', '_')}"
    if name in sys.modules:
        if (other := sys.modules[name].__file__) != str(path):
            raise UserError(f"The plug-ins {other} and {path} need different file names.")
        return
    found = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or found is None or found.loader is None:
        raise UserError(f"--plugin {file}: there is no such Python file.")
    if path.stem in sys.modules and _source(path.stem) == path:
        # Another plug-in has imported it.
        sys.modules[name] = sys.modules[path.stem]
        return
    _refuse_hidden_siblings(path)
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    sys.path.insert(0, folder := str(path.parent))
    importlib.invalidate_caches()
    try:
        with explaining_pyg():
            found.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        # Last from now on: its functions can still import, and it hides no library of ours.
        sys.path.remove(folder)
        sys.path += [folder] * (folder not in sys.path)
    if _source(path.stem) == path:
        sys.modules.setdefault(path.stem, module)


def own_code(plugins: Iterable[Path], classes: Iterable[type]) -> list[Path]:
    """The files that define these classes, and all that they and the plug-ins import.

    It leaves out the plug-in files themselves, zoo, and libraries that came in another package.
    """
    plugins = list(plugins)
    found = dict.fromkeys(plugins, "")
    for top in {cls.__module__.partition(".")[0] for cls in classes} - {"zoo", "__main__"}:
        found = dict.fromkeys(_files(top), top) | found
    waiting = list(found)
    while waiting:
        importer = waiting.pop()
        for top in _imports(importer) - {"zoo", *sys.stdlib_module_names}:
            if not _is_library(top, found[importer]):
                new = [file for file in _files(top) if file not in found]
                found |= dict.fromkeys(new, top)
                waiting += new
    return sorted(found.keys() - plugins)


def _refuse_hidden_siblings(plugin: Path) -> None:
    for name in _imports(plugin) & sys.modules.keys() - {"zoo", plugin.stem}:
        for own in (plugin.with_name(f"{name}.py"), plugin.parent / name / "__init__.py"):
            if own.is_file() and _source(name) != own.resolve():
                raise UserError(
                    f"{plugin} imports {name}, but another module of that name is loaded "
                    f"already. Rename {own}."
                )


def _imports(file: Path) -> set[str]:
    """The top-level names that it imports, in functions too."""
    names = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _places(top: str) -> list[Path]:
    """A module's file, or a package's folders. Nothing is imported to find them."""
    with suppress(ImportError, ValueError):
        if "." not in top and (found := importlib.util.find_spec(top)):
            places = found.submodule_search_locations or [str(found.origin)] * found.has_location
            return [Path(place).resolve() for place in places]
    return []


def _source(top: str) -> Path | None:
    return next((p / "__init__.py" if p.is_dir() else p for p in _places(top)), None)


def _files(top: str) -> list[Path]:
    return [file for p in _places(top) for file in (p.rglob("*.py") if p.is_dir() else [p])]


def _is_library(top: str, importer: str) -> bool:
    if not any({"site-packages", "dist-packages"} & {*place.parts} for place in _places(top)):
        return False
    return not importer or _distributions().get(top) != _distributions().get(importer)


_distributions = functools.cache(packages_distributions)
