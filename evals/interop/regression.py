"""Trials as tasks that run without the real tools: `export --format dataset`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from evals.config.datasets.mocks import mocks_in_metadata
from evals.core.agent import Agent
from evals.core.events import AGENT, EMBEDDING, JUDGE, USER, ModelCall, Said, ToolCall
from evals.core.messages import Message
from evals.core.request import Frame, Request
from evals.core.results import RunKind, Status, TrialRecord
from evals.core.task import EXPECTATIONS, Task
from evals.core.trace import StopReason, Trace
from evals.drivers.sign_off import last_words
from evals.interop.imported import NOT_RECORDED
from evals.models.protocols import native
from evals.review.labels import UNFINISHED, Label, TrialId
from evals.scoring.calls import ExpectedCalls
from evals.scoring.made_calls import MadeCalls
from evals.scoring.registry import default_scorers
from evals.secrets import HIDDEN
from evals.store.reader import Reader
from evals.store.results import passed_elsewhere
from evals.tools.effects import guess_effect
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.shapes import distinct
from evals.util.text import count, listed

_VERDICTS = {Status.PASSED: True, Status.FAILED: False}
_WORDS_OF_PROSE = 12
_DEFAULT_STEPS = Agent.model_fields["max_steps"].default
_WITHOUT_SCRIPT = (RunKind.IMPORT, RunKind.CAPTURE, RunKind.CHAT)


def regression_tasks(
    records: Iterable[tuple[TrialRecord, Sequence[ToolCall]]],
    labels: Mapping[TrialId, Label],
    tell: Callable[[str], None],
    no_mocks: bool = False,
) -> list[JsonObject]:
    """Make one new task for each task, from its first trial that did not break off.

    Each trial comes with its `calls_to_borrow`.
    """
    tasks: dict[str, JsonObject] = {}
    for record, borrowed in records:
        id = record.task.id
        if id not in tasks or tasks[id]["metadata"]["seen"]["status"] in UNFINISHED:
            tasks[id] = _task(record, borrowed, labels.get((id, record.trial.repeat)), no_mocks)
    to_do: dict[str, list[str]] = {}
    for id, task in tasks.items():
        for note in task["metadata"]["seen"].get("to_do", ()):
            to_do.setdefault(note, []).append(id)
    for note, ids in to_do.items():
        tell(f"{count(len(ids), 'task')} ({listed(ids)}): {note}")
    return list(tasks.values())


def calls_to_borrow(reader: Reader, record: TrialRecord, label: Label | None) -> list[ToolCall]:
    """Find the calls that a trial which did not pass lacks, in trials that passed its task.

    A mended agent will make such calls, so they need mocks too.
    """
    if _has_passed(record, label):
        return []
    offered = {tool.name for call in record.trace.model_calls for tool in call.frame.tools}
    borrowed: list[ToolCall] = []
    for other in passed_elsewhere(reader, record):
        known = [_call(call) for call in (*record.trace.tool_calls, *borrowed)]
        for call in other.trace.tool_calls:
            is_offered = call.name in offered or not offered
            if is_offered and call.result is not None and _call(call) not in known:
                borrowed.append(call)
    return borrowed


def _has_passed(record: TrialRecord, label: Label | None) -> bool | None:
    return label.passed if label else _VERDICTS.get(record.trial.status)


def _task(
    record: TrialRecord, borrowed: Sequence[ToolCall], label: Label | None, no_mocks: bool
) -> JsonObject:
    passed = _has_passed(record, label)
    old = record.task.as_json()
    mocks = None if no_mocks else _mocks(record, borrowed)
    changes = _conversation_of(record)
    if mocks is not None and record.trace.state_source != "tools":
        changes["expected_state"] = None  # no mock can bring about what a snapshot saw
    changes |= _expectations(record, passed, {**old, **changes})
    task = {}
    for key, value in {**old, **changes, "mocks": mocks, "metadata": None}.items():
        is_default = value == [] and key in ("turns", "forbidden_tools")
        if value is not None and not is_default:
            task[key] = value
    seen: JsonObject = {
        "run_id": record.run.id,
        "status": record.trial.status,
        "output": record.trace.output,
        "calls": [{"name": c.name, "arguments": c.arguments} for c in record.trace.tool_calls],
    }
    if label:
        seen |= {"label": label.label, "note": label.note, "step": label.step}
    replaced = {key: old[key] for key in changes if key in old and old[key] != task.get(key)}
    if replaced:
        seen["task"] = replaced
    to_do = list(_to_do(Task.model_validate(task), record, borrowed, passed))
    if to_do:
        seen["to_do"] = to_do
    outdated = {"mocks", *mocks_in_metadata(record.task)}
    metadata = {key: value for key, value in record.task.metadata.items() if key not in outdated}
    return {**task, "metadata": {**metadata, "seen": seen}}


def _mocks(record: TrialRecord, borrowed: Sequence[ToolCall]) -> list[JsonObject] | None:
    """Make a mock of each recorded call. A task with its own `tools` runs none, and needs none."""
    task, calls = record.task, [*record.trace.tool_calls, *borrowed]
    if task.mocks is not None or task.tools is not None:
        return task.as_json().get("mocks")
    return [_mock(call) for call in calls if call.ran and call.name and _has_outcome(call)]


def _has_outcome(call: ToolCall) -> bool:
    return call.result is not None or call.error is not None


def _mock(call: ToolCall) -> JsonObject:
    mock = _call(call)
    if call.error is None:
        mock["result"] = call.result
    else:
        mock["error"] = call.error
    if call.state_change:
        mock["state_change"] = list(call.state_change)
    return mock


def _call(call: ToolCall) -> JsonObject:
    arguments = {k: _literal(v) for k, v in call.arguments.items() if not k.startswith("$")}
    return {"name": call.name, "arguments": arguments}


def _call_without_prose(call: ToolCall) -> JsonObject:
    """Leave out long texts, such as a summary, which no model writes twice."""
    arguments = {
        key: value
        for key, value in _call(call)["arguments"].items()
        if not isinstance(value, str) or len(value.split()) < _WORDS_OF_PROSE
    }
    return {"name": call.name, "arguments": arguments}


def _literal(value: Any) -> Any:
    """Return what matches a recorded value, which may hold a hidden key or look like a matcher."""
    if isinstance(value, str) and HIDDEN in value:
        return {"$ignore": True}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if not isinstance(value, dict):
        return value
    if any(key.startswith("$") for key in value):
        return {"$regex": f"^{re.escape(jsontext.show(value))}$"}
    return {key: _literal(item) for key, item in value.items()}


def _expectations(record: TrialRecord, passed: bool | None, given: JsonObject) -> JsonObject:
    """Return the keys that change. What a trial did is expected only if it passed."""
    task, effects = record.task, record.run.agent.get("tool_effects", {})
    done = [call for call in record.trace.tool_calls if call.ran and call.error is None]
    writes = [call for call in done if effects.get(call.name, guess_effect(call.name)) == "write"]
    changes: JsonObject = {}
    # A benchmark that gives its own verdict lists the calls of one solution, and allows others.
    is_checked = any(score.name == ExpectedCalls.kind for score in record.scores)
    if task.expected_calls is not None and passed is not None and not (is_checked or task.tools):
        calls = given["expected_calls"]
        if passed:
            made = MadeCalls(task, record.trace).pair_up(task.expected_calls)
            calls = [calls[index] for index in sorted(made)]
        else:
            wrong = {call.name for call in writes} - {call["name"] for call in calls}
            changes["forbidden_tools"] = sorted({*task.forbidden_tools, *wrong})
        changes["expected_calls"] = calls or (None if record.trace.tool_calls else [])
    if passed and done and not _has_checks(given | changes):
        expected = map(_call, writes) if writes else map(_call_without_prose, done)
        changes["expected_calls"] = distinct(expected)
    return changes


def _has_checks(task: JsonObject) -> bool:
    has_other = any(task.get(key) for key in (*EXPECTATIONS, "scorers"))
    return has_other or task.get("expected_calls") is not None


def _to_do(
    task: Task, record: TrialRecord, borrowed: Sequence[ToolCall], passed: bool | None
) -> Iterator[str]:
    trace, data = record.trace, task.as_json()
    scores = (scorer.score(task, trace) for scorer in default_scorers())
    fails = any(score and score.passed is False for score in scores)
    if not _has_checks(data):
        adopt = ", or label the trial pass to expect its calls" if passed is None else ""
        yield f'nothing is expected. Add "expected" or "expected_calls"{adopt}.'
    elif passed is False and not fails and not task.scorers:
        yield "the task's checks would pass the recorded failure. Add one that catches it."
    elif passed and fails:
        yield "the task's checks would fail the recorded pass. Correct them."
    if task.mocks is None and task.tools is None:
        yield 'there are no "mocks", so the real tools run.'
    if task.mocks is not None:
        yield from _to_mock(task, record, borrowed, passed)
    if task.attachments:
        yield "attachments are not copied. Keep the file beside the dataset that they came with."
    if HIDDEN in jsontext.show({**data, "mocks": None, "metadata": None}):
        yield f"a key was stored as {HIDDEN}. Put a value in its place."
    if task.input == NOT_RECORDED:
        yield 'the trace does not hold what the user said. Fill in "input".'
    if trace.steps > record.run.agent.get("max_steps", _DEFAULT_STEPS):
        yield f'the trial took over {_DEFAULT_STEPS} steps. Give the agent enough "max_steps".'


def _to_mock(
    task: Task, record: TrialRecord, borrowed: Sequence[ToolCall], passed: bool | None
) -> Iterator[str]:
    calls, made = [*record.trace.tool_calls, *borrowed], MadeCalls(task, record.trace)
    never_made = set()
    for wanted in task.expected_calls or ():
        if not any(made.fits(wanted, call) for call in calls):
            never_made.add(wanted.name)
    cure = "Add one with its result, or export with --no-mocks to run the real tools."
    if never_made:
        names = listed(sorted(never_made))
        yield f"the expected call of {names} was never made, so it has no mock. {cure}"
    elif passed is False and not borrowed and task.expected_calls is None:
        yield f"only the failed trial's calls are mocked, so a right call may have none. {cure}"
    if any(call.images or not _has_outcome(call) for call in calls):
        yield "a tool's result was an image or was not recorded. Add a mock with a text."
    if not record.trace.shows_calls:
        yield 'no call of the agent was seen, so "mocks" is empty. Add them, or use --no-mocks.'
    if record.run.agent.get("command") or record.run.agent.get("url"):
        yield 'a "command" or a "url" refuses "mocks". To run its real tools, add --no-mocks.'


def _conversation_of(record: TrialRecord) -> JsonObject:
    """Return the changes to `input` and `turns`. An imported input may be an unseen brief."""
    task, trace = record.task, record.trace
    user_calls = (call for call in trace.model_calls if call.purpose == USER)
    played = [call.message.answer.strip() for call in user_calls if call.message]
    if played:
        turns = [*task.turns, *(turn for turn in played if turn and last_words(turn) is None)]
        said_last = [m.content for m in trace.messages if m.role == "user"][-1:]
        if said_last == [last_words(played[-1])]:  # the agent heard them
            turns += said_last
        if trace.stop_reason is StopReason.ANSWERED:
            return {"turns": turns, "user": None}
        return {"turns": turns}
    has_stages = any(event.purpose not in (AGENT, EMBEDDING, JUDGE) for event in trace.events)
    said = _answered(trace)
    if record.run.kind not in _WITHOUT_SCRIPT or has_stages or not said:
        return {}
    opening, *later = said
    turns = ["\n\n".join(m.content for m in one if m.role == "user") for one in later]
    if task.attachments or opening[-1].content == task.question:
        return {"turns": turns if len(turns) >= len(task.turns) - 1 else task.turns}
    if len(opening) == 1 and not opening[0].images:
        return {"input": opening[0].content, "turns": turns}
    return {"input": native.encode(Request(Frame(), opening))["messages"], "turns": turns}


def _answered(trace: Trace) -> list[list[Message]]:
    """Group the messages before each reply. A farewell that got none is no turn."""
    groups: list[list[Message]] = [[]]
    for event in trace.events:
        if isinstance(event, ModelCall) and groups[-1]:
            groups.append([])
        elif isinstance(event, Said) and event.message.role != "system":
            message = event.message
            is_turn = message.role == "user" and (message.content.strip() or message.images)
            is_within_opening = len(groups) == 1 and groups[0] and message.role != "user"
            if is_turn or is_within_opening:
                groups[-1].append(message)
    return groups[:-1]
