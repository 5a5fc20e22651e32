"""HTTP to an MCP server. The SDK would report a refused request as the tool's own error."""

import asyncio
import json
from collections.abc import Container
from typing import Any

import httpx2
from mcp import types

from evals.core.events import Cause
from evals.models.failures import ModelError, seconds_to_wait, was_turned_away
from evals.tools.tool import current_clock
from evals.util import jsontext

RETRIES = 4
RETRIES_WITHOUT_A_CONNECTION = 2
LONGEST_WAIT = 60.0

_BUSY = (408, 425, 429, 503, 529)
_BAD_TOKEN = (401, 403, 407)
_BAD_ARGUMENTS = (413, 422)
_MEDIA_TYPES = ("application/json", "text/event-stream")


class Refused(httpx2.RequestError):
    """The server, or something before it, did not answer a request. The agent is not to blame."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}".strip())
        self.status = response.status_code
        self.retry_after = seconds_to_wait(response.headers.get("Retry-After"))
        self.is_bad_token = self.status in _BAD_TOKEN
        self.is_temporary = self.status in _BUSY or self.status >= 500


class RetryingClient(httpx2.AsyncClient):
    def __init__(self, token: str | None, repeatable: Container[str]) -> None:
        """`repeatable` has the tools that do no harm if they run twice."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(headers=headers, timeout=httpx2.Timeout(None, connect=5))
        self._repeatable = repeatable

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            return await super().send(request, **options)
        message = json.loads(await request.aread())
        may_repeat = (
            message.get("method") != "tools/call" or message["params"]["name"] in self._repeatable
        )
        attempt = 0
        while True:
            attempt += 1
            try:
                return await _checked(await super().send(request, **options), message)
            except httpx2.RequestError as error:
                wait = _wait_after(error, attempt, may_repeat)
                if wait is None:
                    raise
            clock = current_clock.get()
            if clock:
                clock.leave_out(wait)
            await asyncio.sleep(wait)


async def _checked(response: httpx2.Response, message: jsontext.JsonObject) -> httpx2.Response:
    try:
        if await _is_refusal(response, message):
            raise Refused(response)
    except BaseException:
        await response.aclose()
        raise
    return response


async def _is_refusal(response: httpx2.Response, message: jsontext.JsonObject) -> bool:
    status, method = response.status_code, message.get("method")
    if status in _BUSY:
        return True
    if method == "server/discover":  # older servers refuse it in many ways, and are asked again
        return status in (502, 504)
    if status in _BAD_TOKEN:
        return True
    if method != "tools/call":
        return status >= 500
    if response.is_success:
        return not response.headers.get("Content-Type", "").lower().startswith(_MEDIA_TYPES)
    if status in (307, 308, *_BAD_ARGUMENTS):  # the SDK follows these redirects
        return False
    return status == 404 or not _is_tools_error(await response.aread(), message.get("id"))


def _is_tools_error(body: bytes, request_id: Any) -> bool:
    """Tell whether this is the call's own error, which some servers send as a 400 or 500."""
    try:
        reply = types.JSONRPCError.model_validate_json(body)
    except ValueError:
        return False
    return reply.id == request_id or reply.error.code == types.INVALID_PARAMS


def _wait_after(error: httpx2.RequestError, attempt: int, may_repeat: bool) -> float | None:
    """Return the seconds to wait, or None if a retry will not help or might repeat a write."""
    if isinstance(error, Refused):
        retry_after, retries = error.retry_after, RETRIES
        is_safe = was_turned_away(error.status, retry_after) or (error.is_temporary and may_repeat)
    else:
        retry_after, retries = None, RETRIES_WITHOUT_A_CONNECTION
        is_safe = may_repeat or isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
    if not is_safe or attempt > retries or (retry_after or 0) > LONGEST_WAIT:
        return None
    return ModelError(Cause.TRANSIENT, str(error), retry_after).backoff(attempt)
