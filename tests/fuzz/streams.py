"""Properties of the readers of streams: the gateway's, for each format, and our loop's."""

import asyncio
import contextlib
import json
from dataclasses import dataclass, replace
from itertools import pairwise
from types import SimpleNamespace
from unittest import mock

from evals.core.messages import Message
from evals.core.model_settings import ModelSettings
from evals.core.request import Frame, RawRequest
from evals.models import direct, forwarding
from evals.models.direct import DirectTransport
from evals.models.failures import ModelError
from evals.models.forwarding import Forwarder, outlet
from evals.models.replies import read_reply
from evals.models.transport import Endpoint, Transport, ask
from evals.models.wire import WIRES
from evals.models.wire.stored import document_of
from evals.util import jsontext
from tests.fuzz import mutation
from tests.support.provider import Reply
from tests.support.wire import Anthropic, Gemini, OpenAI, Responses

WRITERS = {"chat": OpenAI(), "responses": Responses(), "messages": Anthropic(), "gemini": Gemini()}
BODY = {"model": "m", "input": "", "stream": True, "stream_options": {"include_usage": True}}
RARE_FIELDS = [
    ("error", {"message": "Overloaded", "code": 529}),
    ("provider_specific_fields", {"native_finish_reason": "error"}),
    ("x_groq", {"usage": {"prompt_tokens": 1}}),
    ("citation", {"url": "u"}),
    ("reasoning_details", [{"text": "t"}]),
    ("function_call", {"name": "f", "arguments": "{"}),
    ("custom", {"name": "f", "input": "x"}),
    ("incomplete_details", {"reason": "max_output_tokens"}),
    *(("type", kind) for kind in ("error", "done", "refusal", "reasoning", "tool_result")),
    *(("refusal", "No."), ("phase", "commentary"), ("cost", 0.1), ("finish_reason", "length")),
]
_SETTINGS = ModelSettings(model="openai/m", base_url="http://127.0.0.1:9/v1")
_OF_WIRE = {
    "chat": {},
    "responses": {"api": "responses"},
    "messages": {"model": "anthropic/m"},
    "gemini": {"model": "gemini/m"},
}
_loop = asyncio.new_event_loop()


@dataclass
class Client:
    """Stands in for aiohttp's, as a socket would not keep to the borders of these chunks."""

    chunks: list

    @contextlib.asynccontextmanager
    async def request(self, *arguments, **options):
        async def iter_any():
            for chunk in self.chunks:
                yield chunk

        content = SimpleNamespace(iter_any=iter_any)
        yield SimpleNamespace(
            status=200, headers={}, content_type="text/event-stream", content=content
        )

    post = request


class Agent:
    """The side of the gateway that a user's agent reads."""

    def __init__(self):
        self.written, self.held = bytearray(), bytearray()

    def hold(self, data, needs_reply=False):
        self.held += data

    def expect(self, status, headers):
        pass

    async def write(self, data):
        self.written += data


def _outcome(work, chunks):
    """The reply, or the cause of the one exception that may be raised."""
    with (
        mock.patch.object(direct, "open_client", lambda url: Client(chunks)),
        mock.patch.object(forwarding, "open_client", lambda url: Client(chunks)),
    ):
        try:
            return _loop.run_until_complete(work)
        except ModelError as error:
            return error.cause


def through_gateway(wire, chunks):
    """With the bytes that the agent gets at once, and those that wait for the commit."""
    settings, agent = _SETTINGS.model_copy(update=_OF_WIRE[wire]), Agent()

    async def work():
        outlet.set(agent)
        forwarder = Forwarder(settings, Endpoint.of(settings), Transport())
        return (await forwarder.send(wire, RawRequest(BODY), lambda: None))[0]

    return _outcome(work(), chunks), agent.written, agent.held


def in_our_loop(chunks):
    async def work():
        await (transport := DirectTransport(_SETTINGS, Endpoint.of(_SETTINGS))).open()
        response = await ask(transport, BODY, lambda: None)
        with contextlib.suppress(ValueError):
            return read_reply(response.body, Frame())

    return _outcome(work(), chunks)


def gist(reply):
    """Without what may differ between two readings: ids that we make up, and spaces in JSON."""
    if (message := getattr(reply, "message", None)) is None:
        return reply
    calls = [(request.name, request.arguments) for request in message.requests]
    return message.content, message.reasoning, calls, reply.finish, reply.usage


def some_reply(chance):
    """Its wire format, its whole document, and its events."""
    wire = chance.choice(list(WRITERS))
    calls = [
        (f"call_{n}", f"tool_{n}", json.dumps(mutation.some_object(chance, 1), ensure_ascii=False))
        for n in range(chance.choice([0, 0, 1, 3]))
    ]
    document = WRITERS[wire].write(Reply(mutation.some_text(chance), tuple(calls)), BODY)
    return wire, document, list(WRITERS[wire].stream(document, BODY))


