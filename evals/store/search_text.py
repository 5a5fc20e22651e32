"""The text of a trial that search reads, and the copy of it that is kept when the trial ends.

A scan of these copies finds any characters in any script, which an index of words cannot.
"""

import json
import re
import sqlite3
import unicodedata
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from evals.core.events import OUTSIDE_PURPOSES, ToolCall
from evals.store import codec
from evals.traces.steps import call_text
from evals.util import jsontext
from evals.util.text import encodable

_COMPRESSED_FROM = 2000  # bytes; a shorter text saves too little space to be worth a slower search
_BEFORE, _AFTER = 60, 120
_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})++')
_EMPHASIS = re.compile(r"\*\*|`")
_SPACED_SIGNS = ("{ ", "[ ", "( ", ", ", ": ", " }", " ]", " )")

_IN_THE_TRACE = f"trial = ?1 AND position >= 0 AND purpose NOT IN {tuple(sorted(OUTSIDE_PURPOSES))}"
_EVENTS = f"""
SELECT position, message, NULL, NULL, NULL, NULL, NULL, NULL FROM _messages
WHERE {_IN_THE_TRACE} AND message IS NOT NULL
UNION ALL SELECT position, reply, NULL, NULL, NULL, NULL, NULL, NULL FROM _model_calls
WHERE {_IN_THE_TRACE} AND reply IS NOT NULL
UNION ALL SELECT position, NULL, name, arguments, raw_arguments, result, error, told
FROM _tool_calls WHERE trial = ?1 AND position >= 0 ORDER BY position"""

CONTAINS = """instr(coalesce(
    (SELECT iif(is_packed, unpacked(text), text) FROM _texts WHERE trial = t.id), text_of(t.id)
), ?)"""
"""SQL for whether the trial `t` contains a `normalized` phrase. It needs `add_functions`."""


def add_functions(db: sqlite3.Connection) -> None:
    db.create_function("unpacked", 1, zlib.decompress)
    db.create_function("text_of", 1, lambda trial: _folded_text(db, trial))


def save(db: sqlite3.Connection, trial: int) -> None:
    text = _folded_text(db, trial)
    is_packed = len(text) >= _COMPRESSED_FROM
    values = (trial, is_packed, zlib.compress(text, 1) if is_packed else text)
    db.execute("INSERT OR REPLACE INTO _texts VALUES (?, ?, ?)", values)


def normalized(phrase: str) -> bytes:
    return _fold(_line(phrase)).encode()


def excerpt(db: sqlite3.Connection, trial: int, phrase: str) -> tuple[str, str, str] | None:
    """Return the text before the first match, the match as it was written, and the text after."""
    wanted = _fold(_line(phrase))
    for line in lines_of(db, trial):
        at = _fold(line).find(wanted)
        if at < 0:
            continue
        start, end = _unfolded(line, at, at + len(wanted))
        before, after = line[:start], line[end:]
        if len(before) > _BEFORE:
            before = "…" + before[-_BEFORE:]
        if len(after) > _AFTER:
            after = after[:_AFTER] + "…"
        return before, line[start:end], after
    return None


def _unfolded(line: str, start: int, end: int) -> tuple[int, int]:
    """Map a range of the case-folded line to the line itself. Folding turns ß into ss."""

    def folded_length(length: int) -> int:
        return len(_fold(line[:length]).rstrip())

    lengths = range(len(line) + 1)
    first = bisect_right(lengths, start, key=folded_length) - 1
    return first, bisect_left(lengths, end, key=folded_length)


def _folded_text(db: sqlite3.Connection, trial: int) -> bytes:
    """Join a trial's lines. A phrase has no line break, so it never matches across two."""
    return _fold("\n".join(lines_of(db, trial))).encode()


def lines_of(db: sqlite3.Connection, trial: int) -> list[str]:
    return [_line(text) for text in dict.fromkeys(_texts(db, trial)) if text]


def _texts(db: sqlite3.Connection, trial: int) -> Iterator[str | None]:
    """Yield the texts of a trial's messages and tool calls in order, then those of its ending.

    A text is given as it is stored, and also as a trace shows it.
    """
    for _, stored, name, arguments, raw, result, error, told in db.execute(_EVENTS, (trial,)):
        if stored:
            message = codec.read_message(stored)
            texts = [message.content, message.reasoning]
            if message.role == "assistant":
                texts.append(_EMPHASIS.sub("", message.content))
            for request in message.requests:
                texts += [call_text(request), request.raw]
        else:
            call = ToolCall(0, "", name, json.loads(arguments), raw)
            texts = [call_text(call), jsontext.show(call.arguments), raw, result, told]
            if error is not None:
                texts += [error, f"Error: {error}"]
        for text in filter(None, texts):
            # JSON's escapes hide line breaks and letters, so such a text is searched both ways.
            if "\\" in text and text.lstrip().startswith(("{", "[", '"', "```")):
                yield _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
            yield text
    sql = "SELECT output, error, task_id FROM _trials WHERE id = ?"
    yield from db.execute(sql, (trial,)).fetchone()


def _line(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(encodable(text).split()))


def _fold(text: str) -> str:
    """Drop what a search ignores: case, and the spaces that indenting JSON or a call adds."""
    for spaced in _SPACED_SIGNS:
        text = text.replace(spaced, spaced.strip())
    return text.replace("İ", "i").casefold()  # casefold alone keeps the Turkish dot as a mark
