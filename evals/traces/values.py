"""Reading the loosely typed values of other people's logs and spans."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_snake

from evals.core.events import Finish
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.text import encodable

snake_case = lru_cache(maxsize=256)(to_snake)

_MOST_TOKENS = 2**40
_FINISHES = {
    "length": Finish.LENGTH,
    "max_tokens": Finish.LENGTH,
    "max_output_tokens": Finish.LENGTH,
    "model_length": Finish.LENGTH,
    "model_context_window_exceeded": Finish.LENGTH,
    "content_filter": Finish.REFUSAL,
    "content_filtered": Finish.REFUSAL,
    "guardrail_intervened": Finish.REFUSAL,
    "refusal": Finish.REFUSAL,
    "safety": Finish.REFUSAL,
}


def parsed(value: Any) -> Any:
    """Parse JSON text, and return anything else as it is."""
    if not isinstance(value, str):
        return value
    try:
        return jsontext.parse(value)
    except ValueError:
        return value


def is_cut_short(value: Any) -> bool:
    """Return whether it is the start of a JSON object, as a limit on its length leaves it."""
    return isinstance(value, str) and value.startswith('{"') and not jsontext.parses(value)


def as_list(value: Any) -> list[Any]:
    """Read a list, which may be JSON text, as may each of its items."""
    value = parsed(value)
    if isinstance(value, Mapping):
        return [value]
    if not isinstance(value, list | tuple):
        return []
    items = []
    for item in value:
        inner = parsed(item)
        items.append(item if isinstance(inner, str) else inner)
    return items


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return encodable(value) if isinstance(value, str) else jsontext.show(value)


def whole_number(value: Any) -> int | None:
    """Read 12, 12.0 and "12" alike. Anything else, such as "n/a", is unknown."""
    digits = str(value).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def count_at(counts: Mapping[str, Any], paths: Sequence[str]) -> int | None:
    """Find a count under any of its names, where `a/b` is the key `b` of the object `a`.

    A zero gives way to a later name's count.
    """
    found = None
    for path in paths:
        key, _, rest = path.partition("/")
        if key not in counts:
            continue
        value = counts[key]
        if rest:
            number = count_at(value, [rest]) if isinstance(value, dict) else None
        else:
            number = whole_number(value)
        if number is not None and number < _MOST_TOKENS:
            found = found or number
    return found


def unix_time(timestamp: Any) -> float | None:
    """Read an ISO time. One with no zone is taken for UTC, to be the same on every machine."""
    try:
        time = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def first_of(data: Mapping[str, Any], *keys: str) -> Any:
    """Return the first of these keys' values that is not null."""
    for key in keys:
        value = data.get(key)
        if value is not None:
            return value
    return None


def under(flat: Mapping[str, Any], prefix: str) -> JsonObject:
    """Read the keys `prefix.a` and `prefix.b` as an object with `a` and `b`."""
    start = f"{prefix}."
    return {key.removeprefix(start): flat[key] for key in flat if key.startswith(start)}


def numbered(flat: Mapping[str, Any], prefix: str) -> list[JsonObject]:
    """Read the keys `prefix.0.a` and `prefix.1.a` as a list of two objects with `a`."""
    items: dict[int, JsonObject] = {}
    for key, value in under(flat, prefix).items():
        index, _, rest = key.partition(".")
        if index.isdecimal():
            items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def read_finish(reason: object) -> Finish:
    return _FINISHES.get(str(reason), Finish.COMPLETE)
