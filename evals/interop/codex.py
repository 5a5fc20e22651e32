"""Codex's session logs, which it calls rollouts: a trial for each session."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evals.core.events import SUMMARISER, ToolCall, total
from evals.core.task import Task
from evals.interop.imported import (
    ImportedRun,
    ImportedTrial,
    Log,
    SubAgent,
    numbered_repeats,
    trial_from,
)
from evals.traces.messages.chat import message_of
from evals.traces.messages.kinds import MARKS, is_result
from evals.traces.messages.parts import read_result
from evals.traces.messages.responses import is_of_a_reply, read_reply_items
from evals.traces.transcript import Transcript
from evals.traces.usage import UsageNames, read_usage
from evals.traces.values import parsed, unix_time, whole_number
from evals.util.jsontext import JsonObject

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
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
    """Recognise the first versions' header, which bare items follow."""
    return {"id", "timestamp", "instructions"} <= record.keys() and "type" not in record


def _sessions(records: Sequence[JsonObject]) -> Iterator[list[_Line]]:
    lines: list[_Line] = []
    for record in records:
        if isinstance(record.get("payload"), dict):
            line = _Line(record["type"], record["payload"], unix_time(record.get("timestamp")))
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
    prompt = about.get("base_instructions") or about.get("instructions")
    if prompt:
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
        elif is_result(str(entry.payload.get("type"))):
            transcript.result(read_result(entry.payload))
        else:
            message = message_of(entry.payload["role"], entry.payload.get("content"))
            transcript.say(message, is_turn=not message.content.lstrip().startswith(_NOT_TYPED))
    git = about.get("git") or {}
    metadata = {
        "session": about.get("id"),
        "cwd": about.get("cwd"),
        "version": about.get("cli_version"),
        "git_branch": git.get("branch"),
        "git_commit": git.get("commit_hash"),
    }
    id = str(about.get("id") or "session")
    transcript.no_more_results()
    log = Log(id, _parent_of(about), list(_sub_agents(transcript)))
    return trial_from(transcript, id, metadata, log)


def _parent_of(about: JsonObject) -> str:
    match about.get("source"):
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            return parent
    return ""


def _sub_agents(transcript: Transcript) -> Iterator[SubAgent]:
    for call in transcript.events:
        if isinstance(call, ToolCall) and call.name == "spawn_agent":
            match parsed(call.result):
                case {"agent_id": str(name)} | {"task_name": str(name)}:
                    yield SubAgent(name, call.step, call.call_id)


def _with_whole_replies(lines: list[_Line]) -> list[_Line | _Reply]:
    """Group each reply's items with its token count.

    By version, the count comes before the items, after them, or after their results.
    """
    counts = dict(_new_counts(lines))
    entries: list[_Line | _Reply] = []
    unassigned: list[JsonObject] = []
    model, reply, is_open = None, None, False
    for position, line in enumerate(lines):
        item = line.payload
        if line.kind == "turn_context":
            model = item.get("model") or model
        elif position in counts:
            if reply and not reply.counts:
                reply.counts.append(counts[position])
            else:
                unassigned.append(counts[position])
            is_open = False
        elif line.kind == "compacted":
            if unassigned:
                entries.append(_Reply(model, line.at, unassigned))
            entries.append(line)
            unassigned, is_open = [], False
        elif line.kind != "response_item" or item.get("type") in MARKS:
            continue
        elif is_of_a_reply(item):
            if reply is None or not is_open:
                reply = _Reply(model, line.at, unassigned)
                entries.append(reply)
                unassigned, is_open = [], True
            reply.items.append(item)
        elif is_result(str(item.get("type"))) or item.get("role"):
            entries.append(line)
            awaits_count = bool(counts and reply and not reply.counts)
            is_open = is_open and awaits_count and is_result(str(item.get("type")))
    if reply:
        reply.counts += unassigned
    return entries


def _new_counts(lines: list[_Line]) -> Iterator[tuple[int, JsonObject]]:
    """List token counts with their positions. One that leaves the total as it was is a repeat."""
    before: JsonObject = {}
    for position, line in enumerate(lines):
        info = line.payload.get("info") if line.payload.get("type") == "token_count" else None
        now = _counts(info.get("total_token_usage")) if info else {}
        if info and now.get("input_tokens") and now != before:
            added = {key: count - before.get(key, 0) for key, count in now.items()}
            yield position, _counts(info.get("last_token_usage")) or added
            before = now


def _counts(given: JsonObject | None) -> JsonObject:
    counts = {key: whole_number(value) for key, value in (given or {}).items()}
    return {key: count for key, count in counts.items() if count is not None}


def _add_reply(transcript: Transcript, reply: _Reply) -> None:
    keys = {key for counts in reply.counts for key in counts}
    summed = {key: total(counts.get(key) for counts in reply.counts) for key in keys}
    usage = read_usage(summed, UsageNames())
    if reply.items:
        transcript.reply(read_reply_items(reply.items), reply.model, usage, started_at=reply.at)
    else:
        transcript.side_call(SUMMARISER, reply.model, usage)
