"""Values that are a trial's own, such as its temporary folder, and swapping them for another's.

A model repeats such values in its replies. So a reply that another trial takes over gets that
trial's values, and two trials are compared as if they had had the same ones.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from evals.core.events import ModelCall, ToolCall
from evals.core.messages import Message, ToolRequest
from evals.core.request import Request
from evals.models.wire.gemini import comparable_contents
from evals.secrets import hide_in_error, secrets_in_variables, spellings_of, without_secrets
from evals.secrets.credentials import KEY_SHAPE
from evals.util import jsontext
from evals.util.jsontext import JsonObject

Variables = Mapping[str, str]
Record = TypeVar("Record")

_WORD = re.compile(r"[\w-]+")
_PORT = re.compile(r"(?<=:)\d{4,5}\b")
_SHORTEST_WITH_DIGIT = 5
_SHORTEST = 8
_SIGNATURES = ("signature", "encrypted_content")
_PROVIDERS_OWN = ("id", "usage", "created", "created_at", "vectors", "usageMetadata", "responseId")

# Where a client puts the ids that it makes up for each session. They change no reply.
_LABELS = (
    "metadata",
    "client_metadata",
    "user",
    "user_id",
    "prompt_cache_key",
    "safety_identifier",
    "session_id",
    "litellm_session_id",
    "litellm_trace_id",
)
_MESSAGE_LABELS = ("internal_chat_message_metadata_passthrough",)  # Codex's id of the turn
HISTORIES = ("messages", "input", "contents")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Codex and Gemini CLI put these around a command's output.
_RUN_DETAILS = re.compile(
    r"^(?:Chunk ID: \w+|Wall time:? [\d.]+ seconds|Process Group PGID: \d+)$\n?", re.MULTILINE
)
# Codex gives each item that it writes itself an id of this form.
_CLIENTS_ITEM_ID = re.compile(rf"[a-z]+_{_UUID.pattern}")


def variables_from(given: Mapping[str, Any]) -> dict[str, str]:
    """Name the values, and the parts of them, that could not stand in a text by chance.

    A part is a path's folder, a URL's port or a random word. Credentials are left out.
    """
    found: dict[str, str] = {}
    for name, value in given.items():
        if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
            continue
        text = str(value)
        key = name.upper()  # so that "url" is not taken for the agent's key of that name
        public = hide_in_error(without_secrets({key: text})[key], ())
        found |= {key: part for key, part in parts_of(name, public) if part in text}
    return found


def parts_of(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yield the variables that a value which is no credential gives, each after its name."""
    is_port = "port" in name.lower() and _PORT.fullmatch(f":{value}", 1)
    if is_port or _is_distinctive(value):
        yield name, value
    if os.path.isabs(value) and _is_distinctive(os.path.dirname(value)):
        yield f"{name}, folder", os.path.dirname(value)
    words, ports = _WORD.findall(value), _PORT.findall(value)
    for number, word in enumerate(reversed(words), 1):
        if word != value and (word in ports or _is_distinctive(word)):
            yield f"{name}, word -{number}", word


def _is_distinctive(value: str) -> bool:
    has_digit = any(character.isdigit() for character in value)
    return "\n" not in value and len(value) >= (_SHORTEST_WITH_DIGIT if has_digit else _SHORTEST)


def credentials_from(given: Mapping[str, Any], data: Iterable[Any]) -> dict[str, str]:
    """Name the credentials among an environment's variables, but none that stands in the `data`.

    That is what checks read, such as the task. They must still find its values in a stored trace.
    """
    readable = json.dumps(list(data))
    found = {}
    for name, value in given.items():
        for number, secret in enumerate(secrets_in_variables({name: str(value)}), 1):
            if KEY_SHAPE.search(secret) or _escaped(secret) not in readable:
                found[f"{name}, credential {number}"] = secret
    return found


