"""The gateway's web server. Each trial has a URL of its own, and no other is served."""

import asyncio
import contextlib
import os
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.request import getproxies

from aiohttp import web

from evals.core.request import RawRequest
from evals.drivers.failed_calls import FailedCalls
from evals.drivers.gateway.caller import Caller, OwnRefusal, read_body, refusal
from evals.drivers.gateway.embeddings import serve_embedding
from evals.drivers.gateway.exports import EXPORT_PATHS, serve_export
from evals.drivers.gateway.gemini_requests import as_list_of_chunks, is_for_gemini, with_url_read
from evals.drivers.gateway.replying import model_call
from evals.drivers.gateway.side_requests import is_side_request, side_request
from evals.drivers.gateway.stored_responses import STORED_PATH, stored_request
from evals.drivers.spans import TrialSpans
from evals.models.embeddings import FORMATS
from evals.models.wire import WIRES
from evals.util.jsontext import JsonObject
from evals.util.text import clip

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 64 * 2**20

_PATH = re.compile(r"/([\w-]+)(?:/v1|/v1beta|/v1alpha)*(?:/(.*?))?/?")


@dataclass(frozen=True)
class _Served:
    caller: Caller
    failed_calls: FailedCalls | None
    spans: TrialSpans | None
    responses: dict[str, JsonObject] = field(default_factory=dict)
    """Its replies in the Responses format, by id."""


class Gateway:
    def __init__(self) -> None:
        self._callers: dict[str, _Served] = {}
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
    def serving(
        self,
        caller: Caller,
        failed_calls: FailedCalls | None = None,
        spans: TrialSpans | None = None,
    ) -> Iterator[str]:
        """Yield the caller's URL. `failed_calls` hears of refusals and side outages."""
        token = secrets.token_hex(16)
        self._callers[token] = _Served(caller, failed_calls, spans)
        try:
            yield f"http://{self._address}/{token}/v1"
        finally:
            del self._callers[token]

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        match = _PATH.fullmatch(request.path)
        if not match or match[1] not in self._callers:
            return refusal(404, "This URL belongs to no trial that is running.")
        served = self._callers[match[1]]
        path = match[2] or ""
        if served.spans and request.method == "POST" and path in EXPORT_PATHS:
            return await serve_export(request, path, served.spans)
        response = await _read_and_route(request, served, path)
        if isinstance(response, OwnRefusal) and served.failed_calls:
            served.failed_calls.refuse(response.message, has_fallback=response.status == 426)
        return response


async def _read_and_route(
    request: web.BaseRequest, served: _Served, path: str
) -> web.StreamResponse:
    if request.headers.get("Upgrade", "").lower() == "websocket":
        # On this status alone, Codex goes over to HTTP at once.
        return OwnRefusal(426, f"The gateway serves no WebSocket at /v1/{clip(path)}. Use HTTP.")
    try:
        data = await read_body(request, MAX_REQUEST_BYTES)
    except web.HTTPException as problem:
        return OwnRefusal(problem.status, str(problem.text))
    raw = RawRequest({}, None, data, request.rel_url.raw_query_string, dict(request.headers))
    if is_for_gemini(request, path):
        raw = with_url_read(request, raw)
        if path.endswith(":streamGenerateContent") and request.query.get("alt") != "sse":
            whole = path.replace(":streamGenerate", ":generate")
            return as_list_of_chunks(await _route(request, served, whole, raw))
    return await _route(request, served, path, raw)


async def _route(
    request: web.BaseRequest, served: _Served, path: str, raw: RawRequest
) -> web.StreamResponse:
    caller, method = served.caller, request.method
    for name, wire in WIRES.items():
        if method == "POST" and re.fullmatch(wire.path, path):
            return await model_call(request, caller, name, path, raw, served.responses)
    for name, format in FORMATS.items():
        if method == "POST" and (named := re.fullmatch(format.path, path)):
            return await serve_embedding(caller, name, named.groupdict(), raw)
    if is_side_request(request, path):
        return await side_request(request, caller, path, raw, served.failed_calls)
    if stored := STORED_PATH.fullmatch(path):
        return await stored_request(request, caller, stored, raw, served.responses)
    if method in ("GET", "HEAD") and path in ("", "api/hello"):  # is anybody there?
        return web.json_response({})
    problem = f"The gateway does not serve {method} /v1/{clip(path)}."
    if path.startswith("api/"):  # no model's API: clients probe for a maker's other services here
        return refusal(404, problem)
    return OwnRefusal(404, problem)


def without_proxy(address: str) -> dict[str, str]:
    """Return the variables that keep a proxy from catching requests to this address."""
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    listed = given if given == "*" else ",".join(filter(None, [given, address]))
    return {"no_proxy": listed, "NO_PROXY": listed}
