"""Replacing keys and personal values in trials, with the same stand-in wherever a value occurs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import regex
from pydantic import BaseModel

from evals.core.results import Run
from evals.interop.personal_data import KINDS, DataKind
from evals.util import jsontext, patterns
from evals.util.errors import InputError

Record = TypeVar("Record")

# Fields of our records that hold nobody's words, and without which an export cannot be read.
_STRUCTURAL = {
    *("role", "purpose", "name", "tool", "model", "kind", "protocol", "run_id", "stop_reason"),
    *("state_source", "labelled_at", "label", "images", "digest", "calls_mode", "forbidden_tools"),
    "our_tools",
}
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+')
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_USERS_PATTERNS = DataKind(
    "matches of your patterns",
    lambda text, field, known: iter(()),
    str,
    lambda: map(str, count(900_001)),
    lambda stand_in, original: stand_in if original.isdecimal() else f"redacted-{stand_in}",
)


class Redactor:
    """Have it `learn` every record first: a value may be recognisable in just one of its places."""

    def __init__(self, given: Sequence[str]) -> None:
        self._patterns = [pattern for pattern in given if pattern not in (*KINDS, "all")]
        for pattern in self._patterns:
            try:
                patterns.checked(pattern)
            except ValueError as error:
                raise InputError(f"--redact {pattern} {error}.") from None
        kinds = [*KINDS.values(), *([_USERS_PATTERNS] if self._patterns else [])]
        self._stand_ins: dict[DataKind, dict[str, str]] = {kind: {} for kind in kinds}
        self._unused = {kind: kind.stand_ins() for kind in kinds}
        self._is_learning = False

    @property
    def summary(self) -> str:
        counts = {kind.noun: len(values) for kind, values in self._stand_ins.items()}
        each = ", ".join(f"{noun}: {number}" for noun, number in counts.items())
        return f"Distinct values replaced: {sum(counts.values())} ({each})."

    def learn(self, *records: object) -> None:
        self._is_learning = True
        self.copy(records)
        self._is_learning = False

    def copy(self, record: Record) -> Record:
        """Return a redacted copy. A record's own numbers, such as steps and tokens, stay."""
        made: Any = record
        if isinstance(record, Run):  # no export holds its agent
            made = replace(record, name=self.text(record.name))
        elif isinstance(record, BaseModel):
            made = record.model_copy(update=self._fields(record, list(record.model_fields_set)))
        elif is_dataclass(record) and not isinstance(record, type):
            made = replace(record, **self._fields(record, [f.name for f in fields(record)]))
        elif isinstance(record, tuple | list):
            made = type(record)(map(self.copy, record))
        elif isinstance(record, str | dict) and not isinstance(record, Enum):
            made = self._json(record, "")
        return made  # type: ignore[no-any-return]

    def text(self, text: str, field: str = "") -> str:
        if text.startswith("data:") and ";base64," in text[:100]:
            return text
        if _is_json(text):
            # A pattern may look at a key beside its value, or match the two of them.
            found = [text[start:end] for start, end, _ in self._of_patterns(text)]
            if not any('"' in value for value in found):
                if self._is_learning:
                    for value in found:
                        self._stand_in(_USERS_PATTERNS, value)
                return self._json_text(text, field)
        pieces, done = [], 0
        for start, end, kind in sorted(self._found(text, field), key=_precedence):
            if start >= done:
                pieces += [text[done:start], self._stand_in(kind, text[start:end])]
                done = end
        return "".join([*pieces, text[done:]])

    def _fields(self, record: object, names: list[str]) -> dict[str, Any]:
        values = {name: getattr(record, name) for name in sorted({*names} - _STRUCTURAL)}
        return {
            name: self._json(value, "") if name in ("result", "expected_json") else self.copy(value)
            for name, value in values.items()
        }

    def _json(self, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._json(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._json(item, field) for item in value]
        if type(value) is int:
            new = self.text(str(value), field)
            if new != str(value):
                return int(new) if new.isdecimal() else new
        return self.text(value, field) if isinstance(value, str) else value

    def _json_text(self, text: str, field: str) -> str:
        """Redact JSON token by token, so that escapes hide nothing and the layout stays."""

        def token(match: re.Match[str]) -> str:
            nonlocal field
            old = jsontext.parse(match[1] or match[0])
            new = self._json(old, "" if match[2] else field)
            field = old if match[2] else field
            return match[0] if new == old else jsontext.show(new) + (match[2] or "")

        return _JSON_TOKEN.sub(token, text)

    def _found(self, text: str, field: str) -> Iterator[tuple[int, int, DataKind]]:
        spaced = _ESCAPED_SPACE.sub("\n\n", text)
        for kind in KINDS.values():
            spans = kind.find(spaced, field, self._stand_ins[kind])
            yield from ((start, end, kind) for start, end in spans)
        yield from self._of_patterns(text)
        if not self._is_learning and self._stand_ins.get(_USERS_PATTERNS):
            yield from ((*m.span(), _USERS_PATTERNS) for m in self._own_values.finditer(spaced))

    def _of_patterns(self, text: str) -> Iterator[tuple[int, int, DataKind]]:
        for pattern in self._patterns:
            try:
                matches = list(regex.finditer(pattern, text, timeout=patterns.MAX_SECONDS))
            except TimeoutError:
                raise InputError(
                    f"--redact {pattern} ran for over {patterns.MAX_SECONDS:g} s. Simplify it."
                ) from None
            yield from ((*match.span(), _USERS_PATTERNS) for match in matches if match[0])

    @cached_property
    def _own_values(self) -> regex.Pattern[str]:
        """Match what a pattern has found, also where its surroundings are missing."""
        return regex.compile(
            r"(?<!\w)\L<values>(?!\w)", values=list(self._stand_ins[_USERS_PATTERNS])
        )

    def _stand_in(self, kind: DataKind, original: str) -> str:
        known, value = self._stand_ins[kind], kind.identity(original)
        if not known.setdefault(value, "") and not self._is_learning:
            known[value] = next((new for new in self._unused[kind] if new not in known), "")
            if not known[value]:
                raise InputError(f"there are too many {kind.noun} to replace. Export fewer trials.")
        return original if self._is_learning else kind.spelled(known[value], original)


def _precedence(found: tuple[int, int, DataKind]) -> tuple[int, bool, int]:
    """Prefer the first, a key, then the longest: a URL's password and host read as an e-mail."""
    start, end, kind = found
    return start, kind is not KINDS["key"], -end


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[", '"')) and jsontext.parses(text)
