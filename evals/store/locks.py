"""The lock that a process holds on a run while it changes it: a file beside the database."""

import contextlib
import sys
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from evals.util.errors import InputError


class RunBusyError(InputError):
    """Another process holds the run's lock."""


def claim_run(db: Path, run_id: str, wait_seconds: float = 1) -> BaseFileLock:
    """Take the run's lock. It waits a little, as a reader may be looking at the lock."""
    lock = FileLock(_lock_path(db, run_id), thread_local=False)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise RunBusyError(
            f"another process is still working on the run {run_id}. Try again when it has ended."
        ) from None
    except OSError as error:
        raise InputError(f"cannot write beside the database {db}: {error.strerror}.") from error
    return lock


def release_run(lock: BaseFileLock) -> None:
    with contextlib.suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()


def is_claimed(db: Path, run_id: str) -> bool:
    """Check a run's lock. This writes nothing, and other readers do not take it for a claim."""
    try:
        with _lock_path(db, run_id).open("rb") as file:
            if sys.platform == "win32":
                file.read(1)  # refused while the byte is locked
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def _lock_path(db: Path, run_id: str) -> Path:
    real = db.resolve()
    return real.with_name(f"{real.name}-{run_id}.lock")
