"""Where two JSON values differ, as a list of places or as a JSON Patch (RFC 6902)."""

import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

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
    """Two lists are compared `by_item`, or else as wholes."""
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
    """The operations that turn `before` into `after`. A list's change at one place stays small."""
    for keys, old, new in edits(before, after, _keeps_places):
        if old is ABSENT and isinstance(keys[-1], int):
            keys = (*keys[:-1], "-")
        path = "".join(f"/{str(key).replace('~', '~0').replace('/', '~1')}" for key in keys)
        if new is ABSENT:
            yield {"op": "remove", "path": path}
        elif isinstance(old, list) and isinstance(new, list) and (shift := _shift(old, new)):
            at, gone, put, kept = shift
            yield from ({"op": "remove", "path": f"{path}/{at}"} for _ in range(gone))
            yield from (
                {"op": "add", "path": f"{path}/{i}", "value": new[i]} for i in range(at, at + put)
            )
            yield from (
                {"op": "add", "path": f"{path}/-", "value": v} for v in new[at + put + kept :]
            )
        else:
            yield {"op": "add" if old is ABSENT else "replace", "path": path, "value": new}


def _keeps_places(old: list[Any], new: list[Any]) -> bool:
    return len(old) <= len(new) and not _shift(old, new)


def _shift(old: list[Any], new: list[Any]) -> tuple[int, int, int, int] | None:
    """A place, how many items go and come there, and how many follow them unchanged."""
    pairs = enumerate(zip(old, new, strict=False))
    at = next((i for i, (a, b) in pairs if a is not b and a != b), min(len(old), len(new)))
    growth = len(new) - len(old)
    for gone, put in ((max(-growth, 0), max(growth, 0)), (1, 0)) if at < len(old) else ():
        kept = len(old) - at - gone
        follows = old[at + gone : at + gone + 1] == new[at + put : at + put + 1]
        is_small = 0 < gone + put < at + kept and follows and (kept or growth < 0)
        # By their text, since 1 equals 1.0 and true.
        if is_small and repr(old[:at] + old[at + gone :]) == repr(
            new[:at] + new[at + put : at + put + kept]
        ):
            return at, gone, put, kept
    return None


def check_operation(operation: JsonObject) -> None:
    """Raise ValueError, with the cure, for an operation that `patched` cannot apply."""
    if "op" not in operation:
        raise ValueError(f'the key "op" is missing. Choose from: {", ".join(_OPERATIONS)}.')
    op, path = operation["op"], operation.get("path")
    if op not in _OPERATIONS:
        raise ValueError(f'unknown op "{op}". {suggest(str(op), _OPERATIONS)}')
    if not isinstance(path, str) or not path.startswith("/"):
        raise ValueError(f'"{op}" needs a "path" that starts with a slash, such as "/orders/0".')
    keys = ("op", "path") if op == "remove" else ("op", "path", "value")
    for key in operation.keys() - keys:
        raise ValueError(f'"{op}" takes no key "{key}". {suggest(key, keys)}')
    if "value" in keys and "value" not in operation:
        raise ValueError(f'"{op}" needs a "value".')


def patched(state: JsonObject, operations: Iterable[JsonObject]) -> JsonObject:
    """The state after operations that `patch_between` made. The given one is left as it is."""
    for operation in operations:
        keys = [key.replace("~1", "/").replace("~0", "~") for key in operation["path"].split("/")]
        state = _apply(state, keys[1:], operation)
    return state


def _apply(node: Any, keys: list[str], operation: JsonObject) -> Any:
    node = copy.copy(node)
    if isinstance(node, list) and keys == ["-"]:
        return [*node, operation["value"]]
    key = int(keys[0]) if isinstance(node, list) else keys[0]
    if len(keys) > 1:
        node[key] = _apply(node[key], keys[1:], operation)
    elif operation["op"] == "remove":
        del node[key]
    elif operation["op"] == "add" and isinstance(node, list):
        node.insert(int(key), operation["value"])
    else:
        node[key] = operation["value"]
    return node
