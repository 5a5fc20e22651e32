"""What the templates of a trace need besides its record. They know this module as `traces`."""

from collections.abc import Iterator
from dataclasses import dataclass

from evals.core.events import JUDGE, ModelCall, Said, Source
from evals.core.messages import is_pdf
from evals.core.results import TrialRecord
from evals.core.task import KEYS, Task
from evals.core.trace import Trace
from evals.present.html.texts import call_lines, indented, is_json, markdown, value_text
from evals.scoring.bfcl import answer_of, options_text
from evals.traces.steps import asides_of, no_result
from evals.util import jsontext

__all__ = ["asides_of", "call_lines", "indented", "is_json", "is_pdf", "markdown", "no_result"]
"""What the templates take from other modules, besides the functions below."""

_MODES = {
    "any_order": "Calls, in any order",
    "in_order": "Calls, in this order",
    "exact": "Exactly these calls",
    "subset": "No calls but these",
    None: "Calls",
}
_RELEVANCE = {"no_call": "No call: no tool fits", "any_call": "Any call: a tool fits"}


def expectations(task: Task) -> Iterator[tuple[str, list[str]]]:
    """Each kind of thing that the task expects, with all of its items."""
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
    calls = [
        (name, {key: options_text(values, jsontext.show) for key, values in allowed.items()})
        for name, allowed in answer_of(task)
    ] or [
        (call.name, {key: jsontext.show(value) for key, value in call.arguments.items()})
        for call in task.expected_calls or ()
    ]
    for name, arguments in calls:
        listed = ", ".join(f"{key}={text}" for key, text in arguments.items())
        yield f"{name}({listed})" if listed else name


def task_details(task: Task) -> dict[str, str]:
    """The keys that neither ask nor expect."""
    data = task.as_json()
    return {name: value_text(data[name]) for name in data if KEYS[name].is_detail}


def judge_calls(record: TrialRecord) -> list[ModelCall]:
    return [call for call in record.trace.model_calls if call.purpose == JUDGE]


@dataclass(frozen=True, slots=True)
class Bar:
    step: int
    label: str
    kind: str
    milliseconds: float
    start: float
    width: float
    """Both in percent of the whole."""


def timeline(trace: Trace) -> list[Bar]:
    inherited = {call.step for call in trace.model_calls if call.source is Source.FORK}
    timed = [
        (event, event.started_at * 1000, event.duration_ms)
        for event in trace.events
        if not isinstance(event, Said) and event.step not in inherited
        if event.started_at and event.duration_ms is not None
    ]
    if not timed:
        return []
    begin = min(start for _, start, _ in timed)
    whole = max(start + length for _, start, length in timed) - begin or 1
    return [
        Bar(
            step=event.step,
            label=event.purpose if isinstance(event, ModelCall) else event.name,
            kind="failed" if event.error else "model" if isinstance(event, ModelCall) else "tool",
            milliseconds=length,
            start=round((start - begin) / whole * 100, 2),
            width=round(length / whole * 100, 2),
        )
        for event, start, length in timed
    ]
