"""Serving what the Responses API keeps between calls: conversations, and earlier responses."""

import re
from collections.abc import Mapping

from aiohttp import web

from evals.core.events import ModelCall, Source
from evals.core.request import RawRequest
from evals.core.trace import StopReason, TrialEnded
from evals.drivers.gateway.caller import Caller, OwnRefusal
from evals.models.forwarding import passes_as_it_is
from evals.models.wire import WIRES
from evals.util import jsontext
from evals.util.jsontext import JsonObject

STORED_PATH = re.compile(
    r"conversations(?:/[\w-]+(?:/items(?:/[\w-]+)?)?)?"
    r"|responses/(?P<id>[\w-]+)(?P<action>/cancel|/input_items)?"
)


async def stored_request(
    request: web.BaseRequest,
    caller: Caller,
    match: re.Match[str],
    raw: RawRequest,
    responses: Mapping[str, JsonObject],
) -> web.StreamResponse:
    """Give out one of the caller's own `responses` again, or else ask the provider."""
    path, model = match[0], caller.model
    if match["id"]:
        # Another response could hold tool calls that the trace lacks.
        if match["id"] not in responses:
            return OwnRefusal(404, f"The response {match['id']} is not one of this trial's.")
        if request.method != "DELETE" and match["action"] != "/input_items":
            return _again(request, responses[match["id"]])
    if not passes_as_it_is(model.settings, "responses"):
        return OwnRefusal(400, f"/v1/{path} needs the Responses API, which {model.name} lacks.")
    response = await caller.access.side_request(model, "openai", request.method, path, raw)
    if response is None:
        return OwnRefusal(502, f"The agent's provider is not available for /v1/{path}.")
    status, headers, body = response
    if status in (408, 429) or status >= 500:
        return OwnRefusal(status, f"The provider failed on /v1/{path}: HTTP {status}.")
    return web.Response(status=status, headers=headers, body=body)


def check_fork(call: ModelCall, body: JsonObject) -> None:
    """End a fork whose reused reply would be missing from the conversation at the provider."""
    if call.source is Source.FORK and body.get("conversation"):
        problem = "The agent keeps its conversation at the provider, so it cannot be forked midway."
        raise TrialEnded(StopReason.ERROR, problem)


def _again(request: web.BaseRequest, document: JsonObject) -> web.Response:
    if request.query.get("stream") != "true":
        return web.json_response(text=jsontext.compact(document))
    events = b"".join(WIRES["responses"].stream(document, {}))
    return web.Response(body=events, content_type="text/event-stream")
