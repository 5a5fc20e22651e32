"""Server-sent events, in which every wire format streams."""

import codecs
import re
from itertools import pairwise

from evals.util import jsontext
from evals.util.jsontext import JsonObject

EVENT_ENDINGS = (b"\n\n", b"\n\r\n", b"\r\r")
_END_OF_EVENT = re.compile(b"|".join(EVENT_ENDINGS))


def take_events(buffer: bytearray, chunk: bytes) -> list[bytes]:
    """Return the events that a chunk completes, with their blank lines, and buffer the rest."""
    unsearched = max(len(buffer) - 2, 0)  # an ending may have begun there
    buffer += chunk
    ends = [0, *(match.end() for match in _END_OF_EVENT.finditer(buffer, unsearched))]
    events = [bytes(buffer[start:end]) for start, end in pairwise(ends)]
    del buffer[: ends[-1]]
    return events


def read_event(event: bytes) -> JsonObject:
    """Parse an event's data. A comment, or data that is no JSON object, gives an empty object."""
    lines = event.removeprefix(codecs.BOM_UTF8).splitlines()
    data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
    if data == b"[DONE]":
        return {"type": "done"}
    try:
        value = jsontext.parse_unchanged(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def write_event(data: JsonObject) -> bytes:
    kind = data.get("type")
    name = f"event: {kind}\n" if isinstance(kind, str) and kind.isprintable() else ""
    return f"{name}data: {jsontext.compact(data)}\n\n".encode()
