"""An agent's code: the settings that say where it is, and a digest of each of its files."""

import contextlib
import glob
import inspect
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from evals.config.agent import FUNCTION_KEYS
from evals.config.stored import storable
from evals.core.agent import Agent
from evals.secrets import HIDDEN
from evals.util import jsontext
from evals.util.imports import file_digest, imported_files, named_data_files
from evals.util.jsontext import JsonObject
from evals.util.modules import is_reference, split_reference

_CODE_ENDINGS = (".py", "()", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")
_INSTALLED = ("node_modules", "vendor", "venv", "site-packages")


def code_settings(agent: Agent, folder: Path) -> JsonObject:
    """Return the keys that say where an agent's code is, with paths that hold on any machine."""

    def relative(path: str) -> str:
        return Path(os.path.relpath(folder / path, folder)).as_posix()

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(item) for item in value]
        if not is_reference(value):
            return value
        path, name = split_reference(value)
        return relative(path) + (f":{name}" if name else "")

    settings = {key: moved(getattr(agent, key)) for key in FUNCTION_KEYS}
    settings["mcp"] = [  # a command's arguments may hold a key
        server.model_dump(exclude_unset=True)
        | {"folder": relative(server.folder), "command": server.command and HIDDEN}
        for server in agent.mcp
    ]
    settings["files"] = [relative(pattern) for pattern in agent.files or ()]
    settings["folder"] = agent.folder and relative(agent.folder)
    if agent.embeddings:
        settings["embeddings"] = agent.embeddings.model_dump(exclude_none=True)
    if agent.search and agent.search.folder:
        settings["search"] = agent.search.model_dump() | {"folder": relative(agent.search.folder)}
    if agent.params.keys() - agent.request_params.keys():
        settings["params"] = agent.params
    return {key: storable(value) for key, value in settings.items() if value}


def code_digests(agent: Agent) -> dict[str, str]:
    """Digest the agent's files, all that they import, and the data files that those name."""
    digests: dict[str, str] = {}
    roots = [*map(Path, named_files(agent)), *_program_files(agent)]
    for source in _functions(agent):
        if callable(source):
            with contextlib.suppress(OSError, TypeError):
                file = inspect.getfile(source)
                if os.path.isfile(file):
                    roots.append(Path(file))
                else:  # in a notebook
                    digests[f"{source.__name__}()"] = jsontext.digest(inspect.getsource(source))
    code = imported_files(roots)
    for path in chain(code, *map(named_data_files, code), _files_in_commands(agent)):
        digests[_name(path)] = file_digest(path)
    for pattern in agent.files or ():
        found = {_name(path): file_digest(path) for path in files_matching(pattern)}
        digests |= found
        digests.setdefault(_name(Path(pattern)), jsontext.digest(sorted(found)))
    if agent.search and agent.search.folder:
        folder = Path(agent.search.folder)
        documents = sorted(path for path in folder.rglob("*") if path.is_file())
        digests[f"{_name(folder)}/"] = jsontext.digest(list(map(file_digest, documents)))
    return dict(sorted(digests.items()))


def files_matching(pattern: str) -> list[Path]:
    """Find the files that an entry of `files` stands for. A folder stands for all within it."""
    if os.path.isdir(pattern):
        pattern = os.path.join(glob.escape(pattern), "**")
    names = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
    paths = [Path(name) for name in sorted(names) if os.path.isfile(name)]
    return [path for path in paths if "__pycache__" not in path.parts]


def is_declared(name: str, agent: Agent) -> bool:
    """Tell whether a name among the digests comes from the key `files`."""
    for pattern in agent.files or ():
        if name in map(_name, [Path(pattern), *files_matching(pattern)]):
            return True
    return False


def named_files(agent: Agent) -> list[str]:
    return [split_reference(source)[0] for source in _functions(agent) if is_reference(source)]


def is_code(name: str) -> bool:
    """Tell code from data, which a run's own tools may be changing."""
    return name.endswith(_CODE_ENDINGS)


def _functions(agent: Agent) -> Iterator[Any]:
    for key in FUNCTION_KEYS:
        value = getattr(agent, key)
        yield from value if isinstance(value, list) else [value]


def _program_files(agent: Agent) -> Iterator[Path]:
    """Find the scripts that commands name. Where we cannot follow imports, their neighbours too."""
    programs = [(server.command, server.folder) for server in agent.mcp]
    for command, folder in [*programs, (agent.command, agent.folder or ".")]:
        for word in command or ():
            module = word.replace(".", "/")
            for name in (word, f"{module}.py", f"{module}/__main__.py"):
                path = Path(folder, name)
                if not (is_code(name) and os.path.isfile(path)):
                    continue
                yield from [path] if path.suffix == ".py" else _scripts_near(path)


def _files_in_commands(agent: Agent) -> Iterator[Path]:
    """Find the project's files that a command or its variables name, as in `-c team.yaml`."""
    programs = [(server.command or [], server.folder) for server in agent.mcp]
    programs.append(([*(agent.command or ()), *(agent.env or {}).values()], agent.folder or "."))
    answer_file = Path(os.path.abspath(Path(agent.folder or ".", agent.answer_file or "")))
    for words, folder in programs:
        for word in words:
            path = Path(os.path.abspath(Path(folder, word.rpartition("=")[2])))
            if os.path.isfile(path) and path != answer_file and _belongs_to_project(path):
                yield path


def _belongs_to_project(path: Path) -> bool:
    is_in_environment = (path.parent.parent / "pyvenv.cfg").exists()
    is_installed = is_in_environment or not set(_INSTALLED).isdisjoint(path.parts)
    is_private = path.name.startswith(".env")
    return path.is_relative_to(Path.cwd()) and not is_installed and not is_private


def _scripts_near(script: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(script.parent):
        folders[:] = [name for name in folders if name[0] != "." and name not in _INSTALLED]
        yield from (Path(parent, n) for n in names if is_code(n) and not n.endswith(".py"))


def _name(path: Path) -> str:
    return Path(os.path.relpath(path)).as_posix()
