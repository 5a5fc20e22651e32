"""Whom a URL of the gateway serves, and how a request is refused."""

import asyncio
from typing import Protocol

from aiohttp import web

from evals.core.events import ModelCall
from evals.core.request import RawRequest
from evals.models.access import ModelAccess
from evals.models.model import Model
from evals.util import jsontext
from evals.util.jsontext import JsonObject

_SECONDS_TO_SEND = 300
_NO_RETRY = {"x-should-retry": "false"}


class Caller(Protocol):
    model: Model
    access: ModelAccess

    async def answer(self, wire: str, raw: RawRequest) -> ModelCall:
        """Answer a request. Raises TrialEnded, or InputError for a body that is no request."""

    async def embed(self, format: str, raw: RawRequest) -> ModelCall:
        """Answer a request for embeddings. Raises TrialEnded."""


async def read_body(request: web.BaseRequest, most_bytes: int) -> bytes:
    """Read a request's body. Raises the HTTPException that refuses a slow or a large one."""
    data = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_TO_SEND):
            while chunk := await request.content.readany():
                data += chunk
                if len(data) > most_bytes:
                    problem = f"The request is over {most_bytes >> 20} MB."
                    raise web.HTTPRequestEntityTooLarge(most_bytes, len(data), text=problem)
    except TimeoutError:
        problem = f"The request's body did not come within {_SECONDS_TO_SEND} s."
        raise web.HTTPRequestTimeout(text=problem) from None
    return bytes(data)


def error_body(message: str) -> JsonObject:
    """Write an error in a shape that the clients of every format can read."""
    error = {"type": "invalid_request_error", "code": "evals_gateway", "message": message}
    return {"type": "error", "error": error, "message": message, "sequence_number": 0}


def refusal(status: int, message: str) -> web.Response:
    return web.json_response(error_body(message), status=status, headers=_NO_RETRY)


class OwnRefusal(web.Response):
    """A refusal of what a provider might have served. An agent that then fails is not to blame."""

    def __init__(self, status: int, message: str) -> None:
        text = jsontext.compact(error_body(message))
        super().__init__(
            status=status, headers=_NO_RETRY, text=text, content_type="application/json"
        )
        self.message = message
