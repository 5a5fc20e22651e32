"""YAML as people mean it: `no`, `007` and dates stay text, and every value knows its line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from evals.util.errors import InputError
from evals.util.files import read_text
from evals.util.jsontext import MAX_DEPTH, unfenced
from evals.util.origin import Keys, Origin

MAX_VALUES_FROM_ALIASES = 500_000

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Document:
    data: Any
    origin: Origin
    typed: dict[Keys, str]
    """Numbers and booleans as they were typed, for the places where `1.10` is text."""


def read_yaml(path: Path) -> Document:
    return parse_yaml(unfenced(read_text(path)), str(path))


def read_mapping(path: Path) -> dict[str, Any]:
    document = read_yaml(path)
    if not isinstance(document.data, dict):
        raise document.origin.error("this must be a mapping of keys to values.")
    return document.data


def parse_yaml(text: str, source: str) -> Document:
    builder = _Builder(source)
    try:
        data = builder.build(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if error.context_mark and "end of stream" in str(error.problem):  # an unclosed quote
            mark = error.context_mark
        raise builder.error(mark.line + 1 if mark else 1, _advice(error, text)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise builder.error(line, "a control character cannot stand in YAML.") from None
    return Document(data, Origin(source, builder.lines), builder.typed)


def _advice(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.split("\n")
    if error.problem_mark:
        number = min(error.problem_mark.line, len(lines) - 1)
        if lines[number].lstrip(" ").startswith("\t"):
            return "YAML is indented with spaces, not tabs."
        if any("\xa0" in line for line in lines[max(number - 1, 0) :][:2]):
            return "a no-break space stands here or just above. Replace it with a plain space."
    mend = 'Check the indentation, and quote text that holds ": ".'
    return f"not valid YAML: {error.problem}. {mend}"


class _Builder:
    """Builds values from the parser's events, so that depth and aliases are bounded as it goes."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.lines: dict[Keys, int] = {}
        self.typed: dict[Keys, str] = {}
        self._anchors: dict[str, tuple[Any, int, Keys]] = {}
        self._size = 0
        self._size_from_aliases = 0

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.source}, line {line}: {problem}")

    def build(self, text: str) -> Any:
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if value is None:
                    continue
                if data is not None:
                    raise self.error(_line(event), 'a second document follows "---". Keep one.')
                data = value
        return data

    def _value(self, event: Any, keys: Keys) -> Any:
        if len(keys) > MAX_DEPTH:
            raise self.error(_line(event), f"nested more than {MAX_DEPTH} levels deep.")
        self.lines.setdefault(keys, _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, keys)
        size_before = self._size
        self._size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // 100
            value = _scalar(event)
            if isinstance(value, int | float):
                self.typed[keys] = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            for item in self._events_until(yaml.SequenceEndEvent):
                value.append(self._value(item, (*keys, len(value))))
        else:
            value = self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, keys)
        return value

    def _mapping(self, keys: Keys) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._events_until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(_line(key), 'a key must be text. Quote text that starts with "{".')
            if key.value in own:
                raise self.error(_line(key), f'the key "{key.value}" stands twice. Keep one.')
            self.lines[(*keys, key.value)] = _line(key)
            own[key.value] = self._value(next(self._events), (*keys, key.value))
        bases = own.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise self.error(self.lines[(*keys, "<<")], '"<<" merges mappings alone.')
            own |= {name: value for name, value in base.items() if name not in own}
        return own

    def _events_until(self, end: type) -> Iterator[Any]:
        return takewhile(lambda event: not isinstance(event, end), self._events)

    def _alias(self, event: Any, keys: Keys) -> Any:
        if event.anchor not in self._anchors:
            raise self.error(_line(event), f'no anchor "&{event.anchor}" stands before this.')
        value, size, defined_at = self._anchors[event.anchor]
        self._size += size
        self._size_from_aliases += size
        if self._size_from_aliases > MAX_VALUES_FROM_ALIASES:
            problem = f"aliases expand to over {MAX_VALUES_FROM_ALIASES:,} values."
            raise self.error(_line(event), problem)
        if defined_at in self.typed:
            self.typed[keys] = self.typed[defined_at]
        return value


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.style or (event.tag or "").endswith(":str"):
        return text
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
