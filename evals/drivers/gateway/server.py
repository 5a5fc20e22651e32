"""The gateway's web server. Each trial has a URL of its own, and no other is served."""

import asyncio
import contextlib
import os
import re
import secrets
from collections.abc import Iterator
from urllib.request import getproxies

from aiohttp import web

from evals.core.request import RawRequest
from evals.drivers.failed_calls import FailedCalls
from evals.drivers.gateway.caller import Caller, refusal
from evals.drivers.gateway.embeddings import serve_embedding
from evals.drivers.gateway.replying import model_call
from evals.drivers.gateway.side_requests import SIDE_PATH, side_request
from evals.models.embeddings import FORMATS
from evals.models.wire import WIRES
from evals.util.text import clip

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 64 * 2**20

_PATH = re.compile(r"/([\w-]+)(?:/v1)*(?:/(.*?))?/?")
_SECONDS_TO_SEND = 300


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
            return refusal(404, "This URL belongs to no trial that is running.")
        caller, failed_calls = self._callers[match[1]]
        path, data = match[2] or "", bytearray()
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND):
                while chunk := await request.content.readany():
                    data += chunk
                    if len(data) > MAX_REQUEST_BYTES:
                        return refusal(413, f"The request is over {MAX_REQUEST_BYTES >> 20} MB.")
        except TimeoutError:
            return refusal(408, f"The request's body did not come within {_SECONDS_TO_SEND} s.")
        query = request.rel_url.raw_query_string
        raw = RawRequest({}, None, bytes(data), query, dict(request.headers))
        for name, wire in WIRES.items():
            if request.method == "POST" and re.fullmatch(wire.path, path):
                return await model_call(request, caller, name, path, raw)
        for name, format in FORMATS.items():
            if request.method == "POST" and (named := re.fullmatch(format.path, path)):
                return await serve_embedding(caller, name, named.groupdict(), raw)
        if request.method in ("GET", "POST") and SIDE_PATH.fullmatch(path):
            return await side_request(request, caller, path, raw, failed_calls)
        if request.method in ("GET", "HEAD") and path in ("", "api/hello"):  # is anybody there?
            return web.json_response({})
        return refusal(404, f"The gateway does not serve {request.method} /v1/{clip(path)}.")


def without_proxy(address: str) -> dict[str, str]:
    """Return the variables that keep a proxy from catching requests to this address."""
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    listed = given if given == "*" else ",".join(filter(None, [given, address]))
    return {"no_proxy": listed, "NO_PROXY": listed}
