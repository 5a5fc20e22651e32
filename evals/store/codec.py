"""Runs, trials and events as column values, and back."""

import json
from collections.abc import Sequence
from typing import Any

from evals.config.migration import upgrade_scorers, upgrade_spec, upgrade_task
from evals.core.events import (
    TOKEN_COUNTS,
    Cause,
    Event,
    Finish,
    ModelCall,
    Source,
    Strike,
    ToolCall,
    ToolErrorKind,
    Usage,
)
from evals.core.messages import Message
from evals.core.request import Frame
from evals.core.results import Finding, Run, RunKind, RunStatus, Score, Status, Trial
from evals.core.stored_spec import StoredSpec
from evals.core.task import Task
from evals.core.trace import StateSource, Trace
from evals.util import jsontext
from evals.util.jsondiff import patched
from evals.util.jsontext import JsonObject

MODEL_CALL_COLUMNS = (
    "step, purpose, attempt, model, frame, context, finish, input_tokens, output_tokens,"
    " cached_tokens, cache_write_tokens, reasoning_tokens, cost_usd, started_at, duration_ms,"
    " cause, source, original_cost_usd, error, sent, reply, role, charges"
)
TOOL_CALL_COLUMNS = (
    "step, call_id, name, fault, started_at, duration_ms, arguments, raw_arguments, error, result,"
    " state_change, images, strike, told"
)


def message_text(message: Message) -> str:
    return jsontext.compact(message.as_json())


def read_message(text: str) -> Message:
    return Message.from_json(json.loads(text))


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
        call.role,
        jsontext.compact(usage.charges) if usage.charges else None,
    )


def _sent_text(call: ModelCall) -> str | None:
    """Encode the column `sent`, which also holds the call's variables."""
    sent = dict(call.sent or {})
    if call.variables:
        sent["variables"] = call.variables
    return jsontext.compact(sent) if sent else None


def read_model_call(row: Any, frame: Frame) -> ModelCall:
    sent = json.loads(row["sent"]) if row["sent"] else {}
    variables = sent.pop("variables", {})
    return ModelCall(
        **_columns(row, "step", "model", "purpose", "attempt", "error", "role"),
        **_columns(row, "cost_usd", "original_cost_usd", "started_at", "duration_ms"),
        frame=frame,
        context=tuple((start, end) for start, end in json.loads(row["context"])),
        message=row["reply"] and read_message(row["reply"]),
        finish=row["finish"] and Finish(row["finish"]),
        usage=Usage(**_columns(row, *TOKEN_COUNTS), charges=json.loads(row["charges"] or "{}")),
        cause=row["cause"] and Cause(row["cause"]),
        source=Source(row["source"]),
        sent=sent or None,
        variables=variables,
    )


def _columns(row: Any, *names: str) -> JsonObject:
    return {name: row[name] for name in names}


def tool_call_values(call: ToolCall) -> tuple[Any, ...]:
    return (
        *(call.step, call.call_id, call.name, call.fault, call.started_at, call.duration_ms),
        *(jsontext.compact(call.arguments), call.raw_arguments, call.error, call.result),
        jsontext.compact(call.state_change) if call.state_change else None,
        jsontext.compact(call.images) if call.images else None,
        *(call.strike, call.told),
    )


def read_tool_call(row: Any) -> ToolCall:
    return ToolCall(
        **_columns(row, "step", "call_id", "name", "raw_arguments", "result", "error"),
        **_columns(row, "started_at", "duration_ms", "told"),
        strike=row["strike"] and Strike(row["strike"]),
        arguments=json.loads(row["arguments"]),
        fault=row["fault"] and ToolErrorKind(row["fault"]),
        images=tuple(json.loads(row["images"] or "[]")),
        state_change=tuple(json.loads(row["state_change"] or "[]")),
    )


def state_text(trace: Trace) -> str | None:
    """Encode a trial's final state. None stands for one that its tool calls' changes give."""
    if trace.state_source == "tools":
        return None
    return "null" if trace.state_source == "unseen" else jsontext.compact(trace.state)


def read_state(
    task: Task, events: Sequence[Event], stored: str | None
) -> tuple[JsonObject, StateSource]:
    if stored == "null":
        return {}, "unseen"
    if stored is not None:
        return json.loads(stored), "snapshot"
    operations: list[JsonObject] = []
    for event in events:
        if isinstance(event, ToolCall):
            operations += event.state_change
    try:
        return patched(task.state, operations), "tools"
    except LookupError:  # a running entry has written to the state itself
        return {}, "unseen"


def read_names(stored: str | None) -> tuple[str, ...] | None:
    return None if stored is None else tuple(json.loads(stored))


def read_finding(row: Any) -> Finding:
    primary = bool(row["is_primary"])
    return Finding(row["kind"], row["step"], row["detail"], row["tool"], row["expected"], primary)


def read_score(row: Any) -> Score:
    passed = None if row["passed"] is None else bool(row["passed"])
    return Score(passed, row["reason"], row["value"], row["name"])


def read_run(row: Any) -> Run:
    values = dict(row)
    values["status"] = RunStatus(row["status"])
    values["kind"] = RunKind(row["kind"])
    for key in ("agent", "scorers", "parent", "spec"):
        values[key] = json.loads(row[key] or "null")
    values["scorers"] = upgrade_scorers(values["scorers"])
    if values["spec"]:
        values["spec"] = StoredSpec.model_validate(upgrade_spec(values["spec"]))
    return Run(**values)


def read_task(stored: str) -> Task:
    return Task.model_validate(upgrade_task(json.loads(stored)))


def read_trial(row: Any) -> Trial:
    values = _columns(row, *Trial.__slots__)
    values["status"] = Status(row["status"])
    if row["unseen"]:
        values["steps"] = None
    return Trial(**values)
