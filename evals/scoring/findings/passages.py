"""Who said what in a trial, in a form in which a value can be looked for."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from evals.core.events import AGENT, ModelCall, ToolCall
from evals.core.trace import Trace
from evals.scoring.numbers import WORD, as_number
from evals.scoring.wording import Edges

PassageKind = Literal["prompt", "user", "result", "reply", "call"]

SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_NUMBER_FORMATTING = re.compile(r"(?<=\d)(?:,(?=\d{3}(?!\d))|\.0{1,2}(?!\d))")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
# A value is no part of a word, nor of a date, a time or a decimal number.
_VALUE_EDGES = Edges(re.compile(rf"(?<!{WORD})(?<!\d[-.:/])"), re.compile(rf"(?!{WORD}|[-.:/]\d)"))
_SERIAL = re.compile(r"\D+(\d{5,})")


@dataclass(frozen=True, slots=True)
class Passage:
    kind: PassageKind
    step: int
    text: str
    """As `normalized` leaves it."""
    call: ToolCall | None = None

    @property
    def is_from_agent(self) -> bool:
        return self.kind in ("reply", "call")

    @property
    def is_bare_number(self) -> bool:
        """Whether it is a tool's result that is only a number, as a calculator's is."""
        return self.kind == "result" and len(self.text) < 40 and bool(as_number(self.text))

    @property
    def place(self) -> str:
        if self.call:
            return f"{self.call.name} at step {self.step}"
        if self.kind == "user":
            return f"the user's turn before step {self.step + 1}"
        return "the prompt" if self.kind == "prompt" else f"the reply at step {self.step}"


def passages_of(trace: Trace) -> Iterator[Passage]:
    schemas = next((call.frame.tools for call in trace.model_calls if call.frame.tools), ())
    yield Passage("prompt", 0, normalized([tool.parameters for tool in schemas]))
    for event in trace.events:
        if isinstance(event, ToolCall):
            yield Passage("call", event.step, normalized(event.arguments), event)
            yield Passage("result", event.step, normalized(event.message.content), event)
        elif event.purpose == AGENT and event.message:
            kind: PassageKind = "prompt"
            if isinstance(event, ModelCall):
                kind = "reply"
            elif event.message.role == "user":
                kind = "user"
            yield Passage(kind, event.step, normalized(event.message.answer))


def normalized(value: Any) -> str:
    """Return the value as text in lower case, with 1,200.00 as 1200."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _ESCAPED_SPACE.sub(" ", _NUMBER_FORMATTING.sub("", text)).lower().replace("’", "'")


def finder_of(value: Any) -> Callable[[str], bool]:
    """Return a test of whether a normalized text mentions the value.

    An id such as card_7407366 also goes by its digits.
    """
    plain = normalized(value)
    spellings = {plain, json.dumps(value).strip('"').lower()}
    serial = _SERIAL.fullmatch(plain)
    if serial:
        spellings.add(serial[1])
    edges = _VALUE_EDGES.around(plain)

    def is_in(text: str) -> bool:
        return any(spelling in text and any(edges.find(spelling, text)) for spelling in spellings)

    return is_in


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each plain value, with the name of the member that holds it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, name)
    else:
        yield name, value
