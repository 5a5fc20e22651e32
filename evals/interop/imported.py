"""What an importer returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.review.labels import Label
from evals.traces.builder import UNKNOWN_MODEL
from evals.traces.transcript import Transcript
from evals.util.jsontext import JsonObject

NOT_RECORDED = "(not recorded)"
_UNFINISHED = Score(None, "the log ends before the agent's answer.", name="answered")


@dataclass(frozen=True, slots=True)
class SubAgent:
    """A log's mention of a sub-agent, with the call that started it."""

    name: str
    step: int = 0
    call_id: str = ""
    file: str = ""
    """Its own log's path, from the folder of this one."""


@dataclass(frozen=True, slots=True)
class Log:
    """How the logs of an agent and its sub-agents name each other."""

    name: str = ""
    parent: str = ""
    sub_agents: Sequence[SubAgent] = ()


@dataclass(frozen=True, slots=True)
class ImportedTrial:
    task: Task
    repeat: int
    trace: Trace
    scores: Sequence[Score] = ()
    """The source's own. Where there are none, our scorers are applied."""
    judges: Sequence[str] = ()
    """The names of the scores that a judge gave."""
    label: Label | None = None
    metadata: JsonObject = field(default_factory=dict)
    """What the source says about the trace. It is stored in the task's, less what is empty."""
    log: Log = Log()


@dataclass(frozen=True, slots=True)
class ImportedRun:
    trials: Iterable[ImportedTrial]
    """An importer may make them as they are asked for, since its run is gone through once."""
    name: str | None = None
    model: str = UNKNOWN_MODEL
    agent: JsonObject = field(default_factory=dict)
    dataset: str | None = None
    part_of: Path | None = None
    """The folder whose files make one run, in a format that spreads a run over several."""


def trial_from(
    transcript: Transcript, id: str, metadata: JsonObject, log: Log, has_ended: bool | None = None
) -> ImportedTrial:
    """Make a log's trial. If the log does not say whether it `has_ended`, a last answer does."""
    if has_ended is None:
        reply = transcript.last_call.message if transcript.last_call else None
        has_ended = bool(reply and reply.content and not reply.requests)
    trace = transcript.trace(StopReason.ANSWERED if has_ended else None).as_own_agents()
    scores = [] if trace.stop_reason else [_UNFINISHED]
    task = _task_from(id, transcript.turns)
    return ImportedTrial(task, 1, trace, scores, metadata=metadata, log=log)


def task_of(id: str, trace: Trace, expected: Any = None) -> Task:
    """Make a task for a trace that came without one, of what the user said, turn by turn."""
    return _task_from(id, [m.content for m in trace.messages if m.role == "user"], expected)


def _task_from(id: str, turns: Iterable[str], expected: Any = None) -> Task:
    first, *later = [turn for turn in turns if turn.strip()] or [NOT_RECORDED]
    return Task(id=id, input=first, turns=later, expected=expected)


def numbered_repeats(trials: Iterable[ImportedTrial]) -> Iterator[ImportedTrial]:
    """Number the trials that share a task's id as its repeats."""
    repeats: Counter[str] = Counter()
    for trial in trials:
        repeats[trial.task.id] += 1
        yield replace(trial, repeat=repeats[trial.task.id])
