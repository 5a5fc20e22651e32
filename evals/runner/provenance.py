"""Ids, times and the git commit that a run is stamped with."""

import secrets
import subprocess
from datetime import UTC, datetime


def new_id() -> str:
    """Starts with a letter, so that no spreadsheet or YAML reader takes it for a number."""
    return secrets.choice("abcdf") + secrets.token_hex(4)[1:]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def git_commit() -> str | None:
    """With "-dirty" if tracked files have changed since."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
