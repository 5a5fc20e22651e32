"""What git knows of a folder. Every answer is None where there is no git or no repository."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

_MOST_SECONDS = 120
_MOST_VERSIONS = 200


def describe_head(folder: Path) -> str | None:
    """Return the commit, with "-dirty" if tracked files have changed since."""
    return output_of(folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def root_of(folder: Path) -> Path | None:
    found = output_of(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None


def has_commit(root: Path, commit: str) -> bool:
    return output_of(root, "cat-file", "-e", f"{commit}^{{commit}}") is not None


def versions_of(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the commits that changed a file, each with its text, from the newest back."""
    folder = path.absolute().parent
    log = output_of(folder, "log", f"-{_MOST_VERSIONS}", "--format=%H", "--", path.name)
    for commit in (log or "").split():
        yield commit, output_of(folder, "show", f"{commit}:./{path.name}") or ""


def is_shallow_end(folder: Path, commit: str) -> bool:
    """Tell whether a shallow clone's history ends at this commit, which seems to add all files."""
    ends = folder / (output_of(folder, "rev-parse", "--git-path", "shallow") or "")
    return ends.is_file() and commit in ends.read_text().split()


def changed_files(root: Path, *commits: str, only_edits: bool = False) -> list[str] | None:
    """List what differs between two commits, or between one and today's files.

    With `only_edits`, files that were added are left out.
    """
    options = ["--diff-filter=a"] if only_edits else []
    return _names(output_of(root, "diff", "--name-only", "--no-renames", "-z", *options, *commits))


def new_files(root: Path, *options: str) -> list[str]:
    """List the files that are neither tracked nor ignored, and with `--cached` the tracked too."""
    listing = output_of(root, "ls-files", "--others", "--exclude-standard", "-z", *options)
    return _names(listing) or []


def check_out(root: Path, commit: str, into: Path) -> bool:
    """Write a commit's files and its submodules', with no trace in the repository."""
    into.mkdir(parents=True, exist_ok=True)
    index = into.with_name(f"{into.name}.git-index")
    steps = (["read-tree", "--", commit], ["checkout-index", "--all", f"--prefix={into}/"])
    for step in steps:
        if output_of(root, *step, GIT_INDEX_FILE=str(index)) is None:
            return False
    index.unlink()
    for entry in _names(output_of(root, "ls-tree", "-r", "-d", "-z", commit)) or ():
        _, kind, version, name = entry.split(maxsplit=3)
        is_present = kind == "commit" and (root / name / ".git").exists()
        if is_present and not check_out(root / name, version, into / name):
            return False
    return True


def untracked(root: Path) -> list[str]:
    """List the untracked files and whole folders, the ignored ones included."""
    names = _names(output_of(root, "ls-files", "--others", "--directory", "-z"))
    return [name.rstrip("/") for name in names or ()]


def _names(listing: str | None) -> list[str] | None:
    return None if listing is None else [name for name in listing.split("\0") if name]


def output_of(folder: Path, *arguments: str, **variables: str) -> str | None:
    try:
        output = subprocess.check_output(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_MOST_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(output).rstrip("\n")
