"""Reading and checking a task's mocks. Mocks that are overlooked would let the real tools run."""

from functools import lru_cache
from typing import Any

from evals.config.datasets import cells
from evals.config.datasets.fields import is_blank
from evals.config.datasets.layout import plain_name
from evals.core.task import TYPO_SIMILARITY, Mock, Task
from evals.util.errors import InputError, closest
from evals.util.jsondiff import check_operation
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin

_FORM = '"mocks": [{"name": ..., "arguments": {...}, "result": ...}]'


def read_mocks(data: JsonObject, is_table: bool, origin: Origin) -> None:
    """Put the list of mocks under `mocks`, or raise InputError for a slip in its key or shape."""
    for key in mock_keys(data):
        is_header = is_table and plain_name(key) == "mocks"
        if key != "mocks" and not is_header:
            raise origin.at(key).error(
                f'unknown key "{key}". Did you mean "mocks"? If it holds no mocks, rename it.'
            )
        mocks = cells.structure(data[key])
        if isinstance(mocks, str) and mocks.startswith(("[", "{")):
            raise origin.at(key).error(f'"{key}" is not valid JSON. Write {_FORM}.')
        if not isinstance(mocks, list) or not all(isinstance(one, dict | Mock) for one in mocks):
            raise origin.at(key).error(
                f'"{key}" must be a list of mocks, as in {_FORM}. If it holds no mocks, rename it.'
            )
        data["mocks"] = mocks


def mock_keys(record: JsonObject) -> JsonObject:
    """Return the part of a record that is meant as mocks, whether or not it is well formed."""
    return {key: value for key, value in record.items() if _is_meant_as_mocks(key, value)}


def mocks_in_metadata(task: Task) -> list[str]:
    """Return the keys of the metadata that hold mocks. A flag such as `mock: true` holds none."""
    keys = []
    for key, value in mock_keys(task.metadata).items():
        is_structure = isinstance(value, list | dict) or str(value).startswith(("[", "{"))
        if is_structure or (plain_name(key) == "mocks" and not is_blank(value)):
            keys.append(key)
    return keys


def check_mocks(task: Task) -> None:
    """Raise InputError if a task's mocks would not do what they say.

    This is no validator of Task, because a stored task with such mocks must still open.
    """
    misplaced = mocks_in_metadata(task)
    if task.mocks is None and misplaced:
        raise InputError(
            f'"{misplaced[0]}" stands in the metadata, where it replaces no tool, so the real '
            f"tools would run. In the dataset, give the task {_FORM}, or rename the key."
        )
    for mock in task.mocks or ():
        for operation in mock.state_change:
            try:
                check_operation(operation)
            except ValueError as error:
                raise InputError(f'the "state_change" of the mock {mock.name}: {error}') from None


def _is_meant_as_mocks(key: object, value: Any) -> bool:
    """Tell whether a key is nearly `mocks`, or is one such as `tool_mocks` and holds a mock."""
    is_near, is_similar = _likeness(key)
    if value is None or not is_similar:
        return False
    return is_near or _has_a_mock(cells.structure(value))


@lru_cache(maxsize=4096)
def _likeness(key: object) -> tuple[bool, bool]:
    """Tell whether a key is nearly `mocks`, and whether it is at least similar."""
    name = plain_name(key)
    is_near = sorted(name) == sorted("mocks") or bool(closest(name, ["mocks"], TYPO_SIMILARITY))
    return is_near, is_near or "mock" in name or bool(closest(name, ["mocks"]))


def _has_a_mock(value: Any) -> bool:
    for item in value if isinstance(value, list) else [value]:
        keys = set(item) if isinstance(item, dict) else set()
        if keys & {"name", "tool"} and keys & {"arguments", "result", "returns", "error"}:
            return True
    return False
