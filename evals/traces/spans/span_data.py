"""What a span says of a call, wherever the GenAI conventions of its year put it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from evals.core.messages import Message
from evals.traces.messages.genai import read_choices, read_entries, without_withheld
from evals.traces.messages.parts import is_failure, text_of
from evals.traces.spans import conventions, openinference
from evals.traces.spans.conventions import NAMES, TOOL_OPERATION, attributes, lookup
from evals.traces.spans.documents import documents_in
from evals.traces.values import as_list, as_text, numbered, parsed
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
        return self.get("operation") in conventions.MODEL_OPERATIONS

    @property
    def is_tool_call(self) -> bool:
        return bool(self.get("operation") == TOOL_OPERATION)

    @property
    def is_embedding(self) -> bool:
        return bool(self.get("operation") == conventions.EMBEDDING_OPERATION)

    @property
    def is_retrieval(self) -> bool:
        return bool(self.get("operation") == conventions.RETRIEVAL_OPERATION)


class InputCache:
    """The last request of a trace. The next mostly repeats it, so only what it adds is parsed."""

    def __init__(self) -> None:
        self._start = ""
        self._messages: list[Message] = []

    def messages_in(self, text: Any) -> list[Message] | None:
        """Read a request's messages. Return None unless the text is a whole list in JSON."""
        if not (isinstance(text, str) and text.startswith("[") and text.endswith("]")):
            return None
        known, rest = [], text
        if self._start and text.startswith(self._start):
            known, rest = self._messages, "[" + text.removeprefix(self._start)
        entries = as_list(rest)
        if not entries:
            return None
        self._start, self._messages = f"{text[:-1]},", known + read_entries(entries)
        return self._messages


def read_span(
    given: Mapping[str, Any],
    events: Iterable[SpanEvent],
    start: int,
    end: int,
    error: str | None,
    cache: InputCache | None = None,
) -> SpanData:
    """Read a span from its attributes and events. The times are in nanoseconds."""
    events = list(events)
    values: JsonObject = {}
    for name, fields in events:
        if name in conventions.ATTRIBUTE_EVENTS:
            values.update(fields)
    values = openinference.as_genai(without_withheld({**values, **given}))
    said, choices = _in_events(values, events)
    choices = _output(values) or choices
    sent = cache.messages_in(lookup(values, "input")) if cache else None
    has_input = sent is not None
    if sent is None:
        entries = _input(values) or said
        sent, has_input = read_entries(entries), bool(entries)
    operation = _operation(values, has_messages=has_input or bool(choices))
    if operation is None and any(name in conventions.RESULT_EVENTS for name, _ in events):
        operation = conventions.RETRIEVAL_OPERATION
    if operation == conventions.RETRIEVAL_OPERATION:
        values |= attributes(documents=documents_in(values, events))
    if operation == TOOL_OPERATION:
        values |= _tool_attributes(values, said, choices)
        sent, choices = [], []
        if error is None and lookup(values, "error"):
            error = as_text(lookup(values, "result") or lookup(values, "error"))
    instructions = [one for one in _instructions(values) if one.content and one not in sent]
    reply = read_choices(choices)
    return SpanData(
        attributes=values | attributes(operation=operation, finish=_finish(values, choices)),
        started_at=start / 1e9,
        duration_ms=(end - start) / 1e6,
        error=error,
        sent=(*instructions, *sent),
        reply=reply,
        is_clipped=reply is not None and _is_clipped(reply.content, given, events),
    )


def _operation(values: JsonObject, has_messages: bool) -> str | None:
    """Find the operation. The first conventions did not name it, so other attributes must tell."""
    named = lookup(values, "operation")
    if named is not None:
        return conventions.OPERATIONS.get(str(named), str(named))
    if openinference.KIND in values:
        return None
    if NAMES["tool"][0] in values:
        return TOOL_OPERATION
    if has_messages and (lookup(values, "model") or lookup(values, "provider")):
        return "chat"
    return "chat" if lookup(values, "model") and lookup(values, "output_tokens") else None


def _in_events(values: JsonObject, events: list[SpanEvent]) -> tuple[list[Any], list[Any]]:
    """Return the messages and the choices that have an event each."""
    in_attribute = [one for one in as_list(lookup(values, "events")) if isinstance(one, Mapping)]
    if in_attribute:
        events = [(str(lookup(one, "event_name")), one) for one in in_attribute]
    said, choices = [], []
    for name, fields in events:
        body = parsed(lookup(fields, "event_body"))
        if not isinstance(body, Mapping):
            body = fields
        if name in conventions.MESSAGE_EVENTS:
            said.append({"role": conventions.MESSAGE_EVENTS[name], **body})
        elif name == conventions.CHOICE_EVENT:
            choices.append(body)
    return said, sorted(choices, key=lambda choice: str(choice.get("index") or 0))