def with_credentials_named(record: Record, credentials: Variables) -> Record:
    """Copy a record with a mark that names each credential in place of its value.

    To a later trial the mark is the variable's old value, so it gets its own credential there.
    """
    if not credentials:
        return record
    marks: dict[str, str] = {}
    for name, secret in credentials.items():
        marks |= dict.fromkeys(spellings_of([secret]), f"[redacted {name}]")
    pattern = re.compile("|".join(map(re.escape, sorted(marks, key=len, reverse=True))))

    def marked(value: Any) -> Any:
        if isinstance(value, str) and pattern.search(value):
            return pattern.sub(lambda match: marks[match[0]], value)
        if isinstance(value, dict):
            return {marked(key): marked(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(marked, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{f.name: marked(getattr(value, f.name)) for f in fields(value)})
        return value

    copy: Record = marked(record)
    return copy


def with_session_ids(variables: Variables, request: Request) -> Variables:
    """Add the ids that a client labels its request with, as it may also put them in a prompt."""
    if request.raw is None:
        return variables
    return {**variables_from(_session_ids_in(request.raw.body)), **variables}


def with_used_variables(call: ModelCall, variables: Variables, request: Request) -> ModelCall:
    """Give a call the variables that stand in its request or reply. No other is ever stored."""
    if not variables:
        return call
    messages = [call.message] if call.message else []
    texts = []
    if request.raw:
        texts.append(jsontext.compact(without_session_ids(request.raw.body)))
    else:
        messages += request.messages
    for message in messages:
        texts += [message.content, *(asked.raw for asked in message.requests)]
    whole = "\n".join(texts)
    used = {
        name: value
        for name, value in variables.items()
        if value in whole or _escaped(value) in whole
    }
    return replace(call, variables=used)


class Swap:
    """Puts the `new` values in place of the `old` ones of the same name. False if none differs."""

    def __init__(self, old: Variables, new: Variables) -> None:
        targets: dict[str, set[str]] = {}
        for name in old.keys() & new.keys():
            targets.setdefault(old[name], set()).add(new[name])
        self._values: dict[str, str] = {}
        for before, (after, *others) in targets.items():
            if before != after and not others:  # a value with two meanings stays
                self._values[_escaped(before)] = _escaped(after)
                self._values[before] = after
        longest_first = sorted(self._values, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_standing_alone, longest_first)))

    def __bool__(self) -> bool:
        return bool(self._values)

    def text(self, text: str) -> str:
        if not self:
            return text
        return self._pattern.sub(lambda match: self._values[match[0]], text)

    def data(self, value: Any) -> Any:
        """Swap within JSON. What a provider has signed stays as it is."""
        if not self:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, dict) and not _is_signed(value):
            return {self.text(key): self.data(item) for key, item in value.items()}
        if isinstance(value, int) and self._values.get(str(value), "").isdecimal():
            return int(self._values[str(value)])
        return value

    def message(self, message: Message) -> Message:
        """Swap within a message, but not in `extra`, which holds the model's signed thoughts."""
        if not self:
            return message
        document = {
            key: value if key in _PROVIDERS_OWN else self.data(value)
            for key, value in message.document.items()
        }
        return replace(
            message,
            content=self.text(message.content),
            commentary=len(self.text(message.content[: message.commentary])),
            written=self.text(message.written),
            requests=tuple(map(self._tool_request, message.requests)),
            results=tuple(map(self.message, message.results)),
            document=document,
        )

    def model_call(self, call: ModelCall) -> ModelCall:
        return replace(call, message=call.message and self.message(call.message))

    def tool_call(self, call: ToolCall) -> ToolCall:
        return replace(
            call,
            arguments=self.data(call.arguments),
            raw_arguments=self.text(call.raw_arguments),
            result=call.result and self.text(call.result),
            error=call.error and self.text(call.error),
            told=call.told and self.text(call.told),
        )

    def _tool_request(self, request: ToolRequest) -> ToolRequest:
        return replace(request, arguments=self.data(request.arguments), raw=self.text(request.raw))


def _is_signed(block: Mapping[str, Any]) -> bool:
    is_thought = str(block.get("type")).startswith(("thinking", "reasoning"))
    return is_thought and any(block.get(key) for key in _SIGNATURES)


def _escaped(value: str) -> str:
    """Write a value as it stands inside a JSON string."""
    return json.dumps(value)[1:-1]


def _standing_alone(value: str) -> str:
    """Make a pattern that finds a value, but not within a longer word or number."""
    pattern = re.escape(value)
    if value[0].isalnum():
        pattern = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])){pattern}"
    if value[-1].isalnum():
        pattern = rf"{pattern}(?![A-Za-z0-9])"
    if value.isdecimal():
        pattern = rf"(?<!\d\.){pattern}(?!\.\d)"
    return pattern


def _session_ids_in(body: JsonObject) -> dict[str, str]:
    """Find the ids in a request's labels, each under a name that is the same in every session."""
    found = {}
    for label in _LABELS:
        value = body.get(label)
        if value is None:
            continue
        if isinstance(value, str):
            found[f"{label} of the request"] = value
        for number, uuid in enumerate(_UUID.findall(jsontext.canonical(value)), 1):
            found[f"{label} of the request, id {number}"] = uuid
    return found


def without_session_ids(body: JsonObject) -> JsonObject:
    plain = {key: value for key, value in body.items() if key not in _LABELS}
    if isinstance(plain.get("contents"), list):
        plain["contents"] = comparable_contents(plain["contents"], _plain_result)
    for key in HISTORIES:
        if isinstance(plain.get(key), list):
            plain[key] = [_plain_item(item) for item in plain[key]]
    return plain


def without_run_details(result: str) -> str:
    """Remove the lines in which a client says how long a tool took, and under which id."""
    return _RUN_DETAILS.sub("", result)


def _plain_item(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    plain = {key: value for key, value in item.items() if key not in _MESSAGE_LABELS}
    is_clients = item.get("role") in ("developer", "user") or "output" in item
    if is_clients and _CLIENTS_ITEM_ID.fullmatch(str(item.get("id"))):
        del plain["id"]
    if "output" in plain:
        plain["output"] = _plain_result(plain["output"])
    return plain


def _plain_result(result: Any) -> Any:
    if isinstance(result, list):
        return [_plain_result(item) for item in result]
    if isinstance(result, dict):
        return {key: _plain_result(item) for key, item in result.items()}
    return without_run_details(result) if isinstance(result, str) else result
