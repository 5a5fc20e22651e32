"""BFCL's result files as runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.tools.toolbox import record_call
from evals.traces.transcript import Transcript
from evals.traces.usage import UsageNames, read_usage
from evals.util.jsontext import JsonObject

_INFERENCE_FAILED = "Error during inference"
_USAGE = UsageNames(input=["input_token_count"], output=["output_token_count"])


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and {"id", "result"} <= record.keys()


def read(records: Sequence[Any], tasks: Mapping[str, Task]) -> ImportedRun:
    for record in records:
        if record["id"] not in tasks:
            raise ValueError(f'pass the file of questions that has "{record["id"]}" with -d')
    return ImportedRun([_trial(record, tasks[record["id"]]) for record in records])


def questions_of(path: Path) -> Path | None:
    """Find the file that a file of results answers, in a folder above it."""
    if not path.name.endswith("_result.json"):
        return None
    name = path.name.removesuffix("_result.json") + ".json"
    candidates = (folder / name for folder in path.resolve().parents)
    return next(filter(Path.is_file, candidates), None)


def folder_of(path: Path) -> Path | None:
    """Find the folder of one model's results, if the file is named as BFCL names a category's."""
    if not path.name.endswith("_result.json"):
        return None
    return _in_results(path) or path.resolve().parent


def model_of(path: Path) -> str | None:
    folder = _in_results(path)
    return folder.name if folder else None


def _in_results(path: Path) -> Path | None:
    """BFCL writes to `result/MODEL/`, or to a folder in that."""
    folders = path.resolve().parents[:2]
    return next((one for one in folders if one.parent.name in ("result", "results")), None)


def _trial(record: JsonObject, task: Task) -> ImportedTrial:
    result = record["result"]
    transcript = Transcript(task.tool_schemas)
    for message in task.messages:
        transcript.say(message)
    if not isinstance(result, str):
        calls = [pair for call in result for pair in call.items()]
        requests = [ToolRequest.read(f"call_{n}", *call) for n, call in enumerate(calls, 1)]
        reply = Message("assistant", requests=tuple(requests))
    elif result.startswith(_INFERENCE_FAILED):
        return ImportedTrial(task, 1, replace(transcript.trace(StopReason.ERROR), error=result))
    else:
        reply = Message("assistant", result)
    duration_ms = record["latency"] * 1000 if "latency" in record else None
    transcript.reply(reply, None, read_usage(record, _USAGE), duration_ms=duration_ms)
    checked = [record_call(request, 1, task.tool_schemas) for request in reply.requests]
    events = (*transcript.events, *checked)
    trace = Trace(events, StopReason.ANSWERED, reply.content, duration_ms=duration_ms)
    return ImportedTrial(task, 1, trace)
