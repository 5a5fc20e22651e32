"""Sending on the requests of a user's own agent: as they are, or translated for another format."""

import asyncio
import functools
import os
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Protocol

import aiohttp
from yarl import URL

from evals.core.events import Cause
from evals.core.model_settings import NO_MODEL, ModelSettings
from evals.core.request import RawRequest
from evals.models.direct import (
    connection_errors,
    is_stream,
    open_client,
    read_body,
    read_stream,
    readable,
)
from evals.models.failures import ModelError, failure_within, http_failure
from evals.models.replies import Reply, reported_cost
from evals.models.translation import translated
from evals.models.transport import Endpoint, OnProgress, Transport
from evals.models.wire import MAKERS, WIRES
from evals.models.wire.format import API_VERSION, BAD_SHAPE, EVENT_ENDINGS, Maker, Wire, read_event
from evals.models.wire.stored import with_document
from evals.util import jsontext
from evals.util.errors import describe
from evals.util.jsontext import JsonObject

STAND_IN_KEY = "evals-stand-in-key"
_KEY_HEADERS = {"api-key", *(maker.key_header for maker in MAKERS.values())}
_HOP_BY_HOP_HEADERS = {
    *("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade"),
    *("content-length", "transfer-encoding", "content-encoding", "accept-encoding", "expect"),
}
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 2.0


