"""Which runs a live process is working on. The system frees a lock however its holder ends."""

import contextlib
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from evals.core.errors import InputError


def claim(db: Path, run_id: str) -> BaseFileLock:
    lock = FileLock(_path(db, run_id), thread_local=False)
    try:
        lock.acquire(timeout=1)  # a reader may be looking at it
    except Timeout:
        raise InputError(f"another process is still working on the run {run_id}.") from None
    except OSError as error:
        raise InputError(f"cannot write beside the database {db}: {error.strerror}.") from error
    return lock


def release(lock: BaseFileLock) -> None:
    with contextlib.suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()


def is_claimed(db: Path, run_id: str) -> bool:
    if not (path := _path(db, run_id)).exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except OSError:  # Timeout is one
        return True


def _path(db: Path, run_id: str) -> Path:
    real = db.resolve()
    return real.with_name(f"{real.name}-{run_id}.lock")
