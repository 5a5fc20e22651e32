"""A folder of recordings: a JSON file for each trial, in a folder for each run."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from evals.core import jsontext
from evals.core.errors import InputError, StoreError
from evals.core.files import read_text
from evals.core.jsontext import JsonObject
from evals.core.secrets import hide
from evals.core.text import encodable

VERSION = 1


class Recordings:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(
        self, run: str, task_id: str, repeat: int, calls: list[JsonObject], secrets: Iterable[str]
    ) -> None:
        document = {"version": VERSION, "task_id": task_id, "repeat": repeat, "calls": calls}
        text = hide(encodable(json.dumps(document, indent=2, ensure_ascii=False)), secrets)
        path = self.folder / _file_name(run) / _trial_name(task_id, repeat)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(text + "\n", encoding="utf-8", newline="\n")
            path.with_suffix(".part").replace(path)
        except OSError as error:
            raise StoreError(f"cannot write the recording {path}: {error.strerror}.") from error

    def read(self, run: str, task_id: str, repeat: int) -> list[list[JsonObject]]:
        """The run's own calls first, then other runs', since a name depends on what was varied."""
        folders = sorted(self.folder.iterdir(), key=lambda f: (f.name != _file_name(run), f.name))
        paths = (folder / _trial_name(task_id, repeat) for folder in folders)
        return [_calls(path) for path in paths if path.is_file()]

    def check(self) -> None:
        paths = list(self.folder.glob("*/*.json"))
        if not paths:
            raise InputError(f"{self.folder} holds no recordings. Make some with --record.")
        for path in paths:
            _calls(path)


def _calls(path: Path) -> list[JsonObject]:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"{path} was written by a newer version of evals. Upgrade evals.")
        case {"version": int(), "calls": list(calls)} if all(map(_is_call, calls)):
            return calls
    raise InputError(f"{path} is not a recording. Restore it from git, or record it again.")


def _is_call(call: object) -> bool:
    return isinstance(call, dict) and {"key", "step", "purpose", "request"} <= call.keys()


def _trial_name(task_id: str, repeat: int) -> str:
    return f"{_file_name(task_id)}.{repeat}.json"


def _file_name(name: str) -> str:
    """Safe on any file system, also one that ignores case, and different for different names."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60]
    return safe if safe == name else f"{safe}-{jsontext.digest(name)[:8]}"
