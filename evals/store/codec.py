"""Messages and events as column values, and back."""

import json
from typing import Any

from evals.core.events import Cause, Finish, ModelCall, Source, ToolCall, ToolErrorKind, Usage
from evals.core.messages import Message, reasoning_in
from evals.core.request import Frame
from evals.util import jsontext

MODEL_CALL_COLUMNS = (
    "step, purpose, attempt, model, frame, context, finish, input_tokens, output_tokens,"
    " cached_tokens, cache_write_tokens, reasoning_tokens, cost_usd, started_at, duration_ms,"
    " cause, source, original_cost_usd, error, sent, reply"
)
TOOL_CALL_COLUMNS = (
    "step, call_id, name, fault, started_at, duration_ms, arguments, raw_arguments, error, result,"
    " state_change, images"
)


def message_text(message: Message) -> str:
    return jsontext.compact(message.as_json())


def read_message(text: str) -> Message:
    return Message.from_json(json.loads(text))


def texts_of_message(text: str) -> list[str | None]:
    """Without building the message, as this is asked of every one that is stored."""
    data = json.loads(text)
    calls = (call.get(key) for call in data.get("requests", ()) for key in ("name", "raw"))
    return [data.get("content"), reasoning_in(data.get("extra", {})), *calls]


def model_call_values(call: ModelCall, frame_id: int) -> tuple[Any, ...]:
    usage = call.usage
    return (
        *(call.step, call.purpose, call.attempt, call.model, frame_id),
        *(jsontext.compact(call.context), call.finish),
        *(usage.input_tokens, usage.output_tokens, usage.cached_tokens),
        *(usage.cache_write_tokens, usage.reasoning_tokens),
        *(call.cost_usd, call.started_at, call.duration_ms),
        *(call.cause, call.source, call.original_cost_usd, call.error),
        _sent_text(call),
        call.message and message_text(call.message),
    )


def _sent_text(call: ModelCall) -> str | None:
    """The column `sent` also holds the call's variables."""
    sent = dict(call.sent or {})
    if call.variables:
        sent["variables"] = call.variables
    return jsontext.compact(sent) if sent else None


def read_model_call(row: Any, frame: Frame) -> ModelCall:
    sent = json.loads(row["sent"]) if row["sent"] else {}
    variables = sent.pop("variables", {})
    return ModelCall(
        step=row["step"],
        model=row["model"],
        frame=frame,
        context=tuple((start, end) for start, end in json.loads(row["context"])),
        message=row["reply"] and read_message(row["reply"]),
        finish=row["finish"] and Finish(row["finish"]),
        usage=Usage(*(row[name] for name in Usage.__slots__)),
        cost_usd=row["cost_usd"],
        error=row["error"],
        attempt=row["attempt"],
        started_at=row["started_at"],
        duration_ms=row["duration_ms"],
        purpose=row["purpose"],
        cause=row["cause"] and Cause(row["cause"]),
        source=Source(row["source"]),
        original_cost_usd=row["original_cost_usd"],
        sent=sent or None,
        variables=variables,
    )


def tool_call_values(call: ToolCall) -> tuple[Any, ...]:
    return (
        *(call.step, call.call_id, call.name, call.fault, call.started_at, call.duration_ms),
        *(jsontext.compact(call.arguments), call.raw_arguments, call.error, call.result),
        jsontext.compact(call.state_change) if call.state_change else None,
        jsontext.compact(call.images) if call.images else None,
    )


def read_tool_call(row: Any) -> ToolCall:
    return ToolCall(
        step=row["step"],
        call_id=row["call_id"],
        name=row["name"],
        arguments=json.loads(row["arguments"]),
        raw_arguments=row["raw_arguments"],
        result=row["result"],
        error=row["error"],
        fault=row["fault"] and ToolErrorKind(row["fault"]),
        images=tuple(json.loads(row["images"] or "[]")),
        state_change=tuple(json.loads(row["state_change"] or "[]")),
        started_at=row["started_at"],
        duration_ms=row["duration_ms"],
    )
