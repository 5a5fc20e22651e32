"""Settings as they are stored: keys and Python functions leave a mark in their place."""

import os
from typing import Any

from pydantic import BaseModel

from evals.secrets import HIDDEN, secrets_in, without_secrets
from evals.util.errors import InputError

FUNCTION = "[a Python function]"


def storable(value: Any, key: str = "") -> Any:
    """Make JSON of a setting, with marks. `key` is its dotted place in an agent's file."""
    stored = without_secrets(_under_key(value, key))
    for name in key.split("."):
        stored = stored[name]
    return stored


def holds_credential(value: Any, key: str) -> bool:
    return bool(secrets_in(_under_key(value, key)))


def _under_key(value: Any, key: str) -> Any:
    """Nest a value under its dotted key, since a credential is also told by its name."""
    nested = _as_json(value)
    for name in reversed(key.split(".")):
        nested = {name: nested}
    return nested


def _as_json(value: Any) -> Any:
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return FUNCTION if callable(value) else value


def require_whole(value: Any, name: str) -> None:
    """Raise InputError if a stored value holds a mark."""
    if FUNCTION in repr(value):
        raise InputError(f"{name} held a Python function. Pass it again, from Python.")
    if HIDDEN in repr(value):
        raise InputError(f"{name} held a key. Pass it again.")


def filled(stored: Any, current: Any) -> Any:
    """Replace each mark by the value that stands in the same place today, if one does."""
    if isinstance(stored, dict) and isinstance(current, dict):
        return {key: filled(value, current.get(key)) for key, value in stored.items()}
    if isinstance(stored, list) and isinstance(current, list):
        return [*map(filled, stored, current), *stored[len(current) :]]
    is_mark = isinstance(stored, str) and (stored == FUNCTION or HIDDEN in stored)
    return current if is_mark and current is not None else stored
