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

from evals.core.events import OUTSIDE_PURPOSES
from evals.store import codec
from evals.util import jsontext
from evals.util.text import encodable

_PACKED_FROM = 2000  # bytes; below this, unpacking would cost a search more than the space is worth
_BEFORE, _AFTER = 60, 120
_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})++')

_IN_THE_TRACE = f"trial = ?1 AND position >= 0 AND purpose NOT IN {tuple(sorted(OUTSIDE_PURPOSES))}"
_EVENTS = f"""
SELECT position, message, NULL, NULL, NULL, NULL, NULL FROM _messages
WHERE {_IN_THE_TRACE} AND message IS NOT NULL
UNION ALL SELECT position, reply, NULL, NULL, NULL, NULL, NULL FROM _model_calls
WHERE {_IN_THE_TRACE} AND reply IS NOT NULL
UNION ALL SELECT position, NULL, name, arguments, raw_arguments, result, error FROM _tool_calls
WHERE trial = ?1 AND position >= 0 ORDER BY position"""

HOLDS = """instr(coalesce(
    (SELECT iif(is_packed, unpacked(text), text) FROM _texts WHERE trial = t.id), text_of(t.id)
), ?)"""
"""Whether the trial `t` holds a `sought` phrase. It needs `add_functions`."""


def add_functions(db: sqlite3.Connection) -> None:
    db.create_function("unpacked", 1, zlib.decompress)
    db.create_function("text_of", 1, lambda trial: _folded_text(db, trial))


def keep(db: sqlite3.Connection, trial: int) -> None:
    text = _folded_text(db, trial)
    is_packed = len(text) >= _PACKED_FROM
    values = (trial, is_packed, zlib.compress(text, 1) if is_packed else text)
    db.execute("INSERT OR REPLACE INTO _texts VALUES (?, ?, ?)", values)


def keep_missing(db: sqlite3.Connection) -> None:
    sql = "SELECT id FROM _trials WHERE id NOT IN (SELECT trial FROM _texts) AND status != ?"
    for [trial] in db.execute(sql, ("running",)).fetchall():
        keep(db, trial)


def sought(phrase: str) -> bytes:
    return _fold(_line(phrase)).encode()


def excerpt(db: sqlite3.Connection, trial: int, phrase: str) -> tuple[str, str, str] | None:
    """The first match as it was written, between the text before it and after it."""
    wanted = _fold(_line(phrase))
    for line in lines_of(db, trial):
        if (at := _fold(line).find(wanted)) >= 0:
            start, end = _unfolded(line, at, at + len(wanted))
            before = ("…" if start > _BEFORE else "") + line[max(start - _BEFORE, 0) : start]
            after = line[end : end + _AFTER] + ("…" if len(line) > end + _AFTER else "")
            return before, line[start:end], after
    return None


def _unfolded(line: str, start: int, end: int) -> tuple[int, int]:
    """Folding lengthens some letters, as ß to ss, which moves all that follows them."""

    def folded_length(length: int) -> int:
        return len(_fold(line[:length]))

    lengths = range(len(line) + 1)
    first = bisect_right(lengths, start, key=folded_length) - 1
    return first, bisect_left(lengths, end, key=folded_length)


def _folded_text(db: sqlite3.Connection, trial: int) -> bytes:
    """No phrase holds a line break, so none matches across two lines."""
    return _fold("\n".join(lines_of(db, trial))).encode()


def lines_of(db: sqlite3.Connection, trial: int) -> list[str]:
    return [_line(text) for text in dict.fromkeys(_texts(db, trial)) if text]


def _texts(db: sqlite3.Connection, trial: int) -> Iterator[str | None]:
    for _, stored, name, arguments, raw, result, error in db.execute(_EVENTS, (trial,)):
        if stored:
            yield from _readings(*codec.texts_of_message(stored))
        else:
            yield from _readings(name, jsontext.show(json.loads(arguments)), raw, result, error)
    sql = "SELECT output, error, task_id FROM _trials WHERE id = ?"
    yield from db.execute(sql, (trial,)).fetchone()


def _readings(*texts: str | None) -> Iterator[str]:
    """Each as it stands and, first, with JSON's escapes read: they hide line breaks and letters."""
    for text in filter(None, texts):
        if "\\" in text and text.lstrip().startswith(("{", "[", '"', "```")):
            yield _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
        yield text


def _line(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(encodable(text).split()))


def _fold(text: str) -> str:
    return text.replace("İ", "i").casefold()  # which would keep the Turkish dot as a mark
