"""Small helpers for text that came from a user, a model or a tool."""

import re
import sys
from collections.abc import Sequence

_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPED_LETTER = re.compile(r"\\u([0-9a-fA-F]{4})")
_ESCAPED_SPACE = re.compile(r"\\[nrt]|\x1b\[[0-9;]*m")


def encodable(text: str) -> str:
    """Spell out lone surrogates, which SQLite and providers both refuse."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def visible(text: str) -> str:
    """Spell out the characters that would steer a terminal or break a document."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def tell(message: str) -> None:
    """Print a note on stderr."""
    print(visible(message), file=sys.stderr)


def clip(text: str, length: int = 80) -> str:
    """Shorten text to one line of at most `length` characters."""
    line = " ".join(text[: length * 20].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def words_of(text: str) -> str:
    """Reduce text to its words, which stay the same when it is wrapped, framed or put into JSON.

    Each word has a space on both sides, so that `in` finds whole words.
    """
    text = _ESCAPED_LETTER.sub(lambda match: chr(int(match[1], 16)), text)
    words = re.findall(r"\w+", _ESCAPED_SPACE.sub(" ", text).casefold())
    return f" {' '.join(words)} "


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clip(name) for name in names[:most]) + rest
