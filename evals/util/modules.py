"""Loading users' Python by its path."""

import importlib.machinery
import importlib.util
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from evals.util import jsontext
from evals.util.errors import InputError, describe, suggest
from evals.util.files import beside, read_bytes
from evals.util.import_scopes import allow_imports, forget_edited
from evals.util.imports import file_digest, imported_files

_PREFIX = "_evals_user_"


def split_reference(reference: str) -> tuple[str, str | None]:
    """Split `file.py:function` in two. A Windows drive's colon is not the separator."""
    path, separator, name = reference.rpartition(".py:")
    if separator:
        return f"{path}.py", name.strip()
    if not reference.endswith(".py"):
        raise InputError(f'"{reference}" is not of the form file.py:function.')
    return reference, None


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and (value.endswith(".py") or ".py:" in value)


def relocated(reference: Any, folder: Path) -> Any:
    """Make a `file.py:function` that is relative to `folder` relative to the working directory."""
    if not is_reference(reference):
        return reference
    path, name = split_reference(reference)
    path = str(beside(folder, path))
    return path if name is None else f"{path}:{name}"


def load_function(reference: str) -> Callable[..., Any]:
    path, name = split_reference(reference)
    module = load_module(Path(path))
    function: Any = module
    for key in (name or "").split("."):
        function = getattr(function, key, None)
    if callable(function):
        return function  # type: ignore[no-any-return]
    own = []
    for key, value in vars(module).items():
        is_public = callable(value) and key[0] != "_"
        if is_public and getattr(value, "__module__", "") == module.__name__:
            own.append(key)
    problem = f'{path} has no function "{name}"' if name else f"name a function: {path}:function"
    raise InputError(f"{problem}. {suggest(name or '', own)}")


def variable_holding(value: object) -> str | None:
    """Return the name of a loaded file's variable that holds this value, such as a partial."""
    names = []
    for module_name, module in reversed(list(sys.modules.items())):
        if module_name.startswith(_PREFIX):
            names += [name for name, held in vars(module).items() if held is value]
    return min(names, key=lambda name: name.startswith("_"), default=None)


def load_module(path: Path) -> ModuleType:
    """Run a file once for each version of it and its imports, so that a notebook sees edits."""
    source, location = read_bytes(path), path.resolve()
    versions = {file: file_digest(file) for file in imported_files([location])}
    name = f"{_PREFIX}{jsontext.digest([str(location), *versions.values()])}"
    if name in sys.modules:
        return sys.modules[name]
    forget_edited(versions)
    spec = importlib.machinery.ModuleSpec(name, None, origin=str(location))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(location)
    allow_imports(module, location.parent)
    try:
        exec(compile(source, location, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        place = _file_and_line(path, error)
        raise InputError(f"cannot import {place}: {_reason(error)}") from error
    return module


def _file_and_line(path: Path, error: BaseException) -> str:
    here = str(path.resolve())
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == here]
    if isinstance(error, SyntaxError) and error.filename == here:
        lines.append(error.lineno)
    return f"{path}, line {lines[-1]}" if lines else str(path)


def _reason(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{error}. Install it in the environment that runs evals."
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}."
    return f"{describe(error)}."
