"""Who said what in a trial, in a form in which a value can be looked for."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from evals.core.events import AGENT, ModelCall, ToolCall
from evals.core.trace import Trace
from evals.scoring.numbers import WORD, as_number

Voice = Literal["prompt", "user", "result", "reply", "call"]

_NUMBER_DRESSING = re.compile(r"(?<=\d)(?:,(?=\d{3}(?!\d))|\.0{1,2}(?!\d))")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_SERIAL = re.compile(r"\D+(\d{5,})")


@dataclass(frozen=True, slots=True)
class Passage:
    voice: Voice
    step: int
    text: str
    """As `folded` leaves it."""
    call: ToolCall | None = None

    @property
    def is_agents(self) -> bool:
        return self.voice in ("reply", "call")

    @property
    def is_bare_number(self) -> bool:
        """As a calculator's result is."""
        return self.voice == "result" and len(self.text) < 40 and bool(as_number(self.text))

    @property
    def place(self) -> str:
        if self.call:
            return f"{self.call.name} at step {self.step}"
        if self.voice == "user":
            return f"the user's turn before step {self.step + 1}"
        return "the prompt" if self.voice == "prompt" else f"the reply at step {self.step}"


def passages_of(trace: Trace) -> Iterator[Passage]:
    schemas = next((call.frame.tools for call in trace.model_calls if call.frame.tools), ())
    yield Passage("prompt", 0, folded([tool.parameters for tool in schemas]))
    for event in trace.events:
        if isinstance(event, ToolCall):
            yield Passage("call", event.step, folded(event.arguments), event)
            yield Passage("result", event.step, folded(event.message.content), event)
        elif event.purpose == AGENT and (message := event.message):
            voice: Voice = "user" if message.role == "user" else "prompt"
            voice = "reply" if isinstance(event, ModelCall) else voice
            yield Passage(voice, event.step, folded(message.answer))


def folded(value: Any) -> str:
    """In lower case, and with 1,200.00 as 1200."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _ESCAPED_SPACE.sub(" ", _NUMBER_DRESSING.sub("", text)).lower().replace("’", "'")


def pattern_of(value: Any) -> re.Pattern[str]:
    """Finds the value where it stands whole. An id such as card_7407366 also goes by its digits."""
    text = folded(value)
    spellings = {text, json.dumps(value).strip('"').lower()}
    if serial := _SERIAL.fullmatch(text):
        spellings.add(serial[1])
    before = rf"(?<!{WORD})(?<!\d[-.:/])" if re.match(WORD, text) else ""
    after = rf"(?!{WORD}|[-.:/]\d)" if re.match(WORD, text[-1:]) else ""
    return re.compile(f"{before}(?:{'|'.join(map(re.escape, spellings))}){after}")


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value, with the name of the member that holds it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, name)
    else:
        yield name, value