def _input(values: JsonObject) -> list[Any]:
    given, prompt = lookup(values, "input"), lookup(values, "prompt")
    return (
        as_list(given)
        or _before_truncation(given)
        or numbered(values, NAMES["prompt"][0])
        or _messages_or_text(prompt)
        or _before_truncation(prompt)
    )


def _output(values: JsonObject) -> list[Any]:
    choices = as_list(lookup(values, "output")) or numbered(values, NAMES["completion"][0])
    if choices:
        return choices
    text, calls = lookup(values, "reply_text"), lookup(values, "reply_calls")
    if text is None and calls is None:
        return _messages_or_text(lookup(values, "completion"))
    reasoning = lookup(values, "reply_reasoning")
    return [{**_text_message(text), "tool_calls": calls, "reasoning": reasoning}]


def _messages_or_text(value: Any) -> list[Any]:
    whole = parsed(value)
    match whole:
        case None:
            return []
        case {"messages": [*entries]} | {"choices": [*entries]} if _are_messages(entries):
            return entries
        case str() if whole == value and _OPENS_MESSAGES.match(whole):  # JSON that was cut short
            return []
    entries = as_list(whole)
    return entries if _are_messages(entries) else [_text_message(value)]


def _are_messages(entries: list[Any]) -> bool:
    """Tell messages from an answer in JSON, which may have a `role` or a `message` too."""
    for entry in entries:
        match entry:
            case {"message": {"content": _} | {"tool_calls": _}}:
                return True
            case {"role": _} if entry.keys() & {"content", "parts", "tool_calls"}:
                return True
    return False


def _before_truncation(text: Any) -> list[Any]:
    """Return the whole messages in JSON that was cut short."""
    if text is None:
        return []
    try:
        entries = from_json(text, allow_partial=True)
    except (TypeError, ValueError):
        return []
    return entries[:-1] if isinstance(entries, list) else []


def _text_message(text: Any) -> JsonObject:
    return {"parts": [{"type": "text", "content": text}]}


def _instructions(values: JsonObject) -> list[Message]:
    given = lookup(values, "instructions")
    if given is None:
        return []
    entries = as_list(given)
    if not entries:
        entries = [_text_message(given)]
    elif not _are_messages(entries):
        entries = [{"parts": entries}]
    return read_entries(entries, "system")


def _finish(values: JsonObject, choices: list[Any]) -> str | None:
    """Return the first choice's finish reason, as one word in lower case."""
    own = (choice.get("finish_reason") for choice in choices if isinstance(choice, Mapping))
    given = next(filter(None, own), None) or lookup(values, "finish")
    reason = (as_list(given) or [given])[0]
    if not reason:
        return None
    return str(reason).lower().replace("-", "_").rpartition(".")[2]


def _tool_attributes(values: JsonObject, said: list[Any], choices: list[Any]) -> JsonObject:
    """Find a tool's arguments and result, which Strands puts in events and OpenLLMetry wraps."""
    arguments, result = lookup(values, "arguments"), lookup(values, "result")
    if arguments is None:
        match parsed(lookup(values, "signature")):
            case {"args": [], "kwargs": arguments} | {"input_str": _, "inputs": arguments}:
                pass
            case {"args": _, "kwargs": _} | {"input_str": _} | None:  # names were not recorded
                arguments = said[0].get("content") if said else None
            case arguments:
                pass
    if result is None and (reply := read_choices(choices)):
        result = reply.content
    match parsed(arguments):
        case {"type": "tool_call", "name": _, "args": dict(inner)}:  # LangChain's whole call
            arguments = inner
    message = _langchains_message(parsed(result))
    if message is None:
        return attributes(arguments=arguments, result=result)
    return attributes(
        arguments=arguments,
        result=text_of(message.get("content")),
        call_id=lookup(values, "call_id") or message.get("tool_call_id"),
        error="tool_error" if is_failure(message) else None,
    )


def _langchains_message(result: Any) -> Mapping[str, Any] | None:
    """Find the message in which LangChain wraps a tool's result and says whether it failed."""
    match result:
        case {"content": _, "tool_call_id": _}:
            return dict(result)
        case {"type": "tool", "data": inner} | {"lc": _, "kwargs": inner} | {"output": inner}:
            return _langchains_message(inner)
    return None


def _is_clipped(reply: str, given: Mapping[str, Any], events: list[SpanEvent]) -> bool:
    """Guess whether a limit on attributes cut the reply: no text is longer, and others as long."""
    texts = {value for value in given.values() if isinstance(value, str)}
    for _, fields in events:
        texts.update(value for value in fields.values() if isinstance(value, str))
    if reply not in texts or len(reply) < max(_SHORTEST_LIMIT, *map(len, texts)):
        return False
    return len(reply) in _USUAL_LIMITS or sum(len(text) == len(reply) for text in texts) > 1
