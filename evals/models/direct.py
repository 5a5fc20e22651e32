"""An OpenAI-compatible endpoint, straight over aiohttp."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from evals.core.events import Cause
from evals.core.model_settings import ModelSettings
from evals.models.failures import ModelError, http_failure
from evals.models.responses_api import chat_completion, responses_request
from evals.models.transport import Endpoint, OnProgress, Response, Transport
from evals.models.wire import chat, responses
from evals.models.wire.format import BAD_SHAPE, read_event, take_events
from evals.util import jsontext
from evals.util.errors import describe
from evals.util.jsontext import JsonObject
from evals.util.text import clip

MAX_REPLY_BYTES = 32 * 2**20
MAX_STREAM_BYTES = 256 * 2**20


class DirectTransport(Transport):
    _session: aiohttp.ClientSession

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self.model = settings.model.removeprefix("openai/")
        self.api = settings.api
        base = URL(endpoint.url or "")
        self._urls = {
            path: base.with_path(f"{base.path.rstrip('/')}/{path}", keep_query=True)
            for path in (chat.PATH, responses.PATH, "completions")
        }
        bearer = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._headers = {"Content-Type": "application/json", **bearer, **endpoint.headers}

    def uses_responses(self, body: JsonObject) -> bool:
        """Return whether a chat request goes to the Responses API."""
        return self.api == "responses"

    async def open(self) -> None:
        self._session = open_client(self._urls[chat.PATH])

    async def close(self) -> None:
        await self._session.close()

    async def send(self, body: JsonObject, on_progress: OnProgress) -> Response:
        body = {"model": self.model, **body}
        is_responses = "messages" in body and self.uses_responses(body)
        body.update(body.pop("extra_body", {}))  # as litellm does
        if is_responses:
            request = responses_request(body)
            document = await self._post(responses.PATH, request, responses.assemble, on_progress)
            return Response(readable(lambda: chat_completion(document)))
        path = "completions" if "prompt" in body else chat.PATH
        return Response(await self._post(path, body, chat.assemble, on_progress))

    async def _post(
        self,
        path: str,
        body: JsonObject,
        assemble: Callable[[list[JsonObject]], JsonObject],
        on_progress: OnProgress,
    ) -> JsonObject:
        data = aiohttp.BytesPayload(jsontext.compact(body).encode())
        with connection_errors():
            async with self._session.post(
                self._urls[path], data=data, headers=self._headers, allow_redirects=False
            ) as response:
                if is_stream(response):
                    events: list[JsonObject] = []
                    async for chunk in read_stream(response, on_progress):
                        events += map(read_event, chunk)
                    return readable(lambda: assemble(events))
                text = (await read_body(response)).decode(errors="replace")
        if response.status != 200:
            raise http_failure(response.status, text, response.headers.get("Retry-After"))
        return _json_object(text)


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


async def read_stream(
    response: aiohttp.ClientResponse, on_progress: OnProgress
) -> AsyncIterator[list[bytes]]:
    """Yield the complete events of each chunk, and at the end whatever is left."""
    buffer, size = bytearray(), 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        if size > MAX_STREAM_BYTES:
            raise ModelError(Cause.REJECTED, f"The stream is over {MAX_STREAM_BYTES >> 20} MB.")
        on_progress()
        yield take_events(buffer, chunk)
    yield [bytes(buffer)]


def readable(read: Callable[[], Any]) -> JsonObject:
    """Return the object that `read` gives. A cut-off body or a proxy's error page is retried."""
    try:
        document = read()
        if not isinstance(document, dict):
            raise ValueError("it is not a JSON object")
        return document
    except BAD_SHAPE as error:
        raise ModelError(Cause.TRANSIENT, f"The reply cannot be read: {error}.") from error


def _json_object(text: str) -> JsonObject:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ModelError(Cause.TRANSIENT, f"The reply is not a JSON object: {clip(text, 200)}")
    return document
