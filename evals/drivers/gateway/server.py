"""The gateway's web server. Each trial has a URL of its own, and no other is served."""

import asyncio
import contextlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Protocol
from urllib.request import getproxies

from aiohttp import web

from evals.core.agent import NO_MODEL
from evals.core.events import Cause, ModelCall
from evals.core.messages import Message
from evals.core.request import Frame, RawRequest
from evals.core.trace import TrialEnded
from evals.drivers.failed_calls import FailedCalls
from evals.models.access import ModelAccess, SideResponse
from evals.models.failures import TEMPORARY
from evals.models.forwarding import outlet
from evals.models.model import Model
from evals.models.wire import WIRES
from evals.models.wire.format import write_event
from evals.models.wire.stored import document_of
from evals.util import jsontext
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.text import clip

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 64 * 2**20

_PATH = re.compile(r"/([\w-]+)(?:/v1)*(?:/(.*?))?/?")
# What clients ask besides steps. The rest of a provider's API stays closed to the real key.
_SIDE_PATH = re.compile(
    r"models(/[\w:@-][\w.:@-]*)*|messages/count_tokens|responses/input_tokens"
    r"|embeddings|moderations"
)
_CHARACTERS_A_TOKEN = 4
_SECONDS_TO_SEND = 300


class Caller(Protocol):
    model: Model
    access: ModelAccess

    async def answer(self, wire: str, raw: RawRequest) -> ModelCall:
        """Answer a request. Raises TrialEnded, or InputError for a body that is no request."""


class Gateway:
    def __init__(self) -> None:
        self._callers: dict[str, tuple[Caller, FailedCalls | None]] = {}
        self._runner: web.ServerRunner | None = None
        self._starting = asyncio.Lock()
        self._address = ""

    async def start(self) -> None:
        async with self._starting:
            if self._runner is None:
                server = web.Server(self._handle, access_log=None)
                runner = web.ServerRunner(server, shutdown_timeout=0.1)
                await runner.setup()
                await web.TCPSite(runner, HOST, 0, backlog=1024).start()
                self._runner, self._address = runner, f"{HOST}:{runner.addresses[0][1]}"
                if getproxies():  # for clients in this process
                    os.environ.update(without_proxy(self._address))

    async def close(self) -> None:
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

    @contextlib.contextmanager
    def serving(self, caller: Caller, failed_calls: FailedCalls | None = None) -> Iterator[str]:
        """Yield the caller's URL. `failed_calls` is told of outages on side requests."""
        token = secrets.token_hex(16)
        self._callers[token] = (caller, failed_calls)
        try:
            yield f"http://{self._address}/{token}/v1"
        finally:
            del self._callers[token]

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        match = _PATH.fullmatch(request.path)
        if not match or match[1] not in self._callers:
            return _refusal(404, "This URL belongs to no trial that is running.")
        caller, failed_calls = self._callers[match[1]]
        path, data = match[2] or "", bytearray()
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND):
                while chunk := await request.content.readany():
                    data += chunk
                    if len(data) > MAX_REQUEST_BYTES:
                        return _refusal(413, f"The request is over {MAX_REQUEST_BYTES >> 20} MB.")
        except TimeoutError:
            return _refusal(408, f"The request's body did not come within {_SECONDS_TO_SEND} s.")
        query = request.rel_url.raw_query_string
        raw = RawRequest({}, None, bytes(data), query, dict(request.headers))
        for name, wire in WIRES.items():
            if request.method == "POST" and re.fullmatch(wire.path, path):
                return await _model_call(request, caller, name, path, raw)
        if request.method in ("GET", "POST") and _SIDE_PATH.fullmatch(path):
            return await _side_request(request, caller, path, raw, failed_calls)
        if request.method in ("GET", "HEAD") and path in ("", "api/hello"):  # is anybody there?
            return web.json_response({})
        return _refusal(404, f"The gateway does not serve {request.method} /v1/{clip(path)}.")


def without_proxy(address: str) -> dict[str, str]:
    """Return the variables that keep a proxy from catching requests to this address."""
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    listed = given if given == "*" else ",".join(filter(None, [given, address]))
    return {"no_proxy": listed, "NO_PROXY": listed}