def as_bytes(chance, events):
    """In one of the spellings that the standard for server-sent events allows."""
    ends = chance.choice([["\n"], ["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
    field, indent = chance.choice(["data: ", "data:"]), chance.choice([None, None, 0])
    lines, in_ascii = [], chance.random() < 0.5
    for event in events:
        lines += chance.choice([[], [], ["event: x"], [": keep-alive", ""], ["id: 1"]])
        data = (
            event if event == "[DONE]" else json.dumps(event, indent=indent, ensure_ascii=in_ascii)
        )
        lines += [*(field + line for line in data.split("\n")), ""]
    text = chance.choice(["", "", "\ufeff"]) + "".join(line + chance.choice(ends) for line in lines)
    return text.encode(errors="backslashreplace")


def in_chunks(chance, data):
    borders = {chance.randint(0, len(data)) for _ in range(chance.choice([1, 20, 200]))}
    borders |= {
        at for at, byte in enumerate(data[:2000]) if byte in b"\r\n" and chance.random() < 0.5
    }
    return [data[start:end] for start, end in pairwise(sorted({0, *borders, len(data)}))]


def a_stream_gives_its_reply(chance):
    wire, document, events = some_reply(chance)
    data, whole = as_bytes(chance, events), gist(WIRES[wire].read_response(document))
    reply, written, held = through_gateway(wire, in_chunks(chance, data))
    assert gist(reply) == whole
    assert written + held == data
    assert held, "the agent had the end before the call was stored"
    assert wire != "chat" or gist(in_our_loop(in_chunks(chance, data))) == whole
    assert gist(_replayed(wire, reply)) == whole


def a_cut_stream_gives_no_part_of_a_reply(chance):
    wire, document, events = some_reply(chance)
    if chance.random() < 0.3:  # as servers do that write out every field of their types
        events = [event if event == "[DONE]" else {"error": None, **event} for event in events]
    data, whole = as_bytes(chance, events), WIRES[wire].read_response(document)
    reply, _, _ = through_gateway(wire, [data[: chance.randrange(len(data))]])
    assert reply == "transient" or gist(replace(reply, usage=whole.usage)) == gist(whole)


def any_stream_is_read_alike_in_any_chunks(chance):
    wire, _, events = some_reply(chance)
    fields = [*mutation.fields_in(events[:3] + events[-3:]), *RARE_FIELDS * 2]
    if chance.random() < 0.3:
        events = mutation.spliced(chance, events, some_reply(chance)[2])
    for _ in range(chance.randint(0, 3) if events else 0):
        at = chance.choice([0, -1, -2 % len(events), chance.randrange(len(events))])
        events[at] = mutation.with_odd_value(chance, events[at], fields)
    data = as_bytes(chance, events)
    if chance.random() < 0.3:
        data = bytes(mutation.spliced(chance, data, b'\r\n\n\r\r\xff\0"{[data:[DONE]'))
    chunks = in_chunks(chance, data)
    (reply, *passed), (again, *passed_again) = (through_gateway(wire, c) for c in ([data], chunks))
    assert (gist(reply), passed) == (gist(again), passed_again)
    assert b"".join(passed) == data
    assert wire != "chat" or gist(in_our_loop([data])) == gist(in_our_loop(chunks))
    if getattr(reply, "message", None):
        _replayed(wire, reply)


def _replayed(wire, reply):
    """As an agent that starts again gets it: stored, and then written as a stream of ours."""
    stored = Message.from_json(json.loads(jsontext.compact(reply.message.as_json())))
    return through_gateway(wire, list(WIRES[wire].stream(document_of(stored, BODY), BODY)))[0]


def time_is_linear(chance):
    """One event recurs, as it is or as that of ever more calls, or has ever more data."""
    wire, _, events = some_reply(chance)
    at, way = chance.randrange(len(events)), chance.choice(["again", "numbered", "long"])
    if chance.random() < 0.3:
        events[at] = mutation.with_odd_value(chance, events[at], RARE_FIELDS)
    head, tail = (
        as_bytes(chance, part).removeprefix(b"\xef\xbb\xbf") for part in (events[:at], events[at:])
    )
    line = f"data: {json.dumps(events[at])}\n".encode()

    def piece(number):
        padded = line.replace(b'"}', b'%200d"}' % number, 1)
        if way == "numbered":
            padded = padded.replace(b'x": ', b'x": %d' % number).replace(b"call_", b"%d" % number)
        return padded if way == "long" else padded + b"\n"

    def chunks(size):
        return [head, *map(piece, range(1, size)), tail]

    mutation.check_linear(lambda given: through_gateway(wire, given), chunks, f"{way}: {line}")


PROPERTIES = {
    a_stream_gives_its_reply: 200,
    a_cut_stream_gives_no_part_of_a_reply: 100,
    any_stream_is_read_alike_in_any_chunks: 700,
    time_is_linear: 2,
}
"""With their weights."""
