"""What the templates of a trace need besides its record. They know this module as `traces`."""

from collections.abc import Iterator
from dataclasses import dataclass

from evals.core.events import AGENT, JUDGE, ModelCall, Said, Source
from evals.core.results import TrialRecord
from evals.core.task import KEYS, Task
from evals.core.trace import Trace
from evals.present.html.judge_replies import judge_replies
from evals.present.html.texts import value_text
from evals.scoring.bfcl import answer_of, options_text
from evals.util import jsontext

_MODES = {
    "any_order": "Calls, in any order",
    "in_order": "Calls, in this order",
    "exact": "Exactly these calls",
    "subset": "No calls but these",
    None: "Calls",
}
_RELEVANCE = {"no_call": "No call: no tool fits", "any_call": "Any call: a tool fits"}


def expectations(task: Task) -> Iterator[tuple[str, list[str]]]:
    """List what the task expects, as a heading and its items for each kind."""
    if task.answers:
        answers = [f"{a}) {task.lettered[a]}" if a in task.lettered else a for a in task.answers]
        yield "Answer" if len(answers) == 1 else "Any of these answers", answers
    if task.expected_calls is not None:
        yield _MODES[task.calls_mode], list(_calls(task)) or ["none"]
    data = task.as_json()
    for name, key in KEYS.items():
        if key.heading and name in data:
            yield key.heading, data[name] if key.cell == "list" else [value_text(data[name])]
    for entry in task.scorers:
        match entry:
            case {"bfcl": {"expect": str(expect)}} if expect in _RELEVANCE:
                yield "Calls", [_RELEVANCE[expect]]
            case {"bfcl": _}:
                pass
            case _:
                yield "Scorer", [entry if isinstance(entry, str) else value_text(entry)]


def _calls(task: Task) -> Iterator[str]:
    """Write the expected calls. A BFCL task has its own, with several allowed values."""
    bfcl_calls = list(answer_of(task))
    for name, allowed in bfcl_calls:
        yield _call(name, {key: options_text(allowed[key], jsontext.show) for key in allowed})
    if not bfcl_calls:
        for call in task.expected_calls or ():
            yield _call(call.name, {k: jsontext.show(v) for k, v in call.arguments.items()})


def _call(name: str, arguments: dict[str, str]) -> str:
    listed = ", ".join(f"{key}={text}" for key, text in arguments.items())
    return f"{name}({listed})" if listed else name


def task_details(task: Task) -> dict[str, str]:
    """Return the task's keys that are neither its question nor an expectation."""
    data = task.as_json()
    return {name: value_text(data[name]) for name in data if KEYS[name].is_detail}


def request_names(record: TrialRecord) -> list[str]:
    """Name each model call of a trial, for the link to its request."""
    judges = {}
    for reply in judge_replies(record):
        name = reply.name or JUDGE
        if reply.name and not reply.is_current:
            name += " (replaced)"
        judges.update(dict.fromkeys(map(id, reply.attempts), name))
    names = []
    for call in record.trace.model_calls:
        kind = "step" if call.purpose == AGENT else call.purpose
        name = judges.get(id(call), f"{kind} {call.step}")
        names.append(f"{name}, attempt {call.attempt}" if call.attempt > 1 else name)
    return names


@dataclass(frozen=True, slots=True)
class Bar:
    """A call on a trace's timeline."""

    step: int
    label: str
    kind: str
    milliseconds: float
    start: float
    """This and `width` are in percent of the whole trial."""
    width: float


def timeline(trace: Trace) -> list[Bar]:
    """Place the timed calls on one axis, except those that a fork took from its parent."""
    inherited = {call.step for call in trace.model_calls if call.source is Source.FORK}
    timed = []
    for event in trace.events:
        if isinstance(event, Said) or event.step in inherited:
            continue
        if event.started_at and event.duration_ms is not None:
            timed.append((event, event.started_at * 1000, event.duration_ms))
    if not timed:
        return []
    begin = min(start for _, start, _ in timed)
    end = max(start + length for _, start, length in timed)
    scale = 100 / (end - begin or 1)
    bars = []
    for event, start, length in timed:
        if isinstance(event, ModelCall):
            label, kind = event.purpose, "model"
        else:
            label, kind = event.name, "tool"
        left, width = round((start - begin) * scale, 2), round(length * scale, 2)
        bars.append(Bar(event.step, label, "failed" if event.error else kind, length, left, width))
    return bars
