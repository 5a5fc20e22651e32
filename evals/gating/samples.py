"""What the gate keeps of each trial."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from evals.core.results import Status
from evals.core.task_results import TaskResult

MOST_UNSCORED_TRIES = 3


class TrialRequest(NamedTuple):
    task_id: str
    repeat: int
    is_old: bool = False
    """Whether it is a trial of the baseline's own agent."""


@dataclass(frozen=True, slots=True)
class Sample:
    status: Status
    values: Mapping[str, float] = field(default_factory=dict)
    """Its metrics by name, the built-in ones included. An unknown one is absent."""
    unseen: str | None = None
    """Why it is unscored, if that is for something that its trace does not show."""
    is_disputed: bool = False
    """Whether it failed, and would have passed by the rules that scored the baseline."""

    @property
    def scored(self) -> bool:
        return self.status in (Status.PASSED, Status.FAILED)


class Samples:
    """One agent's trials of one task, in the order in which they were asked for."""

    def __init__(self, task_id: str, is_old: bool = False) -> None:
        self.all: list[Sample] = []
        self.result = TaskResult(0, 0)
        self._task_id, self._is_old = task_id, is_old

    def add(self, sample: Sample) -> None:
        self.all.append(sample)
        if sample.scored:
            passed = self.result.passed + (sample.status is Status.PASSED)
            self.result = TaskResult(passed, self.result.scored + 1)

    def first(self, number: int) -> TaskResult:
        return self.result if number >= len(self.all) else reduce(self.all[:number])

    def more(self, number: int = 1) -> list[TrialRequest]:
        start = len(self.all) + 1
        return [TrialRequest(self._task_id, n, self._is_old) for n in range(start, start + number)]

    def up_to(self, total: int) -> list[TrialRequest]:
        return self.more(total - len(self.all))

    @property
    def has_too_many_errors(self) -> bool:
        """Whether so many ended in an error, or unscored, that no more are run."""
        return len(self.all) - self.result.scored >= MOST_UNSCORED_TRIES


def reduce(samples: Iterable[Sample]) -> TaskResult:
    scored = [sample for sample in samples if sample.scored]
    return TaskResult(sum(sample.status is Status.PASSED for sample in scored), len(scored))
