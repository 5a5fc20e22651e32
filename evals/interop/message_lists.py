"""Conversations in OpenAI's or Anthropic's message format, one a line."""

from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

from evals.core.task import Task
from evals.interop.imported import ImportedRun, ImportedTrial, numbered_repeats, task_of
from evals.traces.messages.chat import read_messages
from evals.traces.tool_schemas import read_tools
from evals.traces.transcript import trace_of_messages
from evals.traces.values import as_list

_OWN_KEYS = ("messages", "system", "tools", "model", "task_id", "id")


def recognises(record: Any) -> bool:
    messages = record.get("messages") if isinstance(record, dict) else record
    return isinstance(messages, list) and all(isinstance(m, dict) and "role" in m for m in messages)


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    return ImportedRun(numbered_repeats(starmap(_trial, enumerate(records, 1))))


def _trial(number: int, given: Any) -> ImportedTrial:
    record = given if isinstance(given, dict) else {"messages": given}
    try:
        messages = read_messages(record["messages"], record.get("system"))
    except ValueError as error:
        raise ValueError(f"in conversation {number}, {error}") from error
    tools = read_tools(tool for tool in as_list(record.get("tools")) if isinstance(tool, dict))
    trace = trace_of_messages(messages, str(record.get("model") or ""), tools=tools)
    trace = trace.as_own_agents()
    id = str(record.get("task_id", record.get("id", f"line-{number}")))
    metadata = {key: value for key, value in record.items() if key not in _OWN_KEYS}
    if isinstance(metadata.get("metadata"), dict):
        metadata |= metadata.pop("metadata")
    return ImportedTrial(task_of(id, trace), 1, trace, metadata=metadata)
