"""Reading a chat completion, whatever state it is in."""

import uuid
from dataclasses import dataclass, replace

from evals.core.chat_format import read_chat_message
from evals.core.events import Finish, Usage
from evals.core.messages import Message, ToolRequest, as_written
from evals.core.request import Frame
from evals.models.failures import ModelError
from evals.models.protocols import PROTOCOLS
from evals.models.protocols.written_calls import find_calls
from evals.traces.messages.chat import with_content, with_tool_calls
from evals.traces.messages.parts import read_parts
from evals.traces.usage import usage_in
from evals.util.jsontext import JsonObject
from evals.util.text import clip, encodable

COMMENTARY = "evals_commentary"
"""The key of a choice under which a transport gives `Message.commentary`."""
GAPS = "evals_gaps"
"""The same for `Message.gaps`: what the provider's response held and a completion cannot."""
_CUT_OFF = "The reply reached its token limit before the arguments. Make the call again."


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message | None
    finish: Finish
    usage: Usage


def read_reply(completion: JsonObject, frame: Frame) -> Reply:
    """Read the first choice. Raises ValueError if its message cannot be read."""
    usage = usage_in(completion)
    match completion.get("choices"):
        case [{"message": dict(data)} as choice, *_]:
            data, refusal = _without_refusal(data)
        case [{"text": str(text)} as choice, *_]:
            data, refusal = {"content": text}, ""
        case _:
            return Reply(None, Finish.NO_CHOICES, usage)
    message = _read_message(data)
    if choice.get(GAPS):
        message = replace(message, gaps=(*message.gaps, *map(str, choice[GAPS])))
    commentary = choice.get(COMMENTARY)
    if isinstance(commentary, int):
        message = replace(message, commentary=commentary)
    reason = choice.get("finish_reason")
    if refusal or reason in ("content_filter", "refusal"):
        said = Message(
            "assistant", message.content or refusal, extra=message.extra, gaps=message.gaps
        )
        return Reply(said, Finish.REFUSAL, usage)
    if frame.tools or frame.protocol == "completion":
        message = PROTOCOLS[frame.protocol].decode(message, frame.tools)
    cut = reason in ("length", "max_tokens", "model_length")
    finish = Finish.LENGTH if cut else Finish.COMPLETE
    return Reply(_with_usable_requests(message, cut), finish, usage)


def read_every_choice(completion: JsonObject) -> Reply:
    """Read a reply that goes whole to a user's own agent, which may run the calls of any choice."""
    reply = read_reply(completion, Frame())
    if reply.message is None:
        return reply
    first, *later = completion["choices"]
    if not (later or reply.finish is Finish.REFUSAL):
        return reply
    messages = [_read_message(choice.get("message") or {}) for choice in (first, *later)]
    requests = tuple(request for message in messages for request in message.requests)
    gaps = reply.message.gaps + tuple(gap for message in messages[1:] for gap in message.gaps)
    message = replace(reply.message, requests=requests, gaps=gaps)
    return replace(reply, message=_with_usable_requests(message, cut=False))


def for_our_loop(message: Message) -> tuple[list[ToolRequest], list[str]]:
    """Return the calls that are ours to run, and the gaps. A call that the provider ran is one."""
    hosted = {result.call_id for result in message.results}
    requests, gaps = [], list(message.gaps)
    for request in message.requests:
        if request.id in hosted:
            gaps.append(f"The provider ran {request.name} itself: {clip(request.raw, 300)}")
        else:
            requests.append(request)
    return requests, gaps


def refused_call(failure: ModelError, frame: Frame) -> Reply:
    """Turn a call that the provider could not read into a malformed call of the model."""
    found = find_calls(failure.written, frame.tools)
    name = found.requests[0].name if found else ""
    problem = f"The call is invalid: {failure}"
    request = ToolRequest("", name, {}, encodable(failure.written), problem)
    message = _with_usable_requests(Message("assistant", requests=(request,)), cut=False)
    return Reply(message, Finish.COMPLETE, failure.usage or Usage())


def reported_cost(document: JsonObject) -> float | None:
    """Read what the endpoint billed. With a user's own key, OpenRouter gives two parts."""
    match document.get("usage"):
        case {
            "cost": int() | float() as fee,
            "is_byok": True,
            "cost_details": {"upstream_inference_cost": int() | float() as upstream},
        }:
            cost = fee + upstream
        case {"cost": (int() | float() as cost) | {"total_cost": int() | float() as cost}}:
            pass
        case _:
            return None
    return float(cost) if 0 <= cost < 1e9 else None


def _read_message(data: JsonObject) -> Message:
    """Read a choice's message. Thoughts among its parts stay out of `extra`, which is sent back."""
    data = {**with_tool_calls(data), "role": "assistant"}
    if isinstance(data.get("content"), list):
        content = read_parts(data["content"])
        message = read_chat_message({**data, "content": "\n".join(content.texts)})
        message = with_content(message, content)
    else:
        message = read_chat_message(data)
    if data.get("executed_tools"):  # Groq's, which it runs itself
        ran = clip(as_written(data["executed_tools"]), 300)
        message = replace(message, gaps=(*message.gaps, f"The provider ran tools itself: {ran}"))
    return message


def _without_refusal(data: JsonObject) -> tuple[JsonObject, str]:
    """Take out `refusal`, which litellm moves among the provider's fields, even when null."""
    refusal = data.get("refusal")
    fields = data.get("provider_specific_fields")
    if isinstance(fields, dict):
        refusal = refusal or fields.get("refusal")
        kept = {name: value for name, value in fields.items() if value is not None}
        data = {**data, "provider_specific_fields": kept}
    return data, str(refusal or "")


def _with_usable_requests(message: Message, cut: bool) -> Message:
    if not cut and all(request.id for request in message.requests):
        return message
    # Nine letters and digits: the one shape of id that every provider accepts.
    requests = [r if r.id else replace(r, id=uuid.uuid4().hex[:9]) for r in message.requests]
    if cut and requests and not requests[-1].raw.strip():
        requests[-1] = replace(requests[-1], problem=_CUT_OFF)
    return replace(message, requests=tuple(requests))
