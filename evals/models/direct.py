"""An OpenAI-compatible endpoint, straight over aiohttp."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from evals.core.events import Cause
from evals.models.failures import ModelError, http_failure
from evals.models.transport import Endpoint, Heard, Response, Transport
from evals.models.wire import chat
from evals.models.wire.parts import BAD_SHAPE, read_event, take_events
from evals.util import jsontext
from evals.util.errors import describe
from evals.util.jsontext import JsonObject
from evals.util.text import clip

MAX_REPLY_BYTES = 32 * 2**20
MAX_STREAM_BYTES = 256 * 2**20


class DirectTransport(Transport):
    _session: aiohttp.ClientSession

    def __init__(self, model: str, endpoint: Endpoint) -> None:
        base = URL(endpoint.url or "")
        self._model = model.removeprefix("openai/")
        self._chat_url, self._text_url = (
            base.with_path(f"{base.path.rstrip('/')}/{path}", keep_query=True)
            for path in ("chat/completions", "completions")
        )
        bearer = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._headers = {"Content-Type": "application/json", **bearer, **endpoint.headers}

    async def open(self) -> None:
        self._session = open_client(self._chat_url)

    async def close(self) -> None:
        await self._session.close()

    async def send(self, body: JsonObject, heard: Heard) -> Response:
        body = {"model": self._model, **body}
        body.update(body.pop("extra_body", {}))  # as litellm does
        url = self._text_url if "prompt" in body else self._chat_url
        data = aiohttp.BytesPayload(jsontext.compact(body).encode())
        with connection_errors():
            async with self._session.post(
                url, data=data, headers=self._headers, allow_redirects=False
            ) as response:
                if is_stream(response):
                    parts = read_stream(response, heard)
                    events = [read_event(event) async for part in parts for event in part]
                    return Response(readable(lambda: chat.assemble(events)))
                text = (await read_body(response)).decode(errors="replace")
        if response.status != 200:
            raise http_failure(response.status, text, response.headers.get("Retry-After"))
        return Response(_completion(text))


def open_client(
    url: URL, keep_alive: bool = True, connect_seconds: float | None = None
) -> aiohttp.ClientSession:
    # aiohttp's own trust_env would look for a proxy and a .netrc on every request.
    proxy = None if proxy_bypass(url.host or "") else getproxies().get(url.scheme)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=not keep_alive),
        timeout=aiohttp.ClientTimeout(total=None, connect=connect_seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=proxy,
    )


@contextlib.contextmanager
def connection_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise ModelError(Cause.UNREACHABLE, str(error)) from error
    except (aiohttp.ClientError, OSError) as error:
        raise ModelError(Cause.TRANSIENT, f"Connection lost: {describe(error)}") from error


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    while chunk := await response.content.readany():
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            raise ModelError(Cause.REJECTED, f"The reply is over {MAX_REPLY_BYTES >> 20} MB.")
    return bytes(data)


def is_stream(response: aiohttp.ClientResponse) -> bool:
    return response.status == 200 and response.content_type == "text/event-stream"


async def read_stream(response: aiohttp.ClientResponse, heard: Heard) -> AsyncIterator[list[bytes]]:
    """The whole events of each chunk, and at the end whatever is left."""
    buffer, size = bytearray(), 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > MAX_STREAM_BYTES:
            raise ModelError(Cause.REJECTED, f"The stream is over {MAX_STREAM_BYTES >> 20} MB.")
        heard()
        yield take_events(buffer, chunk)
    yield [bytes(buffer)]


def readable(reading: Callable[[], Any]) -> JsonObject:
    """A body that is cut off or is a proxy's error page is worth another try."""
    try:
        if isinstance(document := reading(), dict):
            return document
        raise ValueError("it is not a JSON object")
    except BAD_SHAPE as error:
        raise ModelError(Cause.TRANSIENT, f"The reply cannot be read: {error}.") from error


def _completion(text: str) -> JsonObject:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ModelError(Cause.TRANSIENT, f"The reply is not a JSON object: {clip(text, 200)}")
    return document
