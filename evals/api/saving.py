"""Writing the files that commands produce."""

import os
from pathlib import Path

from evals.core.errors import InputError
from evals.core.text import encodable


def check_writable(path: Path) -> None:
    """Found before the calls are paid for, not after."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: name a file that you may write.")


def save(path: Path, content: str | bytes) -> None:
    """The old file stays whole until the new one is."""
    check_writable(path)
    data = content if isinstance(content, bytes) else encodable(content).encode()
    is_plain = path.is_file() and not path.is_symlink()
    draft = path.with_name(f".{path.name}.{os.getpid()}") if is_plain else path
    try:
        draft.write_bytes(data)
        if is_plain:
            draft.replace(path)
    except OSError as error:
        if is_plain:
            draft.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}.") from error
