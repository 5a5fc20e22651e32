"""Claude Code's session logs: a trial for each session, and one for each sub-agent."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evals.core.events import ToolCall
from evals.core.task import Task
from evals.interop.imported import ImportedRun, ImportedTrial, Log, SubAgent, trial_from
from evals.traces.messages.chat import message_of
from evals.traces.transcript import Transcript
from evals.traces.usage import ANTHROPIC, read_usage
from evals.traces.values import read_finish, unix_time
from evals.util.jsontext import JsonObject
from evals.util.spool import grouped

_OWN_KEYS = ("sessionId", "parentUuid", "leafUuid", "messageId")
_NOT_TYPED = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
    "<task-notification>",
    "[Request interrupted by user",
)
"""How the messages begin that the program writes as the user."""


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("type"), str):
        return False
    is_printed = "session_id" in record and record["type"] in ("system", "user", "assistant")
    is_message = record["type"] in ("user", "assistant") and isinstance(record.get("message"), dict)
    return is_printed or is_message or not record.keys().isdisjoint(_OWN_KEYS)


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    threads = grouped(_with_threads(records), key=lambda pair: pair[0])
    trials = map(_trial, threads)
    return ImportedRun(trial for trial in trials if trial.trace.model_calls)


def _with_threads(lines: Sequence[JsonObject]) -> Iterator[tuple[tuple[str, str], JsonObject]]:
    """Pair each line with its session and sub-agent. Older logs show those by lines' parents."""
    session = "session"
    agents: dict[str | None, str] = {}
    for line in lines:
        if line.get("type") not in ("user", "assistant", "system"):
            continue
        session = line.get("sessionId") or line.get("session_id") or session
        agent = line.get("agentId") or line.get("parent_tool_use_id") or ""
        if line.get("isSidechain") and not agent:
            id = str(line.get("uuid"))
            agent = agents[id] = agents.get(line.get("parentUuid"), id)
        yield (session, agent), line


def _trial(thread: list[tuple[tuple[str, str], JsonObject]]) -> ImportedTrial:
    (session, agent), _ = thread[0]
    lines = [line for _, line in thread]
    transcript = Transcript()
    started: dict[str, str] = {}
    for line in _whole_replies(lines):
        if line.get("subtype") == "compact_boundary":
            transcript.compact()
        elif line["type"] == "assistant":
            _add_reply(transcript, line)
        elif line["type"] == "user":
            _add_user(transcript, line)
            started |= _agent_ids(line)
    metadata = {key: lines[0].get(key) for key in ("cwd", "version")}
    metadata |= {"session": session, "git_branch": lines[0].get("gitBranch")}
    id = session
    if agent:
        id, metadata["parent"] = f"{session}/agent-{agent}", session
    transcript.no_more_results()
    sub_agents = list(_sub_agents(transcript, started))
    log = Log(agent, session, sub_agents) if agent else Log(session, "", sub_agents)
    return trial_from(transcript, id, metadata, log)


def _agent_ids(line: JsonObject) -> dict[str, str]:
    """Return the id of the sub-agent whose answer a line holds, by the id of its call."""
    match line.get("toolUseResult"), _blocks(line.get("message") or {}):
        case {"agentId": str(agent)}, [{"tool_use_id": call_id}, *_]:
            return {call_id: agent}
    return {}


def _sub_agents(transcript: Transcript, started: Mapping[str, str]) -> Iterator[SubAgent]:
    """List the sub-agents that were started. Printed logs name each for the id of its call."""
    for call in transcript.events:
        if not isinstance(call, ToolCall):
            continue
        if call.call_id in started or (call.name in ("Task", "Agent") and call.error is None):
            yield SubAgent(started.get(call.call_id, call.call_id), call.step, call.call_id)


def _whole_replies(lines: list[JsonObject]) -> list[JsonObject]:
    """Join a reply's lines, one for each block. The last has the final count of tokens."""
    whole: dict[object, JsonObject] = {}
    once = {line.get("uuid") or position: line for position, line in enumerate(lines)}
    for key, line in once.items():
        message = line.get("message") or {}
        if line["type"] == "assistant" and message.get("id"):
            key = ("reply", message["id"])
        if key in whole:
            earlier = whole[key]["message"]
            blocks = _blocks(earlier) + [b for b in _blocks(message) if b not in _blocks(earlier)]
            line = {**whole[key], "message": {**earlier, **message, "content": blocks}}
        whole[key] = line
    return list(whole.values())


def _add_reply(transcript: Transcript, line: JsonObject) -> None:
    given = line.get("message") or {}
    message = message_of("assistant", _blocks(given))
    if line.get("isApiErrorMessage"):
        transcript.fail(message.content or "The request failed.")
    elif given.get("model") == "<synthetic>":
        transcript.say(message)
    else:
        transcript.reply(
            message,
            given.get("model"),
            read_usage(given.get("usage"), ANTHROPIC),
            finish=read_finish(given.get("stop_reason")),
            started_at=unix_time(line.get("timestamp")),
        )


def _add_user(transcript: Transcript, line: JsonObject) -> None:
    said = []
    for block in _blocks(line.get("message") or {}):
        if block.get("type") == "tool_result":
            result = message_of("tool", block.get("content"), block.get("tool_use_id"))
            transcript.result(result, bool(block.get("is_error")))
        else:
            said.append(block)
    if said:
        is_added = line.get("isMeta") or line.get("isCompactSummary")
        texts = (block["text"].lstrip() for block in said if "text" in block)
        is_typed = any(not text.startswith(_NOT_TYPED) for text in texts)
        transcript.say(message_of("user", said), is_turn=is_typed and not is_added)


def _blocks(message: JsonObject) -> list[JsonObject]:
    content = message.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": one} if isinstance(one, str) else one for one in blocks]
