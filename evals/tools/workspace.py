"""A trial's files. They live in its state, so they are traced, resumed and forked with it.

A command gets them in a fresh folder, and the regular files that it leaves are read back. Links
are never followed or kept, so no path can lead out.
"""

import base64
import os
import posixpath
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evals.tools.sandbox import CommandResult, Sandbox
from evals.tools.tool import ToolError
from evals.util.processes import temporary_folder

FILES = "files"
"""The key of the state: paths, each with text or with {"base64": ...}."""

MAX_BYTES = 8 * 2**20
MAX_FILES = 2000
MAX_DEPTH = 64

Files = dict[str, Any]

_TOO_DEEP = f"The workspace's folders may be {MAX_DEPTH} deep."


def workspace_path(path: str) -> str:
    """Normalise a model's path. Raise ToolError if it leads out of the workspace."""
    name = posixpath.normpath(path.removeprefix("/workspace/"))
    if name.startswith("/") or name.partition("/")[0] in ("..", ".") or "\0" in name:
        raise ToolError(f'"{path}" is not a file in the workspace. Use a relative path.')
    if name.count("/") > MAX_DEPTH:
        raise ToolError(_TOO_DEEP)
    return name


async def run_in_workspace(
    sandbox: Sandbox, command: list[str], files: Mapping[str, Any]
) -> tuple[CommandResult, Files]:
    with temporary_folder() as folder:
        _write_files(folder, files)
        return await sandbox.run(command, folder), _read_files(folder)


def _write_files(folder: Path, files: Mapping[str, Any]) -> None:
    for name, content in files.items():
        path = folder / workspace_path(name)
        data = content.encode() if isinstance(content, str) else base64.b64decode(content["base64"])
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            raise ToolError(f'The file "{name}" cannot be made: {error.strerror}.') from error
        if data.startswith(b"#!"):
            path.chmod(0o755)


def _read_files(folder: Path) -> Files:
    files: Files = {}
    size = 0
    for parent, _, names in os.walk(folder):
        if len(Path(parent).relative_to(folder).parts) > MAX_DEPTH:
            raise ToolError(
                f"{_TOO_DEEP} The command left deeper ones, so its changes were dropped."
            )
        for name in sorted(names):
            path = Path(parent, name)
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
                continue
            size += status.st_size
            if size > MAX_BYTES or len(files) == MAX_FILES:
                raise ToolError(
                    f"The workspace may hold {MAX_FILES:,} files and {MAX_BYTES >> 20} MB. "
                    "The command left more, so its changes were dropped."
                )
            files[path.relative_to(folder).as_posix()] = _content(path.read_bytes())
    return files


def _content(data: bytes) -> Any:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
