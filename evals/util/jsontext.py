"""Strict JSON: what is accepted here can be stored, compared and sent to any provider."""

import hashlib
import json
import math
import re
from typing import Any, NoReturn

from evals.util.text import clip, encodable

JsonObject = dict[str, Any]

MAX_DEPTH = 64
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_SURROGATE = re.compile(r"\\u[dD]")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _finite_float(text: str) -> float:
    number = float(text)
    if math.isinf(number):
        raise ValueError(f"the number {text[:20]} is too large")
    return number


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=_finite_float)
_COMPACT = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), check_circular=False
)
_SPACED = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def parse(text: str) -> Any:
    """Parse a whole JSON text, or raise ValueError."""
    value, end = parse_at(text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise json.JSONDecodeError("Extra text after the value", text, end)
    return value


def parses(text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def parse_unchanged(data: bytes) -> Any:
    """Parse JSON that is passed on as it came, at any depth, or raise ValueError."""
    try:
        return _DECODER.decode(data.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def parse_at(text: str, start: int) -> tuple[Any, int]:
    """Parse the value that begins at `start`; return it and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return (value if _is_plain(text, start, end) else plain(value)), end


def _is_plain(text: str, start: int, end: int) -> bool:
    """Tell whether JSON can skip `plain`: it has few brackets, and no surrogate."""
    brackets = text.count("[", start, end) + text.count("{", start, end)
    return text.isascii() and brackets <= MAX_DEPTH and not _SURROGATE.search(text, start, end)


def unfenced(text: str) -> str:
    """Return the inside of a Markdown code fence, if the whole text is one."""
    fenced = re.fullmatch(r"```(?:json|csv|tsv|ya?ml)?(.*)```", text.strip(), re.S)
    return fenced[1] if fenced else text


def plain(value: Any, depth: int = 0) -> Any:
    """Copy parsed JSON, with encodable strings. Raise ValueError if it nests too deep."""
    if isinstance(value, str):
        return encodable(value)
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [plain(item, depth + 1) for item in value]
    return {encodable(key): plain(item, depth + 1) for key, item in value.items()}


def compact(value: Any) -> str:
    return encodable(_COMPACT.encode(value))


def show(value: Any) -> str:
    """Write JSON for a person or a model to read."""
    return encodable(_SPACED.encode(value))


def preview(value: Any) -> str:
    """Return the value as JSON, cut to one short line for a message."""
    return clip(show(value))


def canonical(value: Any) -> str:
    """Write JSON that is equal for equal values, whatever the order of their keys."""
    return _CANONICAL.encode(value)


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]
