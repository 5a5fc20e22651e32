"""The project's files as a baseline found them: a commit, and the files that differed from it."""

import os
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from evals.config.code import is_code
from evals.core.results import Run
from evals.util import git
from evals.util.imports import file_digest

MOST_UNCOMMITTED = 200
_EDITED = "edited after the run began"

# What is installed, written by a run, or read by people alone is no part of an agent.
_OTHER_FOLDERS = (
    *(".git", ".github", ".evals", ".idea", ".vscode", ".*cache", "__pycache__", ".hypothesis"),
    *(".venv*", "venv", "node_modules", "site-packages", "*.egg-info", "reports"),
)
_OTHER_FILES = (
    *(".git*", ".env*", ".DS_Store", "README*", "CHANGELOG*", "LICENSE*"),
    *("*.log", "*.jsonl", "*.db", "*.db-*", "*.sqlite*", "*.pyc"),
)


def uncommitted_files(folder: Path, commit: str | None, run: Run) -> dict[str, str] | None:
    """Digest the files that differ from the commit, or with no commit all. None if too many."""
    root = git.root_of(folder)
    if root and commit:
        changed = git.changed_files(root, commit)
        if changed is None:
            return None
        names = [name for name in [*changed, *git.new_files(root)] if _counts(name)]
    elif root:
        names = [name for name in git.new_files(root, "--cached") if _counts(name)]
    else:
        names = list(islice(_files_in(folder), MOST_UNCOMMITTED + 1))
    if len(names) > MOST_UNCOMMITTED:
        return None
    digests = {}
    for name in sorted(names):
        path = (root or folder) / name
        if not _was_written_since(path, run.started_at):
            digests[name] = _digest(path)
        elif not is_output(path, run):
            digests[name] = _EDITED
    return digests


def is_output(path: Path, run: Run) -> bool:
    """Whether a file that is no code was last written while the run was under way."""
    if is_code(path.name) or not _was_written_since(path, run.started_at):
        return False
    return not (run.finished_at and _was_written_since(path, run.finished_at))


def _was_written_since(path: Path, moment: str) -> bool:
    return path.is_file() and path.stat().st_mtime > datetime.fromisoformat(moment).timestamp()


def differing_files(
    top: Path, uncommitted: Mapping[str, str], changed: Collection[str]
) -> list[str]:
    """List the files in `top` that are not as recorded. `changed` differ from the commit."""
    differing = [name for name, digest in uncommitted.items() if _digest(top / name) != digest]
    return differing + [name for name in changed if name not in uncommitted and _counts(name)]


def _counts(name: str) -> bool:
    *folders, file = name.split("/")
    if any(_matches(folder, _OTHER_FOLDERS) for folder in folders):
        return False
    return not _matches(file, _OTHER_FILES)


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _files_in(top: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if not _matches(name, _OTHER_FOLDERS)]
        for file in files:
            if not _matches(file, _OTHER_FILES):
                yield Path(parent, file).relative_to(top).as_posix()


def _digest(path: Path) -> str:
    return file_digest(path) if path.is_file() else ""
