"""The machine's limits on a process: raising them, and recognising the errors that they cause."""

import contextlib
import errno
import sys

RESERVED_FILES = 64
"""What any process has open besides, such as libraries and standard streams."""


def allow_open_files(number: int) -> int:
    """Raise the limit on open files to fit this many more, and return how many it does fit."""
    if sys.platform == "win32":
        return number
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = RESERVED_FILES + number
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return number
    with contextlib.suppress(ValueError, OSError):
        raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return soft - RESERVED_FILES


def is_shortage(error: BaseException | None) -> bool:
    """Tell whether this error, or one that led to it, is a lack of files, threads or memory."""
    for _ in range(10):
        if isinstance(error, MemoryError):
            return True
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            return True
        if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
            return True
        error = error and (error.__cause__ or error.__context__)
    return False
