"""Importing a package of a thousand modules without those that nobody asks for."""

import ast
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


@contextlib.contextmanager
def lazy_packages(root: str) -> Iterator[None]:
    """Meanwhile, a package under `root` that only gathers names imports each when it is used."""
    sys.meta_path.insert(0, finder := _Finder(root))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, root: str) -> None:
        self._prefix = f"{root}."

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if f"{name}.".startswith(self._prefix) else None
        if spec and isinstance(loader := spec.loader, SourceFileLoader) and loader.is_package(name):
            spec.loader = _Loader(name, loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if (homes := _homes_of_names(self.get_data(self.path))) is None:
            return super().exec_module(module)

        def find(name: str) -> Any:
            if name in homes:
                home, original = homes[name]
                return getattr(importlib.import_module(f"{self.name}.{home}"), original)
            if name.isidentifier() and importlib.util.find_spec(f"{self.name}.{name}"):
                return importlib.import_module(f"{self.name}.{name}")
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module).update(__getattr__=find, __all__=list(homes), __dir__=lambda: list(homes))
        return None


def _homes_of_names(source: bytes) -> dict[str, tuple[str, str]] | None:
    """For each name, its module and its name there. None if the file does anything else."""
    homes = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.ImportFrom(module=str(home), level=1, names=names) if names[0].name != "*":
                homes.update({one.asname or one.name: (home, one.name) for one in names})
            case ast.ImportFrom(module="__future__") | ast.Expr(value=ast.Constant()):
                pass
            case _:
                return None
    return homes
