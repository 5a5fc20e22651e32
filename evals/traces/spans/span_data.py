"""What a span says of a call, wherever the GenAI conventions of its year put it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from evals.core.messages import Message
from evals.traces.messages.genai import listed, messages_of, parsed, reply_in
from evals.traces.spans import openinference
from evals.traces.spans.conventions import (
    ATTRIBUTE_EVENTS,
    CHOICE_EVENT,
    MESSAGE_EVENTS,
    MODEL_OPERATIONS,
    NAMES,
    OPERATIONS,
    TOOL_OPERATION,
    WITHHELD,
    attributes,
    lookup,
    numbered,
)
from evals.util.jsontext import JsonObject

SpanEvent = tuple[str, Mapping[str, Any]]
"""The name and the fields of a span's event, or of a log record that belongs to the span."""

_OPENS_MESSAGES = re.compile(r'\s*(\[\s*)?\{\s*"(role|parts|content|messages?|choices)"')
_SHORTEST_LIMIT = 64
_USUAL_LIMITS = {4095, *(2**power for power in range(8, 21)), *range(500, 100_001, 500)}


@dataclass(frozen=True, slots=True)
class SpanData:
    attributes: Mapping[str, Any]
    started_at: float
    duration_ms: float
    error: str | None = None
    sent: tuple[Message, ...] = ()
    reply: Message | None = None
    """None if it was not recorded."""
    is_clipped: bool = False
    """Whether the reply's text seems cut by a limit on the length of attributes."""

    def get(self, what: str) -> Any:
        return lookup(self.attributes, what)

    @property
    def ended_at(self) -> float:
        return self.started_at + self.duration_ms / 1000

    @property
    def is_model_call(self) -> bool:
        return self.get("operation") in MODEL_OPERATIONS

    @property
    def is_tool_call(self) -> bool:
        return bool(self.get("operation") == TOOL_OPERATION)


class Requests:
    """Those of one trace. Each mostly repeats the last, so only what it adds is parsed."""

    def __init__(self) -> None:
        self._start = ""
        self._messages: list[Message] = []

    def messages_in(self, text: Any) -> list[Message] | None:
        """None unless the text is a whole list in JSON."""
        if not (isinstance(text, str) and text.startswith("[") and text.endswith("]")):
            return None
        goes_on = self._start and text.startswith(self._start)
        if not (entries := listed(f"[{text[len(self._start) :]}" if goes_on else text)):
            return None
        added = [message for entry in entries for message in messages_of(entry)]
        self._start, self._messages = f"{text[:-1]},", self._messages + added if goes_on else added
        return self._messages


def read_span(
    given: Mapping[str, Any],
    events: Iterable[SpanEvent],
    start: int,
    end: int,
    error: str | None,
    requests: Requests | None = None,
) -> SpanData:
    """The times are in nanoseconds."""
    events = list(events)
    lifted = {
        k: v for name, fields in events if name in ATTRIBUTE_EVENTS for k, v in fields.items()
    }
    values = {k: v for k, v in {**lifted, **given}.items() if v not in WITHHELD}
    values = openinference.as_genai(values)
    said, choices = _in_events(values, events)
    sent = requests.messages_in(lookup(values, "input")) if requests else None
    entries = _input(values) or said if sent is None else []
    choices = _output(values) or choices
    operation = _operation(values, bool(sent is not None or entries or choices))
    if operation == TOOL_OPERATION:
        values = values | _of_tool(values, said, choices)
        sent, entries, choices = [], [], []
    sent = sent or [message for entry in entries for message in messages_of(entry)]
    instructions = [m for m in _instructions(values) if m.content and m not in sent]
    reply = reply_in(choices)
    return SpanData(
        values | attributes(operation=operation, finish=_finish(values, choices)),
        start / 1e9,
        (end - start) / 1e6,
        error,
        (*instructions, *sent),
        reply,
        bool(reply and _is_clipped(reply.content, [given, *(fields for _, fields in events)])),
    )


def _operation(values: JsonObject, has_messages: bool) -> str | None:
    """The first conventions had no name for it, so it shows only in what else the span holds."""
    if (named := lookup(values, "operation")) is not None:
        return OPERATIONS.get(str(named), str(named))
    if openinference.KIND in values:
        return None
    if NAMES["tool"][0] in values:
        return TOOL_OPERATION
    if has_messages and (lookup(values, "model") or lookup(values, "provider")):
        return "chat"
    return "chat" if lookup(values, "model") and lookup(values, "output_tokens") else None


