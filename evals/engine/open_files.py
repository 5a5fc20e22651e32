"""Fitting the number of trials that run at once to the limit on open files."""

from evals.util.errors import warn
from evals.util.resources import RESERVED_FILES, allow_open_files

# A trial may hold a connection to its model, both ends of the gateway's, pipes and a tool's files.
_FILES_A_TRIAL = 8
_LEAST_FILES_A_TRIAL = 3


def within_file_limit(concurrency: int) -> int:
    """Raise the limit on open files if possible, and return the concurrency that fits it."""
    files = allow_open_files(_FILES_A_TRIAL * concurrency)
    most = max(files // _LEAST_FILES_A_TRIAL, 1)
    if most < concurrency:
        limit = files + RESERVED_FILES
        warn(f"with {limit} open files allowed, {most} trials run at once. See `ulimit -Hn`.")
    return min(concurrency, most)
