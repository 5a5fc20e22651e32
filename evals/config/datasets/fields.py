"""A record's fields by name, where `inputs.question` or `turns.0` reaches into one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evals.config.datasets.cells import structure
from evals.config.datasets.layout import PLACEHOLDER, plain_name
from evals.util import jsontext
from evals.util.errors import InputError, suggest
from evals.util.jsontext import JsonObject

MISSING: Any = object()


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def header_of(record: JsonObject, *names: str) -> str | None:
    """Find the first of these plain names in the record, as it is spelt there."""
    return _header_among(tuple(record), names)


@lru_cache(maxsize=1024)  # the rows of a file mostly have the same fields
def _header_among(given: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    headers = {plain_name(header): header for header in given}
    return next((headers[name] for name in names if name in headers), None)


def field(record: Any, name: str) -> Any:
    """Return a field's value, or MISSING. In a list of objects, take that field of each."""
    first, _, rest = name.partition(".")
    record = structure(record)
    if is_blank(record):
        return None
    if isinstance(record, dict):
        header = header_of(record, plain_name(name))
        if header is not None:
            return record[header]
        header = header_of(record, plain_name(first))
        return MISSING if header is None else field(record[header], rest)
    if not isinstance(record, list):
        return MISSING
    if first.isdecimal():
        item = record[int(first)] if int(first) < len(record) else None
        return field(item, rest) if rest else item
    values = [field(item, name) for item in record]
    return MISSING if MISSING in values else values


def required(record: JsonObject, name: str) -> Any:
    value = field(record, name)
    if value is MISSING:
        names = [known for known, _ in flattened(record)]
        raise InputError(f'there is no column "{name}". {suggest(name, names)}')
    return value


def flattened(record: JsonObject) -> Iterator[tuple[str, Any]]:
    """Yield the fields, and the fields inside them by dotted names."""
    for header, value in record.items():
        yield str(header), value
        inner = structure(value)
        if isinstance(inner, dict):
            for name, item in inner.items():
                yield f"{header}.{name}", item


def fill_template(template: str, record: JsonObject) -> str:
    """Fill the placeholders in one pass, so that braces in a value stay as they are."""

    def value_of(match: re.Match[str]) -> str:
        value = required(record, match[1])
        if value is None:
            return ""
        return value if isinstance(value, str) else jsontext.show(value)

    return PLACEHOLDER.sub(value_of, template)
