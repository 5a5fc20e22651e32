"""Asking a model of another format for a user's own agent. litellm translates both ways."""

import time
import uuid
from collections.abc import Awaitable, Callable
from functools import partial

from evals.core.events import Cause, Finish, total
from evals.core.model_settings import ModelSettings
from evals.core.request import Frame, Request
from evals.models.failures import ModelError
from evals.models.protocols import PROTOCOLS, native, request_body
from evals.models.replies import read_reply
from evals.models.transport import OnProgress, Response, Transport, ask
from evals.models.via_litellm import as_chat
from evals.models.wire import WIRES, chat
from evals.traces.messages.parts import text_of
from evals.traces.tool_schemas import read_tools
from evals.util.jsontext import JsonObject

# What every chat endpoint takes, and so all that a translated request keeps.
_COMMON_KEYS = {
    *("messages", "tools", "tool_choice", "response_format", "parallel_tool_calls"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "stop"),
}
_TEXT_KEYS = ("max_tokens", "temperature", "top_p", "stop")


async def translated(
    settings: ModelSettings,
    transport: Transport,
    name: str,
    body: JsonObject,
    on_progress: OnProgress,
) -> tuple[JsonObject, float | None]:
    """Ask the model. Return its response in the request's format, and the reported cost."""
    lost = WIRES[name].lost_in_translation(body, settings.model)
    if lost:
        raise ModelError(Cause.UNTRANSLATABLE, _why_refused(lost, name, settings.model))
    send = partial(ask, transport, on_progress=on_progress)
    translate = WIRES[name].as_chat or partial(as_chat, name)
    request, back = translate(body)
    common = {k: v for k, v in request.items() if k in _COMMON_KEYS and v not in (None, [])}
    chosen = {k: v for k, v in settings.request_params.items() if k in settings.params}
    if "max_completion_tokens" in common and settings.provider != "openai":
        common["max_tokens"] = common.pop("max_completion_tokens")
    if settings.tool_protocol == "native" and settings.provider != "local":
        response = await send(_with_plain_text(common) | chosen)
    else:
        params = {key: common[key] for key in _TEXT_KEYS if key in common}
        response = await _ask_with_text_tools(
            settings, send, common, settings.request_params | params | chosen
        )
    head: JsonObject = {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion"}
    head |= {"created": int(time.time()), "model": settings.model}
    completion = head | response.body
    if not completion.get("choices"):
        raise ModelError(Cause.TRANSIENT, "The reply held no choices.")
    document = back(completion)
    if not completion.get("usage"):  # some clients need the key, and 0 is read as unknown
        document["usage"] = document.get("usage") or {"input_tokens": 0, "output_tokens": 0}
    return document, response.cost_usd


def _why_refused(lost: list[str], name: str, model: str) -> str:
    parts = ", ".join(dict.fromkeys(lost))
    return (
        f"The agent's request in the {name} format cannot be translated for {model}, as that "
        f"would drop {parts}. Choose a model that speaks this format, or have the agent do without."
    )


async def _ask_with_text_tools(
    settings: ModelSettings,
    send: Callable[[JsonObject], Awaitable[Response]],
    request: JsonObject,
    params: JsonObject,
) -> Response:
    """Ask a model whose tools must be written into the prompt."""
    protocol, tools = settings.tool_protocol, read_tools(request.get("tools"))
    instructions = PROTOCOLS[protocol].instructions(tools)
    frame = Frame(protocol, tools, params, bool(settings.vision), instructions)
    response = await send(request_body(Request(frame, chat.read_history(request))))
    reply = read_reply(response.body, frame)
    choices = []
    if reply.message:
        [message] = native.encode(Request(Frame(), [reply.message]))["messages"]
        for call, asked in zip(message.get("tool_calls", ()), reply.message.requests, strict=True):
            if asked.problem:  # the agent is to see the mistake
                call["function"]["arguments"] = asked.raw
        reasons = {Finish.LENGTH: "length", Finish.REFUSAL: "content_filter"}
        reason = "tool_calls" if reply.message.requests else reasons.get(reply.finish, "stop")
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
    usage = response.body.get("usage")
    if counted := total([reply.usage.input_tokens, reply.usage.output_tokens]):
        usage = {"total_tokens": counted, **(usage or {})}
    return Response({"choices": choices, "usage": usage}, response.cost_usd)


def _with_plain_text(request: JsonObject) -> JsonObject:
    """Join text parts and rename `developer`, as many chat endpoints take neither."""

    def plain(message: JsonObject) -> JsonObject:
        kept = {key: value for key, value in message.items() if value is not None}
        kept["role"] = "system" if kept["role"] == "developer" else kept["role"]
        parts = kept.get("content")
        if isinstance(parts, list) and all("text" in part for part in parts):
            kept["content"] = text_of(parts)
        return kept

    return {**request, "messages": [plain(message) for message in request["messages"]]}
