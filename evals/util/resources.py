"""The machine's limits on a process: raising them, and knowing an error that comes from them."""

import contextlib
import errno
import sys

from evals.util.errors import warn

# A trial may hold a connection to its model, both ends of the gateway's, pipes and a tool's files.
_FILES_A_TRIAL = 8
_OUR_OWN_FILES = 64
_LEAST_FILES_A_TRIAL = 3
_USED_UP = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def allow_open_files(number: int) -> int:
    """Raise the limit on open files to fit this many more, and return how many it does fit."""
    if sys.platform == "win32":
        return number
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OUR_OWN_FILES + number
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return number
    with contextlib.suppress(ValueError, OSError):
        raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return soft - _OUR_OWN_FILES


def within_file_limit(concurrency: int) -> int:
    """Raises the limit on open files if it can, and else gives a lower concurrency."""
    files = allow_open_files(_FILES_A_TRIAL * concurrency)
    most = max(files // _LEAST_FILES_A_TRIAL, 1)
    if most < concurrency:
        limit = files + _OUR_OWN_FILES
        warn(f"with {limit} open files allowed, {most} trials run at once. See `ulimit -Hn`.")
    return min(concurrency, most)


def is_shortage(error: BaseException | None) -> bool:
    """Whether the machine ran out of files, threads or memory, here or in what led to this."""
    for _ in range(10):
        if isinstance(error, MemoryError) or (
            isinstance(error, OSError) and error.errno in _USED_UP
        ):
            return True
        if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
            return True
        error = error and (error.__cause__ or error.__context__)
    return False
