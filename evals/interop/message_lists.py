"""Conversations in OpenAI's or Anthropic's message format, one a line."""

from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

from evals.core.task import Task
from evals.interop.imported import (
    UNKNOWN,
    ImportedRun,
    ImportedTrial,
    numbered_repeats,
    task_of,
    trace_of_messages,
)
from evals.models.wire.parts import read_blocks, tool_schemas
from evals.traces.messages.genai import listed

_READ = ("messages", "system", "tools", "model", "task_id", "id")


def recognises(record: Any) -> bool:
    messages = record.get("messages") if isinstance(record, dict) else record
    return isinstance(messages, list) and all(isinstance(m, dict) and "role" in m for m in messages)


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    return ImportedRun(numbered_repeats(starmap(_trial, enumerate(records, 1))))


def _trial(number: int, given: Any) -> ImportedTrial:
    record = given if isinstance(given, dict) else {"messages": given}
    system = [{"role": "system", "content": record["system"]}] if record.get("system") else []
    try:
        messages = [m for data in [*system, *record["messages"]] for m in read_blocks(data)]
    except ValueError as error:
        raise ValueError(f"in conversation {number}, {error}") from error
    tools = tool_schemas({"tools": [t for t in listed(record.get("tools")) if isinstance(t, dict)]})
    trace = trace_of_messages(messages, str(record.get("model") or UNKNOWN), tools=tools)
    id = str(record.get("task_id", record.get("id", f"line-{number}")))
    metadata = {key: value for key, value in record.items() if key not in _READ}
    if isinstance(metadata.get("metadata"), dict):
        metadata |= metadata.pop("metadata")
    return ImportedTrial(task_of(id, trace), 1, trace, metadata=metadata)
