"""Keeping apart the modules of two folders that use the same names, such as `helpers`.

Python keeps one module for a name. So a folder whose names are taken is imported as a private
package, `_evals_folder_<digest>`. Users' modules that can reach such a folder run with their own
`__import__`, which reads `helpers` as `_evals_folder_<digest>.helpers`. No other code is affected.
"""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from evals.util import jsontext
from evals.util.imports import folder_of_module, holds_module

_has_taken_names: dict[Path, bool] = {}
"""For each folder that users' files import from, as it was when the folder was first used."""
_private_packages: dict[str, "_Scope"] = {}
_loaded_digests: dict[Path, str] = {}


def allow_imports(module: ModuleType, folder: Path) -> None:
    """Let a module import its neighbours and the project, without hiding installed packages."""
    project = Path.cwd()
    for place in (project, folder):
        if place not in _has_taken_names:
            _has_taken_names[place] = any(_is_taken(name, place) for name in _module_names(place))
            if _has_taken_names[place]:
                _add_private_package(place)
        if str(place) not in sys.path:
            sys.path.append(str(place))
    _allow_projects_evals_package(project / "evals")
    if _package_name(folder) in _private_packages or _package_name(project) in _private_packages:
        vars(module)["__builtins__"] = _Scope(folder).builtins


def forget_edited(digests: Mapping[Path, str]) -> None:
    """Have all of these files imported anew, if one of them has changed since it was loaded."""
    if any(_loaded_digests.get(file, digest) != digest for file, digest in digests.items()):
        files = set(map(str, digests))
        for name, module in list(sys.modules.items()):
            if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files:
                del sys.modules[name]
                parent, _, child = name.rpartition(".")
                getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
    _loaded_digests.update(digests)
    importlib.invalidate_caches()
    _private_prefix.cache_clear()


class _Scope:
    """The ways to import that one folder's modules get in place of the usual ones."""

    def __init__(self, folder: Path) -> None:
        self._folders = (folder, Path.cwd())
        self.builtins = _Builtins(vars(builtins), __import__=self._import)
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            vars(importlib),
            import_module=self._import_module,
            __getattr__=lambda name: getattr(importlib, name),  # submodules that load later
        )

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top_name = name.partition(".")[0]
        prefix = "" if level else _private_prefix(top_name, self._folders)
        module = __import__(prefix + name, globals, locals, fromlist, level)
        if prefix and not fromlist:  # `import a.b` binds `a`
            return sys.modules[prefix + top_name]
        return self._importlib if module is importlib else module

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        if not name.startswith("."):
            name = _private_prefix(name.partition(".")[0], self._folders) + name
        return importlib.import_module(name, package)


class _Builtins(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        """Find a builtin that was added after this copy was made, such as gettext's `_`."""
        return vars(builtins)[name]


class _ScopedLoader(SourceFileLoader):
    """Finds the modules of private packages, and runs each in its package's scope."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _private_packages:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _private_packages[self.name.partition(".")[0]].builtins
        super().exec_module(module)


@cache
def _private_prefix(name: str, folders: tuple[Path, Path]) -> str:
    """Return the private package of a top-level module with a dot, or "" if it is in none."""
    if name == "evals":
        package = _package_name(folders[-1])
        return f"{package}." if f"{package}.evals" in sys.modules else ""
    folder = folder_of_module(name, folders)
    if folder and folder in folders and _has_taken_names.get(folder):
        return f"{_package_name(folder)}."
    return ""


def _allow_projects_evals_package(folder: Path) -> None:
    """Make the modules of a project's own `evals` package importable beside our public names."""
    ours = sys.modules["evals"]
    if not folder.is_dir() or str(folder) in ours.__path__:
        return
    ours.__path__.append(str(folder))
    our_folder = Path(ours.__path__[0])
    if any(holds_module(our_folder, name) for name in _module_names(folder)):
        _add_private_package(folder.parent)
        theirs = _add_package(f"{_package_name(folder.parent)}.evals", folder)
        vars(theirs).update(__getattr__=ours.__getattr__, __all__=ours.__all__)


def _add_private_package(folder: Path) -> None:
    if _ScopedLoader not in sys.meta_path:
        sys.meta_path.insert(0, _ScopedLoader)
    _private_packages[_package_name(folder)] = _Scope(folder)
    _add_package(_package_name(folder), folder)


def _add_package(name: str, folder: Path) -> ModuleType:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    return sys.modules.setdefault(name, importlib.util.module_from_spec(spec))


def _package_name(folder: Path) -> str:
    return f"_evals_folder_{jsontext.digest(str(folder))}"


def _module_names(folder: Path) -> Iterator[str]:
    for path in folder.glob("*"):
        name = path.name.removesuffix(".py")
        if name.isidentifier() and not name.startswith("__") and holds_module(folder, name):
            yield name


def _is_taken(name: str, folder: Path) -> bool:
    return name != "evals" and folder_of_module(name, ()) not in (None, folder)