def _in_events(values: JsonObject, events: list[SpanEvent]) -> tuple[list[Any], list[Any]]:
    """The messages and the choices that have an event each."""
    held = (one for one in listed(lookup(values, "events")) if isinstance(one, Mapping))
    said, choices = [], []
    for name, fields in [(str(lookup(one, "event_name")), one) for one in held] or events:
        body = parsed(lookup(fields, "event_body"))
        body = body if isinstance(body, Mapping) else fields
        if name in MESSAGE_EVENTS:
            said.append({"role": MESSAGE_EVENTS[name], **body})
        elif name == CHOICE_EVENT:
            choices.append(body)
    return said, sorted(choices, key=lambda choice: str(choice.get("index") or 0))


def _input(values: JsonObject) -> list[Any]:
    given, prompt = lookup(values, "input"), lookup(values, "prompt")
    return (
        listed(given)
        or _before_the_cut(given)
        or numbered(values, NAMES["prompt"][0])
        or _messages_or_text(prompt)
        or _before_the_cut(prompt)
    )


def _output(values: JsonObject) -> list[Any]:
    if choices := listed(lookup(values, "output")):
        return choices
    if choices := numbered(values, NAMES["completion"][0]):
        return choices
    text, calls = lookup(values, "reply_text"), lookup(values, "reply_calls")
    if text is None and calls is None:
        return _messages_or_text(lookup(values, "completion"))
    reasoning = lookup(values, "reply_reasoning")
    return [{**_saying(text), "tool_calls": calls, "reasoning": reasoning}]


def _messages_or_text(value: Any) -> list[Any]:
    match whole := parsed(value):
        case None:
            return []
        case {"messages": [*entries]} | {"choices": [*entries]} if _are_messages(entries):
            return entries
        case str() if whole == value and _OPENS_MESSAGES.match(whole):  # JSON that was cut short
            return []
    return entries if _are_messages(entries := listed(whole)) else [_saying(value)]


def _are_messages(entries: list[Any]) -> bool:
    """An answer in JSON may have a `role` or a `message` too, but not with what goes with it."""

    def is_message(entry: Any) -> bool:
        match entry:
            case {"message": {"content": _} | {"tool_calls": _}}:
                return True
            case {"role": _}:
                return not entry.keys().isdisjoint(("content", "parts", "tool_calls"))
        return False

    return any(map(is_message, entries))


def _before_the_cut(text: Any) -> list[Any]:
    """The whole messages in JSON that was cut short."""
    if text is None:
        return []
    try:
        entries = from_json(text, allow_partial=True)
    except (TypeError, ValueError):
        return []
    return entries[:-1] if isinstance(entries, list) else []


def _saying(text: Any) -> JsonObject:
    return {"parts": [{"type": "text", "content": text}]}


def _instructions(values: JsonObject) -> Iterable[Message]:
    if (given := lookup(values, "instructions")) is None:
        return ()
    parts = listed(given)
    entries = parts if _are_messages(parts) else [{"parts": parts} if parts else _saying(given)]
    return (message for entry in entries for message in messages_of(entry, "system"))


def _finish(values: JsonObject, choices: list[Any]) -> str | None:
    """As one word, of the choice that is read."""
    own = (choice.get("finish_reason") for choice in choices if isinstance(choice, Mapping))
    given = next(filter(None, own), None) or lookup(values, "finish")
    reasons = listed(given) or [given]
    return str(reasons[0]).lower().replace("-", "_").rpartition(".")[2] if reasons[0] else None


def _of_tool(values: JsonObject, said: list[Any], choices: list[Any]) -> JsonObject:
    """Strands puts a tool's arguments and result in events, and OpenLLMetry wraps the arguments."""
    arguments, result = lookup(values, "arguments"), lookup(values, "result")
    if arguments is None:
        match parsed(lookup(values, "signature")):
            case {"args": [], "kwargs": arguments} | {"input_str": _, "inputs": arguments}:
                pass
            case {"args": _, "kwargs": _} | {"input_str": _} | None:  # names were not recorded
                arguments = said[0].get("content") if said else None
            case arguments:
                pass
    if result is None and (reply := reply_in(choices)):
        result = reply.content
    return attributes(arguments=arguments, result=result)


def _is_clipped(reply: str, holders: list[Mapping[str, Any]]) -> bool:
    """A limit leaves no mark, but no text is longer than it, and all that it cut are as long."""
    texts = {value for fields in holders for value in fields.values() if isinstance(value, str)}
    if reply not in texts or len(reply) < max(_SHORTEST_LIMIT, *map(len, texts)):
        return False
    return len(reply) in _USUAL_LIMITS or sum(len(text) == len(reply) for text in texts) > 1
