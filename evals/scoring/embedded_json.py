"""JSON that stands among prose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evals.util import jsontext

_OPENING = re.compile(r"\{(?=\s*[\"}])|\[(?=\s*(?:[\[\]{\"\d-]|true|false|null))")
_MEMBER = re.compile(r'"\w+": ?$')
_FENCE = re.compile(r"```\w*\s*$")
_MAX_BROKEN = 200  # each costs a pass over the text


@dataclass(frozen=True, slots=True)
class EmbeddedJson:
    value: Any
    before: str
    """The text since the value before it."""
    end: int

    @property
    def is_fenced(self) -> bool:
        return bool(_FENCE.search(self.before[-40:]))


def json_in(text: str) -> Iterator[EmbeddedJson]:
    """Find the outermost objects and lists. A member of a broken object is not one."""
    position = last_end = broken = 0
    while broken < _MAX_BROKEN and (opening := _OPENING.search(text, position)):
        try:
            value, position = jsontext.parse_at(text, opening.start())
        except ValueError as error:
            stop = error.pos if isinstance(error, json.JSONDecodeError) else len(text)
            position = max(stop, opening.end())
            broken += 1
            continue
        before, last_end = text[last_end : opening.start()], position
        if not (broken and _MEMBER.search(before[-80:])):
            yield EmbeddedJson(value, before, position)
