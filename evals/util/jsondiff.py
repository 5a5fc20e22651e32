"""Where two JSON values differ, as a list of places or as a JSON Patch (RFC 6902)."""

import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import jsonpatch

from evals.util.errors import suggest
from evals.util.jsontext import JsonObject

ABSENT = object()
_OPERATIONS = ("add", "replace", "remove")


class Edit(NamedTuple):
    keys: tuple[str | int, ...]
    before: Any
    after: Any
    """Either side is ABSENT where the other alone has a value."""

    @property
    def path(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return "".join(steps).removeprefix(".")


def edits(
    before: Any,
    after: Any,
    by_item: Callable[[list[Any], list[Any]], bool] = lambda before, after: True,
    keys: tuple[str | int, ...] = (),
) -> Iterator[Edit]:
    """Yield each difference. `by_item` says whether to look inside two lists."""
    if before is after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            pair = before.get(key, ABSENT), after.get(key, ABSENT)
            yield from edits(*pair, by_item, (*keys, key))
    elif isinstance(before, list) and isinstance(after, list) and by_item(before, after):
        for index, pair in enumerate(zip_longest(before, after, fillvalue=ABSENT)):
            yield from edits(*pair, by_item, (*keys, index))
    elif type(before) is not type(after) or before != after:
        yield Edit(keys, before, after)


def patch_between(before: JsonObject, after: JsonObject) -> Iterator[JsonObject]:
    """Yield the operations that turn `before` into `after`.

    `jsonpatch.make_patch` takes five times as long, empties a list with one operation an item, and
    appends at a fixed index, which is wrong for a mock that is replayed in another order.
    """
    for keys, old, new in edits(before, after, _keeps_positions):
        if old is ABSENT and isinstance(keys[-1], int):
            keys = (*keys[:-1], "-")
        path = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)
        if new is ABSENT:
            yield {"op": "remove", "path": path}
        elif old is ABSENT:
            yield {"op": "add", "path": path, "value": new}
        else:
            yield from _splice(old, new, path) or [{"op": "replace", "path": path, "value": new}]


def _keeps_positions(old: list[Any], new: list[Any]) -> bool:
    return len(old) <= len(new) and not _splice(old, new, "")


def _splice(old: Any, new: Any, path: str) -> list[JsonObject]:
    """Return the operations for a list that lost or gained items at one place, or else none."""
    if not isinstance(old, list) or not isinstance(new, list):
        return []
    start = 0
    for old_item, new_item in zip(old, new, strict=False):
        if old_item != new_item:
            break
        start += 1
    if start == len(old):
        return []
    growth = len(new) - len(old)
    # The second guess is a queue, which loses one item and gains others at its end.
    for removed, added in ((max(-growth, 0), max(growth, 0)), (1, 0)):
        tail = old[start + removed :]
        end = start + added + len(tail)
        is_small = 0 < removed + added < start + len(tail)
        if not is_small or (not tail and growth >= 0) or tail != new[start + added : end]:
            continue
        # Their texts are compared too, since 1 equals 1.0 and true.
        if repr(old[:start] + tail) != repr(new[:start] + new[start + added : end]):
            continue
        operations = [{"op": "remove", "path": f"{path}/{start}"} for _ in range(removed)]
        for index in range(start, start + added):
            operations.append({"op": "add", "path": f"{path}/{index}", "value": new[index]})
        for item in new[end:]:
            operations.append({"op": "add", "path": f"{path}/-", "value": item})
        return operations
    return []


def check_operation(operation: JsonObject) -> None:
    """Raise ValueError, saying how to mend it, for an operation of a shape that we do not take."""
    if "op" not in operation:
        raise ValueError(f'the key "op" is missing. Choose from: {", ".join(_OPERATIONS)}.')
    op, path = operation["op"], operation.get("path")
    if op not in _OPERATIONS:
        raise ValueError(f'unknown op "{op}". {suggest(str(op), _OPERATIONS)}')
    if not isinstance(path, str) or not path.startswith("/"):
        raise ValueError(f'"{op}" needs a "path" that starts with a slash, such as "/orders/0".')
    keys = ("op", "path") if op == "remove" else ("op", "path", "value")
    for key in operation:
        if key not in keys:
            raise ValueError(f'"{op}" takes no key "{key}". {suggest(key, keys)}')
    if "value" in keys and "value" not in operation:
        raise ValueError(f'"{op}" needs a "value".')


def patched(state: JsonObject, operations: Iterable[JsonObject]) -> JsonObject:
    """Return a patched copy of the state. Raise LookupError if an operation does not fit it."""
    for operation in operations:
        try:
            step = jsonpatch.JsonPatch.operations[operation["op"]](operation)
            state, parent = _copy_along(state, step.pointer)
            if operation["op"] == "replace" and isinstance(parent, dict):
                # A mock may be replayed without the earlier one that added the key.
                step = jsonpatch.AddOperation(operation)
            step.apply(state)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
            raise LookupError(str(error)) from error
    return state


def _copy_along(state: JsonObject, pointer: Any) -> tuple[JsonObject, Any]:
    """Copy the containers on a path alone, as a state can be large. Return the first and last."""
    root = parent = copy.copy(state)
    for part in pointer.parts[:-1]:
        key = pointer.get_part(parent, part)
        parent[key] = copy.copy(parent[key])
        parent = parent[key]
    return root, parent
