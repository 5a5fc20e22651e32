"""Codex's session logs, which it calls rollouts: a trial for each session."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evals.core.events import SUMMARISER, Usage, total
from evals.core.messages import Message, ToolRequest
from evals.core.task import Task
from evals.interop.imported import ImportedRun, ImportedTrial, numbered_repeats
from evals.interop.transcript import Transcript, message_of, seconds_of
from evals.traces.messages.genai import whole_number
from evals.util.jsontext import JsonObject

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_COUNTS = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")
"""In the order of the fields of `Usage`."""
_NOT_TYPED = (
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<skill>",
    "# AGENTS.md instructions",
)
"""How the messages begin that the program writes as the user."""


@dataclass
class _Line:
    kind: str
    payload: JsonObject
    at: float | None = None


@dataclass
class _Reply:
    """The items that one model call wrote, and the counts of tokens that belong to it."""

    model: str | None
    at: float | None
    counts: list[JsonObject]
    items: list[JsonObject] = field(default_factory=list)


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    return (record.get("type") in _KINDS and "payload" in record) or _is_early_header(record)


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    trials = (_trial(lines) for lines in _sessions(records))
    return ImportedRun(numbered_repeats(t for t in trials if t.trace.model_calls))


def _is_early_header(record: JsonObject) -> bool:
    """The first versions wrote a header and then the items, with nothing around them."""
    return {"id", "timestamp", "instructions"} <= record.keys() and "type" not in record


def _sessions(records: Sequence[JsonObject]) -> Iterator[list[_Line]]:
    lines: list[_Line] = []
    for record in records:
        if isinstance(record.get("payload"), dict):
            line = _Line(record["type"], record["payload"], seconds_of(record.get("timestamp")))
        else:
            line = _Line("session_meta" if _is_early_header(record) else "response_item", record)
        # A fork's header is followed at once by that of the session which it came from.
        is_header = line.kind == "session_meta" and len(lines) > 1
        if is_header and line.payload.get("id") != lines[0].payload.get("id"):
            yield lines
            lines = []
        lines.append(line)
    yield lines


def _trial(lines: list[_Line]) -> ImportedTrial:
    about = lines[0].payload if lines[0].kind == "session_meta" else {}
    transcript = Transcript()
    if prompt := about.get("base_instructions") or about.get("instructions"):
        transcript.say(message_of("system", prompt))
    for entry in _with_whole_replies(lines):
        if isinstance(entry, _Reply):
            _add_reply(transcript, entry)
        elif entry.kind == "compacted":
            transcript.compact()
            summary = {"role": "user", "content": entry.payload.get("message")}
            for item in entry.payload.get("replacement_history") or [summary]:
                if item.get("role") and item.get("content"):
                    transcript.say(message_of(item["role"], item["content"]), is_turn=False)
        elif _is_result(item := entry.payload):
            output = item.get("output", item.get("tools"))
            transcript.result(message_of("tool", output, item.get("call_id")))
        else:
            message = message_of(item["role"], item.get("content"))
            transcript.say(message, is_turn=not message.content.lstrip().startswith(_NOT_TYPED))
    git = about.get("git") or {}
    metadata = {
        "session": about.get("id"),
        "cwd": about.get("cwd"),
        "version": about.get("cli_version"),
        "git_branch": git.get("branch"),
        "git_commit": git.get("commit_hash"),
    }
    return transcript.trial(str(about.get("id") or "session"), metadata)


def _with_whole_replies(lines: list[_Line]) -> list[_Line | _Reply]:
    """A call's count comes before its items, after them or after its results, by version."""
    counts = dict(_new_counts(lines))
    entries: list[_Line | _Reply] = []
    early: list[JsonObject] = []
    model, reply, is_open = None, None, False
    for position, line in enumerate(lines):
        item = line.payload
        if line.kind == "turn_context":
            model = item.get("model") or model
        elif position in counts:
            (reply.counts if reply and not reply.counts else early).append(counts[position])
            is_open = False
        elif line.kind == "compacted":
            entries += [_Reply(model, line.at, early), line] if early else [line]
            early, is_open = [], False
        elif line.kind != "response_item":
            continue
        elif item.get("type") == "reasoning" or item.get("role") == "assistant" or _is_call(item):
            if reply is None or not is_open:
                entries.append(reply := _Reply(model, line.at, early))
                early, is_open = [], True
            reply.items.append(item)
        elif _is_result(item) or item.get("role"):
            entries.append(line)
            awaits_count = bool(counts and reply and not reply.counts)
            is_open = is_open and awaits_count and _is_result(item)
    if reply:
        reply.counts += early
    return entries


def _new_counts(lines: list[_Line]) -> Iterator[tuple[int, JsonObject]]:
    """Each with its position. A count is written again and again, and is new if the total is."""
    before: JsonObject = {}
    for position, line in enumerate(lines):
        info = line.payload.get("info") if line.payload.get("type") == "token_count" else None
        now = _counts(info.get("total_token_usage")) if info else {}
        if info and now.get("input_tokens") and now != before:
            added = {key: count - before.get(key, 0) for key, count in now.items()}
            yield position, _counts(info.get("last_token_usage")) or added
            before = now


def _counts(given: JsonObject | None) -> JsonObject:
    """Those that are known."""
    counts = {key: whole_number(value) for key, value in (given or {}).items()}
    return {key: count for key, count in counts.items() if count is not None}


def _add_reply(transcript: Transcript, reply: _Reply) -> None:
    usage = Usage(*(total(one.get(f"{kind}_tokens") for one in reply.counts) for kind in _COUNTS))
    if not reply.items:
        transcript.aside(SUMMARISER, reply.model, usage)
        return
    texts = [message_of("assistant", i.get("content")).content for i in reply.items if "role" in i]
    thoughts = [
        part.get("text") or ""
        for item in reply.items
        if item.get("type") == "reasoning"
        for part in item.get("content") or item.get("summary") or ()
    ]
    message = Message(
        "assistant",
        "\n".join(texts),
        requests=tuple(_request(item) for item in reply.items if _is_call(item)),
        extra={"reasoning_content": "\n".join(thoughts)} if thoughts else {},
    )
    transcript.reply(message, reply.model, usage, started_at=reply.at)


def _request(item: JsonObject) -> ToolRequest:
    """A custom tool takes free text, and a built-in one an action."""
    text = {"input": item["input"]} if "input" in item else None
    return ToolRequest.read(
        str(item.get("call_id") or item.get("id") or ""),
        item.get("name") or item["type"].removesuffix("_call"),
        text or item.get("arguments") or item.get("action"),
    )


def _is_call(item: JsonObject) -> bool:
    return str(item.get("type")).endswith("_call")


def _is_result(item: JsonObject) -> bool:
    return str(item.get("type")).endswith("_output")
