"""BFCL's questions as tasks, and its result files as runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from evals.core.events import Event, Finish, ModelCall, Said
from evals.core.jsontext import JsonObject
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.core.usage import Usage
from evals.interop.imported import ImportedRun, ImportedTrial
from evals.scoring.bfcl import tool_name
from evals.tools.recorded import record_call

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_INFERENCE_FAILED = "Error during inference"


def is_question(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and "function" in record
        and isinstance(record.get("question"), list)
    )


def category(question: JsonObject) -> str:
    return str(question["id"]).rpartition("_")[0]


def needs_answer(question: JsonObject) -> bool:
    return not category(question).endswith("relevance")


def task_data(question: JsonObject, answer: list[JsonObject] | None) -> JsonObject:
    kind = category(question)
    if len(question["question"]) != 1 or kind.endswith(("java", "javascript")):
        raise ValueError(f"the category {kind} is not supported; single-turn Python ones are")
    tools = [
        {
            "name": tool_name(function["name"]),
            "description": function.get("description", ""),
            "parameters": _json_schema(function["parameters"]),
        }
        for function in question["function"]
    ]
    data = {"id": question["id"], "input": question["question"][0], "tools": tools, "tags": [kind]}
    if answer is None:
        expect = "no_call" if kind.endswith("irrelevance") else "any_call"
        return {**data, "scorers": [{"bfcl": {"expect": expect}}]}
    if len(answer) == len(tools) == 1:
        # The benchmark ignores the answer's name here, and one of them is wrong.
        answer = [{question["function"][0]["name"]: allowed} for allowed in answer[0].values()]
    return {
        **data,
        "expected_calls": [tool_name(name) for call in answer for name in call],
        "scorers": [{"bfcl": {"functions": question["function"], "answer": answer}}],
    }


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and {"id", "result"} <= record.keys()


def read(records: Sequence[Any], tasks: Mapping[str, Task]) -> ImportedRun:
    for record in records:
        if record["id"] not in tasks:
            raise ValueError(f'pass the file of questions that has "{record["id"]}" with -d')
    return ImportedRun([_trial(record, tasks[record["id"]]) for record in records])


def _trial(record: JsonObject, task: Task) -> ImportedTrial:
    result = record["result"]
    said = tuple(Said(0, message) for message in task.messages)
    if isinstance(result, str) and result.startswith(_INFERENCE_FAILED):
        return ImportedTrial(task, 1, Trace(said, StopReason.ERROR, error=result))
    calls = [] if isinstance(result, str) else [pair for call in result for pair in call.items()]
    requests = tuple(ToolRequest.read(f"call_{i}", *call) for i, call in enumerate(calls, 1))
    text = result if isinstance(result, str) else ""
    frame = Frame(tools=task.tool_schemas)
    milliseconds = record["latency"] * 1000 if "latency" in record else None
    reply = ModelCall(
        step=1,
        model="unknown",
        frame=frame,
        context=((0, len(said)),),
        message=Message("assistant", text, requests=requests),
        finish=Finish.COMPLETE,
        usage=Usage(record.get("input_token_count"), record.get("output_token_count")),
        duration_ms=milliseconds,
    )
    events: tuple[Event, ...] = (
        *said,
        reply,
        *(record_call(request, 1, frame.tools) for request in requests),
    )
    return ImportedTrial(
        task, 1, Trace(events, StopReason.ANSWERED, text, duration_ms=milliseconds)
    )


def _json_schema(schema: JsonObject) -> JsonObject:
    converted = {key: value for key, value in schema.items() if key != "optional"}
    if "type" in schema:
        converted["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if isinstance(schema.get("items"), dict):
        converted["items"] = _json_schema(schema["items"])
    if isinstance(schema.get("properties"), dict):
        converted["properties"] = {
            name: _json_schema(member) if isinstance(member, dict) else member
            for name, member in schema["properties"].items()
        }
    return converted
