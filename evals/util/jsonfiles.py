"""Files of JSON records: one a line, spread over lines, or all in one array."""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

from evals.util import jsontext
from evals.util.errors import InputError, warn
from evals.util.files import read_text
from evals.util.origin import Origin

# Space, commas, comment lines and Markdown fences.
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff]+|(?:#|//|```)[^\n]*)*")
_MESSAGE_LIST = re.compile(r'\[\s*\{\s*"(role|content)"\s*:')
_LENIENT = json.JSONDecoder(parse_constant=lambda name: None)


@dataclass(frozen=True, slots=True)
class Record:
    value: Any
    text: str
    origin: Origin


def read_records(path: Path) -> Iterator[Record]:
    return _records(read_text(path), path, strict=True)


def stream_records(file: IO[bytes], path: Path) -> Iterator[Record]:
    """Another tool's log, a line at a time for as long as each line is a record.

    NaN is read as null, and a last line that is cut off is left out with a warning.
    """
    done = start = 0
    for data in file:
        try:
            text = data.decode("utf-8-sig").removesuffix("\n")
            records = list(_records(text, path, strict=False, line=done + 1))
        except (UnicodeDecodeError, InputError):
            break
        yield from records
        done, start = done + 1, start + len(data)
    else:
        return
    file.seek(start)
    yield from _records(_rest(file, path, done), path, False, done + 1, may_be_cut=True)


def _rest(file: IO[bytes], path: Path, lines_done: int) -> str:
    data = file.read()
    if b"\0" not in data[:4]:  # as it is in UTF-16
        # This decoder leaves out a last character that is cut in two.
        with contextlib.suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder("utf-8-sig")().decode(data)
            return text.replace("\r\n", "\n").replace("\r", "\n")
    if not path.is_file():
        raise InputError(f"{path} is not UTF-8. Save it as a file, or convert it.")
    return read_text(path).split("\n", lines_done)[-1]


def _records(
    text: str, path: Path, strict: bool, line: int = 1, may_be_cut: bool = False
) -> Iterator[Record]:
    parse_at = jsontext.parse_at if strict else _LENIENT.raw_decode
    first_line, counted, end, in_array = line, 0, 0, False
    while (start := _skip(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        origin = Origin(str(path), {(): line})
        is_bracket = text[start] == ("]" if in_array else "[")
        if is_bracket and (strict or not _MESSAGE_LIST.match(text, start)):
            in_array, end = not in_array, start + 1
            continue
        try:
            value, end = parse_at(text, start)
        except json.JSONDecodeError as error:
            if may_be_cut and line > 1 and not in_array and _is_cut_line(text[start:].rstrip()):
                warn(f"{path}, line {line} is cut off, and was left out.")
                return
            raise origin.error(_advice(error, line, first_line)) from None
        except (ValueError, RecursionError) as error:
            raise origin.error(f"not valid JSON: {error}.") from None
        yield Record(value, text[start:end], origin)
    if in_array:
        raise Origin(str(path), {(): line}).error('the file ends before its "]". Is it cut off?')


def _skip(text: str, position: int) -> int:
    match = _BETWEEN_RECORDS.match(text, position)
    return match.end() if match else position


def _is_cut_line(text: str) -> bool:
    """Tell whether more text could make a record of it."""
    if "\n" in text or not text.startswith(("{", "[")):
        return False
    try:
        from_json(text)
    except ValueError as error:
        return str(error).startswith("EOF")
    return False


def _advice(error: json.JSONDecodeError, line: int, first_line: int) -> str:
    at = error.lineno + first_line - 1
    place = f"column {error.colno}" if at == line else f"line {at}"
    if error.doc[: error.pos].rstrip().endswith(",") and error.doc[error.pos :][:1] in "}]":
        return f"not valid JSON at {place}: remove the comma before the bracket."
    return f"not valid JSON at {place}: {error.msg}."
