"""Serving a model call: its reply goes to the client whole, or as a stream."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from aiohttp import web

from evals.core.request import RawRequest
from evals.core.trace import TrialEnded
from evals.drivers.gateway.caller import Caller, OwnRefusal, error_body, refusal
from evals.models.failures import TEMPORARY
from evals.models.forwarding import outlet
from evals.models.wire import WIRES
from evals.models.wire.format import Wire, write_event
from evals.models.wire.stored import document_of
from evals.util import jsontext
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject


class _Outlet:
    """The provider's own response, on its way to the client."""

    def __init__(self, request: web.BaseRequest, wire: Wire) -> None:
        self._request, self._wire = request, wire
        self._written = bytearray()
        self._stream: web.StreamResponse | None = None
        self.status = 0
        self.headers: dict[str, str] = {}
        self.held = bytearray()
        self.needs_reply = False
        """Whether what is held may have tool calls, which must not go out unless they were read."""

    @property
    def has_begun(self) -> bool:
        return self._stream is not None

    def despite_failure(self) -> bytes:
        return bytes(self._written if self.needs_reply else self._written + self.held)

    def expect(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self.headers, self.held = status, dict(headers), bytearray()
        self.needs_reply = False

    def hold(self, data: bytes, needs_reply: bool = False) -> None:
        self.held += data
        self.needs_reply |= needs_reply

    async def write(self, data: bytes) -> None:
        if not data:
            return
        self._written += data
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
            return refusal(status, message)
        if self._wire.write_error:
            await self.write(self._wire.write_error(status, message))
        else:
            await self.write(write_event(error_body(message)))
        return self._stream


async def model_call(
    request: web.BaseRequest,
    caller: Caller,
    wire: str,
    path: str,
    raw: RawRequest,
    responses: dict[str, JsonObject],
) -> web.StreamResponse:
    """Serve the call. A response that the client may ask for again is added to `responses`."""
    try:
        body = jsontext.parse_unchanged(raw.data or b"")
        if not isinstance(body, dict):
            raise ValueError("it is no object")
    except ValueError as error:
        return OwnRefusal(400, f"The body is not valid JSON: {error}")
    body |= WIRES[wire].read_path(path)
    out = _Outlet(request, WIRES[wire])
    outlet.set(out)
    try:
        call = await caller.answer(wire, replace(raw, body=body))
    except InputError as error:
        return OwnRefusal(400, str(error))
    except TrialEnded as ending:
        return await out.fail(400, f"evals has ended this trial: {ending}")
    if call.message is None and (out.needs_reply or not out.held):
        status = 502 if call.cause in TEMPORARY else 400
        return await out.fail(status, call.error or "The reply held no choices.")
    if call.message is None and call.attempt > 1:
        out.headers["x-should-retry"] = "false"  # we have already retried
    if call.message and wire == "responses":
        document = document_of(call.message, body)
        responses[str(document.get("id"))] = document
    if out.status or call.message is None:
        return await out.finish()
    document = document_of(call.message, body)
    if not body.get("stream"):
        return web.json_response(text=jsontext.compact(document))
    events = b"".join(WIRES[wire].stream(document, body))
    return web.Response(body=events, content_type="text/event-stream")