class _Outlet:
    """The provider's own response, on its way to the client."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self._stream: web.StreamResponse | None = None
        self.status = 0
        self.headers: dict[str, str] = {}
        self.held = bytearray()

    @property
    def has_begun(self) -> bool:
        return self._stream is not None

    def expect(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self.headers, self.held = status, dict(headers), bytearray()

    def hold(self, data: bytes) -> None:
        self.held += data

    async def write(self, data: bytes) -> None:
        if not data:
            return
        with contextlib.suppress(ConnectionError):  # the call is recorded, though nobody listens
            if self._stream is None:
                self._stream = web.StreamResponse(status=self.status, headers=self.headers)
                await self._stream.prepare(self._request)
            await self._stream.write(data)

    async def finish(self) -> web.StreamResponse:
        if self._stream is None:
            return web.Response(status=self.status, headers=self.headers, body=self.held)
        await self.write(bytes(self.held))
        return self._stream

    async def fail(self, status: int, message: str) -> web.StreamResponse:
        if self._stream is None:
            return _refusal(status, message)
        await self.write(write_event(_error(message)))
        return self._stream


async def _model_call(
    request: web.BaseRequest, caller: Caller, wire: str, path: str, raw: RawRequest
) -> web.StreamResponse:
    try:
        body = jsontext.parse_unchanged(raw.data or b"")
        if not isinstance(body, dict):
            raise ValueError("it is no object")
    except ValueError as error:
        return _refusal(400, f"The body is not valid JSON: {error}")
    body |= WIRES[wire].read_path(path)
    out = _Outlet(request)
    outlet.set(out)
    try:
        call = await caller.answer(wire, replace(raw, body=body))
    except InputError as error:
        return _refusal(400, str(error))
    except TrialEnded as ending:
        return await out.fail(400, f"evals has ended this trial: {ending}")
    if call.message is None and not out.held:
        status = 502 if call.cause in TEMPORARY else 400
        return await out.fail(status, call.error or "The reply held no choices.")
    if call.message is None and call.attempt > 1:
        out.headers["x-should-retry"] = "false"  # we have already retried
    if out.status or call.message is None:
        return await out.finish()
    document = document_of(call.message, body)
    if not body.get("stream"):
        return web.json_response(text=jsontext.compact(document))
    events = b"".join(WIRES[wire].stream(document, body))
    return web.Response(body=events, content_type="text/event-stream")


async def _side_request(
    request: web.BaseRequest,
    caller: Caller,
    path: str,
    raw: RawRequest,
    failed_calls: FailedCalls | None,
) -> web.StreamResponse:
    """Have the provider answer if it can. Else answer as far as a client needs to start."""
    model = caller.model
    is_anthropic = "anthropic-version" in request.headers or path.startswith("messages")
    maker = "anthropic" if is_anthropic else "openai"
    own = _own_answer(path, model.name, len(raw.data or b""))
    goes_to_provider = model.name == NO_MODEL or (own is None and model.settings.provider == maker)
    if goes_to_provider:
        asked = [Message("user", f"{path} {(raw.data or b'').decode(errors='replace')}")]
        if failed_calls:
            failed_calls.begin(asked)
        response = await caller.access.side_request(model, maker, request.method, path, raw)
        if failed_calls and own is None and (outage := _side_outage(model, path, response)):
            failed_calls.add(asked, outage)
        if response is not None:
            status, headers, body = response
            if status not in (404, 405) or own is None:
                return web.Response(status=status, headers=headers, body=body)
    if own is None:
        return _refusal(404, f"The agent's provider is not available for /v1/{path}.")
    return web.json_response(own)


def _side_outage(model: Model, path: str, response: SideResponse | None) -> ModelCall | None:
    """Describe the provider's failure to serve a request such as for embeddings, if it failed."""
    if response is None:
        problem = "no response"
    elif response[0] in (408, 429) or response[0] >= 500:
        problem = f"HTTP {response[0]}"
    else:
        return None
    error = f"The provider failed on /v1/{path}: {problem}."
    return ModelCall(0, model.name, Frame(), (), error=error, cause=Cause.TRANSIENT)


def _own_answer(path: str, model: str, size: int) -> JsonObject | None:
    if path.endswith("_tokens"):
        return {"object": "response.input_tokens", "input_tokens": size // _CHARACTERS_A_TOKEN}
    if not path.startswith("models"):
        return None
    name = path.partition("/")[2] or model.partition("/")[2] or model
    entry = {"id": name, "object": "model", "created": 0, "owned_by": "evals", "type": "model"}
    entry |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"object": "list", "data": [entry], "has_more": False} if path == "models" else entry


def _error(message: str) -> JsonObject:
    """Write an error in a shape that the clients of every format can read."""
    error = {"type": "invalid_request_error", "code": "evals_gateway", "message": message}
    return {"type": "error", "error": error, "message": message, "sequence_number": 0}


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response(_error(message), status=status, headers={"x-should-retry": "false"})
