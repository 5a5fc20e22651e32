"""A run reduced to one result a task: what comparisons, baselines and the gate work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evals.core.jsontext import JsonObject
from evals.core.results import RunSummary

MEASURES = {"cost": "cost_usd", "tokens": "tokens", "steps": "steps"}


class TaskResult(NamedTuple):
    """Steps, tokens and cost are means over the scored trials."""

    passed: int
    scored: int
    digest: str = ""
    """Changes when the task does."""
    steps: float | None = None
    tokens: float | None = None
    cost_usd: float | None = None
    tags: Sequence[str] = ()

    @property
    def rate(self) -> float:
        return self.passed / self.scored

    def __str__(self) -> str:
        return f"{self.passed}/{self.scored}"


@dataclass(frozen=True, slots=True)
class RunResults:
    summary: RunSummary
    tasks: Mapping[str, TaskResult]
    """Every task of the dataset, in its order, scored or not."""
    mistakes: Mapping[str, float]
    """For each kind of finding, the share of a task's trials that have one, averaged over tasks."""
    p50_ms: float | None
    p95_ms: float | None

    @property
    def name(self) -> str:
        return self.summary.run.name


@dataclass(frozen=True, slots=True)
class BaselineRun:
    """What the gate needs to know of a run, without a database."""

    tasks: Mapping[str, TaskResult]
    agent: JsonObject = field(default_factory=dict)
    scorers: Sequence[JsonObject] = ()
    mistakes: Mapping[str, float] = field(default_factory=dict)
