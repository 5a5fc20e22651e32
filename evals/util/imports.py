"""Finding the files that a user's Python file imports or names, without running it."""

import ast
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from evals.util import jsontext

_DATA_ENDINGS = (".json", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".txt", ".md", ".sql", ".j2")


def file_digest(path: Path) -> str:
    """Return a digest that is the same whichever line endings git checks the file out with."""
    return jsontext.digest(path.read_bytes().replace(b"\r\n", b"\n").hex())


def imported_files(roots: Iterable[Path]) -> list[Path]:
    """List these files and all that they import, even inside functions, unless it is installed."""
    found: dict[Path, None] = {}
    for root in map(Path.resolve, roots):
        waiting = [root]
        while waiting:
            file = waiting.pop()
            if file not in found:
                found[file] = None
                waiting += _imports_of(file, (root.parent, Path.cwd()))
    return list(found)


def named_data_files(file: Path) -> Iterator[Path]:
    """Yield the text files that code names and may read, beside it or in the working directory."""
    nodes = _nodes(file.read_bytes())
    written = [node.args[0] for node in nodes if isinstance(node, ast.Call) and _writes(node)]
    for node in nodes:
        if not isinstance(node, ast.Constant) or node in written:
            continue
        name = str(node.value)
        if name.endswith(_DATA_ENDINGS):
            yield from filter(os.path.isfile, [file.parent / name, Path.cwd() / name])


def folder_of_module(name: str, folders: Iterable[Path]) -> Path | None:
    """Return the folder that holds a top-level module, or None if the module is installed.

    These folders are searched before `sys.path`.
    """
    if name == "evals":
        is_ours = Path.cwd() / name == Path(sys.modules[name].__path__[0])
        return None if is_ours else Path.cwd()
    usual = _folder_on_sys_path(name)
    if name in sys.stdlib_module_names or (usual and is_installed(usual)):
        return None
    for folder in folders:
        if holds_module(folder, name):
            return folder
    return usual


def holds_module(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py"))


def is_installed(folder: Path) -> bool:
    is_stdlib = folder.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return is_stdlib or "site-packages" in folder.parts or "dist-packages" in folder.parts


def _imports_of(file: Path, folders: tuple[Path, ...]) -> Iterator[Path]:
    for name, level in _imported_names(file):
        parts = name.split(".")
        if level:
            stem: Path | None = file.parents[min(level, len(file.parents)) - 1]
        else:
            stem = folder_of_module(parts[0], folders)
        if stem is None:
            continue
        for part in parts:
            stem /= part
            for path in (stem / "__init__.py", stem.with_name(f"{part}.py")):
                if path.is_file():
                    yield path.resolve()


def _imported_names(file: Path) -> Iterator[tuple[str, int]]:
    """Yield each dotted name that a file imports, and the number of dots before it."""
    for node in _nodes(file.read_bytes()):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, 0
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield f"{node.module or ''}.{alias.name}".lstrip("."), node.level


@lru_cache(maxsize=1024)
def _nodes(source: bytes) -> list[ast.AST]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # running the file reports it
        return []
    wanted = ast.Import | ast.ImportFrom | ast.Constant | ast.Call
    return [node for node in ast.walk(tree) if isinstance(node, wanted)]


def _writes(call: ast.Call) -> bool:
    """Tell whether a call looks like `open("log.txt", "a")`."""
    return len(call.args) > 1 and getattr(call.args[1], "value", "") in ("a", "w", "ab", "wb")


def _folder_on_sys_path(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError, AttributeError):
        return None
    if spec is None:
        return None
    for location in spec.submodule_search_locations or ():
        return Path(location).resolve().parent
    return Path(spec.origin).resolve().parent if spec.has_location and spec.origin else None
