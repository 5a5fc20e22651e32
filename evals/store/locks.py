"""Holding a stored run while a command changes it."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from evals.core.results import Run, RunStatus
from evals.store.database import claim_run, release_run
from evals.store.reader import Reader
from evals.util.errors import InputError


@contextlib.contextmanager
def holding(reader: Reader, run: Run) -> Iterator[Run]:
    """Take the run's lock, and give the run as it is now.

    Read its trials inside: SQLite gives the keys of a deleted run's trials to the next run's.
    """
    lock = claim_run(reader.path, run.id)
    try:
        current = read_again(reader, run)
        if current.status is RunStatus.RUNNING:  # the lock was free, so its process was killed
            current = replace(current, status=RunStatus.INTERRUPTED)
        yield current
    finally:
        release_run(lock)


def read_again(reader: Reader, run: Run) -> Run:
    """Return the run as it is stored now. Raises InputError if it has been deleted."""
    try:
        return reader.find_run(run.id)
    except InputError:
        raise InputError(f"{run.name} ({run.id}) has just been deleted.") from None
