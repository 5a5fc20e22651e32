"""A run's results by task, as comparisons and baselines read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from evals.core.results import RunSummary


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
    metrics: Mapping[str, float] = MappingProxyType({})
    """The mean of each other metric and of each score's value, by name."""
    durations_ms: Sequence[float] = ()
    """In a baseline, those of its scored trials, since a percentile cannot be had from means."""

    @property
    def rate(self) -> float:
        return self.passed / self.scored

    def __str__(self) -> str:
        return f"{self.passed}/{self.scored}"


TaskKey = tuple[str, str]
"""A task's id and digest. Two runs share a task if both are equal."""


@dataclass(frozen=True, eq=False)
class TaskResults(Mapping[str, TaskResult]):
    """A run's results by task id. They are held as columns, which a comparison reads whole."""

    ids: Sequence[str]
    passed: Sequence[int]
    scored: Sequence[int]
    digests: Sequence[str]
    tags: Sequence[Sequence[str]]
    spend: Mapping[str, Sequence[float | None]]
    """The steps, tokens and cost, by their names in `TaskResult`."""
    metrics: Mapping[str, Mapping[str, float]]
    """For each other metric, the mean of each task that has it."""

    @cached_property
    def positions(self) -> dict[str, int]:
        return {id: position for position, id in enumerate(self.ids)}

    def __getitem__(self, id: str) -> TaskResult:
        at = self.positions[id]
        steps, tokens, cost = (self.spend[name][at] for name in ("steps", "tokens", "cost_usd"))
        metrics = {name: means[id] for name, means in self.metrics.items() if id in means}
        passed, scored, digest = self.passed[at], self.scored[at], self.digests[at]
        return TaskResult(passed, scored, digest, steps, tokens, cost, self.tags[at], metrics)

    def __contains__(self, id: object) -> bool:
        return id in self.positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, slots=True, eq=False)
class RunResults:
    summary: RunSummary
    tasks: TaskResults
    """Every task of the dataset, in its order, scored or not."""
    mistakes: Mapping[str, float]
    """For each kind of finding, the share of a task's trials that have one, averaged over tasks."""
    p50_ms: float | None
    p95_ms: float | None
    durations: Sequence[float] = ()
    """The milliseconds of each trial behind those percentiles."""
    timed_tasks: Sequence[str] = ()
    """The task of each of those trials."""
    error: str | None = None
    """Where no trial has a verdict, the first one's error."""

    @property
    def name(self) -> str:
        return self.summary.run.name

    @property
    def why_unscored(self) -> str:
        """The reason why no trial of the run has a verdict."""
        otherwise = "no scorer gave one." if self.summary.totals.unscored else "no trial ended."
        return self.error or self.summary.run.note or otherwise
