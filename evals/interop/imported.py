"""What an importer returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evals.core.jsontext import JsonObject
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import Trace


@dataclass(frozen=True, slots=True)
class ImportedTrial:
    task: Task
    repeat: int
    trace: Trace
    scores: Sequence[Score] = ()
    """The source's own. Where there are none, our scorers are applied."""


@dataclass(frozen=True, slots=True)
class ImportedRun:
    trials: Sequence[ImportedTrial]
    name: str | None = None
    model: str = "unknown"
    agent: JsonObject = field(default_factory=dict)
