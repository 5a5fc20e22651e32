"""Keeping Python's garbage collector off objects that last, such as a large library's."""

import contextlib
import gc
import os
from collections.abc import Iterator

# Python's default has the collector walk every waiting trial's objects many times a step.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextlib.contextmanager
def making_lasting_objects() -> Iterator[None]:
    """Nothing is collected meanwhile, and what was made then counts as old."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


def skip_collections_at_exit() -> None:
    """They take seconds after litellm. But they also flush a file that a tool has left open."""
    with contextlib.suppress(OSError):  # Windows has no such folder
        descriptors = map(int, os.listdir("/dev/fd"))
        if not any(os.path.isfile(one) for one in descriptors if one > 2):
            gc.freeze()
