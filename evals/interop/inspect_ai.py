"""Inspect AI's logs, with their scores and epochs."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

from evals.core.events import Event, ModelCall, Usage
from evals.core.messages import Message, read_chat_message
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import StopReason
from evals.interop.imported import ImportedRun, ImportedTrial, task_of, trace_of_messages
from evals.models.wire.parts import tool_schemas
from evals.traces.messages.genai import whole_number
from evals.util.files import MAX_FILE_BYTES
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_COUNTS = (
    *("input_tokens", "output_tokens"),
    *("input_tokens_cache_read", "input_tokens_cache_write", "reasoning_tokens"),
)
_LIMITS = {
    "time": StopReason.TIMEOUT,
    "working": StopReason.TIMEOUT,
    "token": StopReason.MAX_TRIAL_TOKENS,
}


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("eval"), dict)


def from_archive(file: IO[bytes]) -> Iterator[JsonObject]:
    """An `.eval` file as a `.json` log for each sample. Raises ValueError for another file."""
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
    trials = (
        _trial(sample, about["model"]) for log in records for sample in log.get("samples") or ()
    )
    dataset_name = (about.get("dataset") or {}).get("name") or about["task"]
    return ImportedRun(trials, about["task"], about["model"], dataset=dataset_name)


def _trial(sample: JsonObject, model: str) -> ImportedTrial:
    attachments = sample.get("attachments") or {}
    messages = [_message(message, attachments) for message in sample["messages"]]
    given = next((i for i, message in enumerate(sample["messages"]) if _is_reply(message)), 0)
    reason = StopReason.ANSWERED
    if limit := sample.get("limit"):
        reason = _LIMITS.get(limit.get("type"), StopReason.MAX_STEPS)
    events = (one for one in sample.get("events") or () if one.get("model") == model)
    offered = {tool["name"]: tool for one in events for tool in one.get("tools") or ()}
    tools = tool_schemas({"tools": offered.values()})
    trace = trace_of_messages(
        messages, model, StopReason.ERROR if sample.get("error") else reason, given, tools
    )
    seconds = sample.get("working_time")
    trace = replace(
        trace,
        events=tuple(_with_usage(trace.events, sample, model)),
        error=(sample.get("error") or {}).get("message"),
        duration_ms=None if seconds is None else seconds * 1000,
    )
    task = task_of(str(sample["id"]), trace, expected=sample.get("target") or None)
    scores = [
        s for name, score in (sample.get("scores") or {}).items() for s in _scores(name, score)
    ]
    return ImportedTrial(
        task, sample.get("epoch", 1), trace, scores, metadata=sample.get("metadata") or {}
    )


def _is_reply(message: JsonObject) -> bool:
    return bool(message["role"] == "assistant" and message.get("source") != "input")


def _message(data: JsonObject, attachments: Mapping[str, str]) -> Message:
    def resolved(text: str) -> str:
        before, _, key = text.partition("attachment://")
        return text if before else attachments.get(key, text)

    parts = [{"text": data["content"]}] if isinstance(data["content"], str) else data["content"]
    content = [
        {"image_url": resolved(p["image"])} if "image" in p else resolved(p["text"])
        for p in parts
        if p.keys() & {"image", "text"}
    ]
    if error := data.get("error"):
        content = [f"Error: {error['message'] if isinstance(error, dict) else error}"]
    calls = [
        {"id": c["id"], "name": c["function"], "arguments": c["arguments"]}
        for c in data.get("tool_calls") or ()
    ]
    return read_chat_message({**data, "content": content, "tool_calls": calls})


def _with_usage(events: Sequence[Event], sample: JsonObject, model: str) -> Iterator[Event]:
    """Inspect counts cached tokens beside the input, and we count them in it."""
    outputs: Iterator[Any] = (
        event["output"]
        for event in sample.get("events") or ()
        if event["event"] == "model" and event.get("model") == model and not event.get("error")
    )
    for event in events:
        output: JsonObject = next(outputs, {}) if isinstance(event, ModelCall) else {}
        if isinstance(event, ModelCall) and (used := output.get("usage")):
            fresh, out, read, written, reasoning = (whole_number(used.get(k)) for k in _COUNTS)
            tokens_in = None if fresh is None else fresh + (read or 0) + (written or 0)
            usage = Usage(tokens_in, out, read, written, reasoning)
            event = replace(
                event, usage=usage, duration_ms=(output.get("time") or 0) * 1000 or None
            )
        yield event


def _scores(name: str, score: JsonObject) -> Iterator[Score]:
    """A trial passes on full marks, since a partial grade says nothing of where the bar is."""
    given = score["value"]
    for label, value in (given if isinstance(given, dict) else {"": given}).items():
        number = value if isinstance(value, int | float) else _GRADES.get(str(value).lower())
        number = None if number is None or number != number else float(number)
        reason = f"Inspect AI gave {value}. {clip(score.get('explanation') or '', 200)}".strip()
        yield Score(
            None if number is None else number >= 1, reason, number, f"{name}.{label}".rstrip(".")
        )
