"""Whom a URL of the gateway serves, and how a request is refused."""

from typing import Protocol

from aiohttp import web

from evals.core.events import ModelCall
from evals.core.request import RawRequest
from evals.models.access import ModelAccess
from evals.models.model import Model
from evals.util import jsontext
from evals.util.jsontext import JsonObject

_NO_RETRY = {"x-should-retry": "false"}


class Caller(Protocol):
    model: Model
    access: ModelAccess

    async def answer(self, wire: str, raw: RawRequest) -> ModelCall:
        """Answer a request. Raises TrialEnded, or InputError for a body that is no request."""

    async def embed(self, format: str, raw: RawRequest) -> ModelCall:
        """Answer a request for embeddings. Raises TrialEnded."""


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