class Outlet(Protocol):
    """Where a response's own bytes go. A worker's request has none, and gets its reply whole."""

    @property
    def has_begun(self) -> bool: ...

    def despite_failure(self) -> bytes:
        """Return all of the response that the client gets if the call fails."""

    def expect(self, status: int, headers: Mapping[str, str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def hold(self, data: bytes, needs_reply: bool = False) -> None:
        """Keep data back until the call is committed. With `needs_reply`, a failure drops it."""


outlet: ContextVar[Outlet | None] = ContextVar("outlet", default=None)


def passes_as_it_is(settings: ModelSettings, wire: str) -> bool:
    """Return whether the model speaks this format, so that nothing needs translating."""
    if settings.model == NO_MODEL:
        return True
    if settings.tool_protocol != "native" or settings.transport:
        return False
    if settings.provider == "openai" and (settings.base_url or settings.api):
        return wire.partition("/")[0] == (settings.api or "chat")
    return settings.provider == WIRES[wire].maker.name


class Forwarder:
    def __init__(self, settings: ModelSettings, endpoint: Endpoint, transport: Transport) -> None:
        self._settings, self._endpoint, self._transport = settings, endpoint, transport
        self.sends_usual_key = not endpoint.url
        """Whether a key such as OPENAI_API_KEY may go out, where none is named."""
        self._clients: dict[str, aiohttp.ClientSession] = {}

    @property
    def has_begun(self) -> bool:
        """Whether the client has part of the reply to this request, which no retry can undo."""
        out = outlet.get()
        return out is not None and out.has_begun

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()

    async def send(
        self, name: str, raw: RawRequest, on_progress: OnProgress
    ) -> tuple[Reply, float | None]:
        """Return the reply, and the cost that the provider reports. Raises ModelError."""
        wire = WIRES[name]
        try:
            if passes_as_it_is(self._settings, name):
                document = await self._pass_on(wire, raw, on_progress)
                cost = reported_cost(document)
            else:
                document, cost = await translated(
                    self._settings, self._transport, name, raw.whole or raw.body, on_progress
                )
            if failure := failure_within(document):
                if "usage" in document or "usageMetadata" in document:
                    failure.usage = wire.read_response(document).usage
                raise failure
            reply = wire.read_response(document)
            message = reply.message and with_document(reply.message, document, raw.body)
        except BAD_SHAPE as error:
            problem = f"The exchange cannot be read: {describe(error)}."
            raise ModelError(Cause.REJECTED, problem) from error
        return replace(reply, message=message), cost

    async def side_request(
        self, maker: str, method: str, path: str, raw: RawRequest
    ) -> tuple[int, dict[str, str], bytes]:
        """Send on a request that is no step, such as a list of models. Raises ModelError."""
        with connection_errors():
            async with self._request(MAKERS[maker], method, path, raw) as response:
                return response.status, _end_to_end(response.headers), await read_body(response)

    async def _pass_on(self, wire: Wire, raw: RawRequest, on_progress: OnProgress) -> JsonObject:
        body, data = raw.body, raw.data
        if self._settings.model != NO_MODEL:
            body = wire.with_usage(body)
        adds_usage = body is not raw.body
        if adds_usage:
            data = None
        path, body = wire.write_path(body) if wire.write_path else (wire.path, body)
        if not data:
            raw = replace(raw, data=jsontext.compact(body).encode())
        document = await self._fetch(wire, "POST", path, raw, on_progress, adds_usage)
        # The reply of a background request must reach the trace before it reaches the client.
        wait = _FIRST_POLL_SECONDS
        while body.get("background") and (poll_path := wire.poll_path(document)):
            on_progress()
            await asyncio.sleep(wait)
            wait = min(2 * wait, _LONGEST_POLL_SECONDS)
            document = await self._fetch(
                wire, "GET", poll_path, replace(raw, data=None), on_progress
            )
        return document

    async def _fetch(
        self,
        wire: Wire,
        method: str,
        path: str,
        raw: RawRequest,
        on_progress: OnProgress,
        hides_usage: bool = False,
    ) -> JsonObject:
        """Make one request, give its response to the outlet, and return it as a document."""
        out = outlet.get()
        with connection_errors():
            async with self._request(wire.maker, method, path, raw) as response:
                if out:
                    out.expect(response.status, _end_to_end(response.headers))
                if is_stream(response):
                    parts = read_stream(response, on_progress)
                    events = await _relay_stream(parts, wire, out, hides_usage, raw.holds_calls)
                    return readable(lambda: wire.assemble(events))
                content = await read_body(response)
        if out:
            out.hold(content, needs_reply=raw.holds_calls and response.status == 200)
        if response.status != 200:
            text = content.decode(errors="replace")
            raise http_failure(response.status, text, response.headers.get("Retry-After"))
        return readable(lambda: jsontext.parse_unchanged(content))

    def _request(self, maker: Maker, method: str, path: str, raw: RawRequest) -> Any:
        usual = filter(None, map(os.environ.get, maker.url_variables))
        base_url = self._endpoint.url or next(usual, maker.url)
        url = _url(base_url, maker, raw.api_version, path, raw.query)
        headers = {k: v for k, v in _end_to_end(raw.headers).items() if k not in _KEY_HEADERS}
        headers |= self._credentials(maker, raw.headers) | _end_to_end(self._endpoint.headers)
        if maker.name not in self._clients:
            self._clients[maker.name] = open_client(url)
        client = self._clients[maker.name]
        return client.request(method, url, data=raw.data, headers=headers, allow_redirects=False)

    def _credentials(self, maker: Maker, given: Mapping[str, str]) -> dict[str, str]:
        """A `base_url` gets the key that is named for it, or one that the agent holds itself."""
        usual = {name: key for name in maker.key_variables if (key := os.environ.get(name))}
        if not (key := self._endpoint.key) and self._settings.model == NO_MODEL:
            ours = (STAND_IN_KEY, *usual.values())
            sent = {k: v for k, v in _end_to_end(given).items() if k in _KEY_HEADERS}
            if own := {k: v for k, v in sent.items() if v.removeprefix("Bearer ") not in ours}:
                return own
        is_token = maker.key_header == "authorization"
        if not key and self.sends_usual_key and usual:
            name, key = next(iter(usual.items()))
            is_token |= name.endswith("TOKEN")
        if not key:
            return {}
        return {"authorization": f"Bearer {key}"} if is_token else {maker.key_header: key}


@functools.lru_cache(maxsize=64)
def _url(base_url: str, maker: Maker, version: str, path: str, query: str) -> URL:
    base = URL(base_url)
    prefix = maker.api_root(base.raw_path.rstrip("/"))
    if version:
        prefix = API_VERSION.sub(f"/{version}", prefix)
    query = "&".join(filter(None, [base.raw_query_string, query]))
    url = f"{base.origin()}{prefix}/{path}"
    return URL(f"{url}?{query}" if query else url, encoded=True)


async def _relay_stream(
    parts: AsyncIterator[list[bytes]],
    wire: Wire,
    out: Outlet | None,
    hides_usage: bool,
    holds_calls: bool,
) -> list[JsonObject]:
    """Pass each event on as it comes, but hold back the last, or all from the first tool call."""
    events: list[JsonObject] = []
    has_ended = is_holding_call = False
    async for part in parts:
        now, later = [], []
        for data in part:
            event = read_event(data)
            events.append(event)
            has_ended |= wire.is_last(event) or not data.endswith(EVENT_ENDINGS)
            if holds_calls and not is_holding_call:
                is_holding_call = wire.has_call(event)
            is_usage = event.get("usage") and not event.get("choices")
            if hides_usage and is_usage and not has_ended:
                continue
            if has_ended or is_holding_call:
                later.append(data)
            else:
                now.append(data)
        if out:
            await out.write(b"".join(now))
            out.hold(b"".join(later), needs_reply=is_holding_call)
    return events


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {k.lower(): v for k, v in headers.items() if k.lower() not in _HOP_BY_HOP_HEADERS}
