"""Serving what clients ask besides steps, such as a list of models or a count of tokens."""

import re

from aiohttp import web

from evals.core.events import Cause, ModelCall
from evals.core.messages import Message
from evals.core.model_settings import NO_MODEL
from evals.core.request import Frame, RawRequest
from evals.drivers.failed_calls import FailedCalls
from evals.drivers.gateway.caller import Caller, OwnRefusal
from evals.drivers.gateway.gemini_requests import is_for_gemini
from evals.models.access import SideResponse
from evals.models.model import Model
from evals.util.jsontext import JsonObject

# The rest of a provider's API stays closed to the real key.
_PATHS = re.compile(
    r"models(/[\w:@-][\w.:@-]*)*|messages/count_tokens|responses/input_tokens|moderations"
)
_GEMINIS_PATHS = re.compile(r"models(/\w[\w.@-]*(:countTokens)?)?")
_CHARACTERS_A_TOKEN = 4


def is_side_request(request: web.BaseRequest, path: str) -> bool:
    paths = _GEMINIS_PATHS if is_for_gemini(request, path) else _PATHS
    return request.method in ("GET", "POST") and bool(paths.fullmatch(path))


async def side_request(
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
    if is_for_gemini(request, path):
        maker = "gemini"
    own = _own_answer(maker, path, model.name, len(raw.data or b""))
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
        return OwnRefusal(404, f"The agent's provider is not available for /v1/{path}.")
    return web.json_response(own)


def _side_outage(model: Model, path: str, response: SideResponse | None) -> ModelCall | None:
    """Describe the provider's failure to serve a request such as a moderation, if it failed."""
    if response is None:
        problem = "no response"
    elif response[0] in (408, 429) or response[0] >= 500:
        problem = f"HTTP {response[0]}"
    else:
        return None
    error = f"The provider failed on /v1/{path}: {problem}."
    return ModelCall(0, model.name, Frame(), (), error=error, cause=Cause.TRANSIENT)


def _own_answer(maker: str, path: str, model: str, size: int) -> JsonObject | None:
    if path.endswith("_tokens"):
        return {"object": "response.input_tokens", "input_tokens": size // _CHARACTERS_A_TOKEN}
    if path.endswith(":countTokens"):
        return {"totalTokens": size // _CHARACTERS_A_TOKEN}
    if not path.startswith("models"):
        return None
    name = path.partition("/")[2] or model.partition("/")[2] or model
    if maker == "gemini":
        entry: JsonObject = {"name": f"models/{name}", "displayName": name}
        entry["supportedGenerationMethods"] = ["generateContent", "countTokens"]
        return {"models": [entry]} if path == "models" else entry
    entry = {"id": name, "object": "model", "created": 0, "owned_by": "evals", "type": "model"}
    entry |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"object": "list", "data": [entry], "has_more": False} if path == "models" else entry
