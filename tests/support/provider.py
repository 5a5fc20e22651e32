"""A scripted model behind a loopback server that is as strict as a provider."""

import asyncio
import json
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from string import ascii_lowercase

from aiohttp import web

from tests.support.wire import Anthropic, Gemini, OpenAI, Refused, Responses, TextCompletion


@dataclass(frozen=True)
class Tokens:
    input: int = 100
    output: int = 10
    cached: int = 0
    reasoning: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    calls: tuple = ()
    finish: str | None = None
    tokens: Tokens | None = Tokens()
    extra: dict = field(default_factory=dict)
    delay: float = 0
    pause: float = 0
    """Between the events of a stream."""
    cut_after: int | None = None
    """The stream ends after that many bytes, as when a proxy gives up."""
    change: Callable[[dict], object] = lambda document: None
    until: Callable[[], object] = lambda: True
    """Holds the reply back, so that a test need not guess how fast the machine is."""

    def __add__(self, other):
        return replace(self, text=self.text or other.text, calls=self.calls + other.calls)


@dataclass(frozen=True)
class Failure:
    """An error status, or "reset", "cut" or "garbage" for a broken response."""

    status: int | str
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    """Further keys of the error."""


def say(text, **options):
    return Reply(text, **options)


def call(name, arguments=None, id=None, **options):
    """Arguments that are text are sent as they are."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return Reply(calls=((f"call_{name}" if id is None else id, name, text),), **options)


def vector_of(text):
    """Texts that share their letters lie close together."""
    return [str(text).lower().count(letter) + 0.015625 for letter in ascii_lowercase]


@dataclass(frozen=True)
class Seen:
    body: dict
    key: str
    turn: int
    """How many replies the conversation already holds."""
    headers: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return "".join(m["content"] for m in self.messages if m["role"] == "system")

    @property
    def question(self):
        return next(m["content"] for m in self.messages if m["role"] == "user")

    @property
    def last(self):
        return self.messages[-1]["content"]


class Provider:
    def __init__(self):
        self.requests = []
        self.refusals = []
        self.most_at_once = self.at_once = 0
        self.respond = lambda seen: say("Hello.")
        self.embedded = []
        """The requests for embeddings. Each text takes 1,000 tokens."""
        self.embedding_failures = []
        self._holds_end = time.monotonic() + 60
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = self._wait(self._start())

    def script(self, *replies):
        """The replies of each conversation, in order. The last one repeats."""
        self.respond = lambda seen: replies[min(seen.turn, len(replies) - 1)]

    def sequence(self, *replies):
        """The replies to successive requests, retries included. The last one repeats."""
        start = len(self.requests) + 1
        self.respond = lambda seen: replies[min(len(self.requests) - start, len(replies) - 1)]

    def crowd_of(self, number):
        """For `until`: that many requests have been waiting at once."""
        return lambda: self.most_at_once >= number

    def settle(self):
        """Wait until the requests of a client that was killed have all been read."""
        for _ in range(1000):
            self._wait(asyncio.sleep(0.01))
            if not self._runner.server.connections:
                return

    def close(self):
        self._wait(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=512).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _embed(self, request):
        body = await request.json()
        self.embedded.append(Seen(body, OpenAI().key(request), 0, request.headers))
        if self.embedding_failures:
            return await self._fail(request, self.embedding_failures.pop(0))
        if "requests" in body:
            texts = [one["content"]["parts"][0]["text"] for one in body["requests"]]
            found = [{"values": vector_of(text)} for text in texts]
            usage = {"promptTokenCount": 1000 * len(texts)}
            return web.json_response({"embeddings": found, "usageMetadata": usage})
        texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
        data = [{"index": n, "embedding": vector_of(text)} for n, text in enumerate(texts)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), 1000 * len(texts))
        return web.json_response({"data": data, "model": body["model"], "usage": usage})

    async def _handle(self, request):
        if request.path.endswith(("/embeddings", ":batchEmbedContents")):
            return await self._embed(request)
        if request.path.endswith(":countTokens"):
            return web.json_response({"totalTokens": 3})
        endings = {
            "/chat/completions": OpenAI,
            "/completions": TextCompletion,
            "/responses": Responses,
            "/messages": Anthropic,
            ":generateContent": Gemini,
            ":streamGenerateContent": Gemini,
        }
        wire = next(kind() for end, kind in endings.items() if request.path.endswith(end))
        body = await request.json()
        self.requests.append(
            seen := Seen(body, wire.key(request), wire.turns(body), request.headers)
        )
        try:
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
            wire.check(body)
        except (Refused, ValueError, KeyError) as error:
            self.refusals.append(repr(error))
            return await self._fail(request, Failure(400, repr(error)))
        reply = self.respond(seen)
        if isinstance(reply, Failure):
            return await self._fail(request, reply)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            while not reply.until() and time.monotonic() < self._holds_end:
                await asyncio.sleep(0.005)
            await asyncio.sleep(reply.delay)
        finally:
            self.at_once -= 1
        reply.change(document := wire.write(reply, body))
        if not (body.get("stream") or "alt" in request.query):
            return web.json_response(document)
        return await self._stream(request, wire.stream(document, body), reply)

    async def _stream(self, request, events, reply):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        left = reply.cut_after or sys.maxsize
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            await response.write(written := f"{name}data: {data}\n\n".encode()[:left])
            if not (left := left - len(written)):
                break
            await asyncio.sleep(reply.pause)
        return response

    async def _fail(self, request, failure):
        if failure.status == "garbage":
            return web.Response(text="<html>Bad gateway</html>", content_type="text/html")
        if isinstance(failure.status, int):
            document = {"error": {"message": failure.message, "type": "error", **failure.fields}}
            return web.json_response(document, status=failure.status, headers=failure.headers)
        response = web.StreamResponse(headers={"Content-Length": "999"})
        if failure.status == "cut":
            await response.prepare(request)
            await response.write(b'{"choices": [')
        request.transport.abort()
        return response
