"""Inspect AI's logs, with their scores and epochs."""

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

from evals.core.chat_format import read_chat_message
from evals.core.events import Event, ModelCall, ToolCall, ToolErrorKind
from evals.core.messages import Message, ToolRequest
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.interop.imported import ImportedRun, ImportedTrial, task_of
from evals.traces.messages.chat import with_content
from evals.traces.messages.parts import read_parts, text_of
from evals.traces.tool_schemas import read_tools
from evals.traces.transcript import trace_of_messages
from evals.traces.usage import UsageNames, read_usage
from evals.util.files import MAX_FILE_BYTES
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_USAGE = UsageNames(
    cached=["input_tokens_cache_read"],
    cache_write=["input_tokens_cache_write"],
    input_excludes_cache=True,
)
_LIMITS = {
    "time": StopReason.TIMEOUT,
    "working": StopReason.TIMEOUT,
    "token": StopReason.MAX_TRIAL_TOKENS,
}


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("eval"), dict)


def from_archive(file: IO[bytes]) -> Iterator[JsonObject]:
    """Read an `.eval` file as a `.json` log for each sample. Raises ValueError for another file."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile  # newer logs are packed with Zstandard

    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to over {MAX_FILE_BYTES >> 30} GB")
            names = dict.fromkeys(archive.namelist())

            def entry(name: str) -> Any:
                with archive.open(name) as packed:  # in pieces, as its stated size may be false
                    return json.loads(b"".join(iter(lambda: packed.read(2**12), b"")))

            header = entry("header.json" if "header.json" in names else "_journal/start.json")
            yield {**header, "samples": []}
            for name in names:
                if name.startswith("samples/"):
                    yield {"eval": {}, "samples": [entry(name)]}
    except ValueError:
        raise
    except Exception as error:  # each kind of compression has errors of its own
        raise ValueError("it is damaged, or is not an Inspect AI log") from error


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    about = records[0]["eval"]
    off_scale: set[str] = set()
    for sample in _samples(records):
        off_scale.update(name for name, number, _ in _grades(sample) if (number or 0) > 1)
    trials = (_trial(sample, about["model"], off_scale) for sample in _samples(records))
    dataset_name = (about.get("dataset") or {}).get("name") or about["task"]
    return ImportedRun(trials, about["task"], about["model"], dataset=dataset_name)


def _samples(records: Sequence[Any]) -> Iterator[JsonObject]:
    for log in records:
        yield from log.get("samples") or ()


def _trial(sample: JsonObject, model: str, off_scale: set[str]) -> ImportedTrial:
    attachments = sample.get("attachments") or {}
    messages = [_message(message, attachments) for message in sample["messages"]]
    given = next((i for i, message in enumerate(sample["messages"]) if _is_reply(message)), 0)
    events = [one for one in sample.get("events") or () if one.get("model") == model]
    offered = {tool["name"]: tool for one in events for tool in one.get("tools") or ()}
    tools = read_tools(offered.values())
    trace = trace_of_messages(messages, model, _stop_reason(sample), given, tools)
    seconds = sample.get("working_time")
    trace = replace(
        trace,
        events=(*_with_usage(trace.events, events), *_calls_of_sub_agents(sample, trace)),
        error=(sample.get("error") or {}).get("message"),
        duration_ms=None if seconds is None else seconds * 1000,
    ).as_own_agents()
    task = task_of(str(sample["id"]), trace, expected=sample.get("target") or None)
    scores = list(_scores(sample, off_scale))
    metadata = sample.get("metadata") or {}
    return ImportedTrial(task, sample.get("epoch", 1), trace, scores, metadata=metadata)


def _stop_reason(sample: JsonObject) -> StopReason:
    if sample.get("error"):
        return StopReason.ERROR
    if sample.get("limit"):
        return _LIMITS.get(sample["limit"].get("type"), StopReason.MAX_STEPS)
    return StopReason.ANSWERED


def _is_reply(message: JsonObject) -> bool:
    return bool(message["role"] == "assistant" and message.get("source") != "input")


def _message(data: JsonObject, attachments: Mapping[str, str]) -> Message:
    def resolved(text: str) -> str:
        before, _, key = text.partition("attachment://")
        return text if before else attachments.get(key, text)

    parts = [{"text": data["content"]}] if isinstance(data["content"], str) else data["content"]
    content: list[Any] = []
    others = []
    for part in parts:
        if "image" in part:
            content.append({"image_url": resolved(part["image"])})
        elif "text" in part:
            content.append(resolved(part["text"]))
        elif part.get("type") not in ("reasoning", "data"):
            others.append(part)
    error = data.get("error")
    if error:
        content = [f"Error: {error['message'] if isinstance(error, dict) else error}"]
    calls = [
        {"id": c["id"], "name": c["function"], "arguments": c["arguments"]}
        for c in data.get("tool_calls") or ()
    ]
    message = read_chat_message({**data, "content": content, "tool_calls": calls})
    if message.role != "assistant" or not others:
        return message
    hosted = read_parts(others)
    return replace(with_content(message, hosted), results=tuple(hosted.results))


def _calls_of_sub_agents(sample: JsonObject, trace: Trace) -> Iterator[ToolCall]:
    """List the tool calls that are among a sample's events, and in none of its messages."""
    known = {call.call_id for call in trace.tool_calls}
    for event in sample.get("events") or ():
        if event.get("event") != "tool" or event["id"] in known:
            continue
        request = ToolRequest.read(event["id"], event["function"], event.get("arguments"))
        call = ToolCall(trace.steps, request.id, request.name, request.arguments, request.raw)
        if event.get("error"):
            yield replace(call, error=event["error"]["message"], fault=ToolErrorKind.FAILED)
        else:
            result = text_of(event.get("result"))
            attachments = sample.get("attachments") or {}
            yield replace(
                call, result=attachments.get(result.removeprefix("attachment://"), result)
            )


def _with_usage(events: Sequence[Event], logged: Sequence[JsonObject]) -> Iterator[Event]:
    """Give each model call the tokens and the time of the next one that the log lists."""
    outputs = (one["output"] for one in logged if one["event"] == "model" and not one.get("error"))
    for event in events:
        if isinstance(event, ModelCall):
            output: JsonObject = next(outputs, {})
            if output.get("usage"):
                usage, seconds = read_usage(output["usage"], _USAGE), output.get("time")
                event = replace(event, usage=usage, duration_ms=seconds * 1000 if seconds else None)
        yield event


def _grades(sample: JsonObject) -> Iterator[tuple[str, float | None, str]]:
    """List the name, the number and the reason of each of a sample's grades."""
    for name, score in (sample.get("scores") or {}).items():
        grades = score["value"] if isinstance(score["value"], dict) else {"": score["value"]}
        for label, grade in grades.items():
            reason = f"Inspect AI gave {grade}. {clip(score.get('explanation') or '', 200)}"
            number = grade if isinstance(grade, int | float) else _GRADES.get(str(grade).lower())
            if number is not None:
                number = None if math.isnan(number) else float(number)
            yield f"{name}.{label}".rstrip("."), number, reason.strip()


def _scores(sample: JsonObject, off_scale: set[str]) -> Iterator[Score]:
    """Read a sample's grades. Only full marks pass, since the log does not say what else would."""
    for name, number, reason in _grades(sample):
        if number is None:
            yield Score(None, reason, None, name)
        elif name in off_scale:
            unknown = "This scorer has grades above 1, and the log does not say which of them pass."
            yield Score(None, f"{reason} {unknown}", number, name)
        else:
            yield Score(number >= 1, reason, number, name)
