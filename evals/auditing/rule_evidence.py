"""Which trials show whether any task notices that a rule is gone. It runs none itself."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

from evals.core.results import Status
from evals.core.task_results import TaskResult
from evals.gating.paired_trials import PairedTest
from evals.gating.samples import Sample, Samples, TrialRequest

_TRIES_TO_PASS = 3
_MOST_LOOKS = 6
_MOST_ROUNDS = 20
_WEIGHT_OF_SUITE = 5


def first_trials_wanted(first: Mapping[str, Samples]) -> list[TrialRequest]:
    """List the next trials with the whole prompt. A task is tried until it passes, or given up."""
    wanted = []
    for samples in first.values():
        if not samples.result.passed and len(samples.all) < _TRIES_TO_PASS:
            wanted += samples.more()
    return wanted


def _with_the_suites_rate(passing: Mapping[str, TaskResult]) -> dict[str, TaskResult]:
    """Add imagined trials at the suite's rate, as one pass says little about a task.

    They guide which trials are run, and prove nothing.
    """
    trials = sum(result.scored for result in passing.values())
    passes = round(_WEIGHT_OF_SUITE * len(passing) / max(trials, 1))
    return {
        id: TaskResult(result.passed + passes, result.scored + _WEIGHT_OF_SUITE)
        for id, result in passing.items()
    }


class RuleEvidence:
    """Call `wanted`, run those trials, `add` them, and repeat until nothing is wanted.

    Tasks are tried without the rule a few at a time, and the likelier half once more, in case one
    passed by luck. One that fails goes to the gate's test on fresh pairs, in which the old agent
    is the one with the whole prompt.
    """

    def __init__(self, passing: Mapping[str, TaskResult], order: Sequence[str]) -> None:
        """`passing` has the first results with the whole prompt. The likeliest task goes first."""
        self._passing = _with_the_suites_rate(passing)
        self._without = {id: Samples(id) for id in order}
        self._whole = {id: Samples(id, is_old=True) for id in order}
        self._to_try = deque([*order, *order[: len(order) // 2]])
        self._at_once = max(len(order) // _MOST_ROUNDS, 1)
        self._failed: list[str] = []
        self._winnings: dict[str, float] = {}
        self._pairs = self._paired_test([])
        self.task_ids: list[str] = []
        """The tasks that are shown to notice."""

    def wanted(self) -> list[TrialRequest]:
        if self._failed:
            self._pairs = self._paired_test(self._failed)
            self._failed = []
        wanted = self._pairs.wanted(in_doubt=False)
        if self._pairs.has_failed:
            self.task_ids = self._pairs.worse()
            return []
        if wanted:
            return wanted
        self._to_try.extendleft(filter(self._is_still_suspect, self._pairs.suspects or ()))
        self._pairs = self._paired_test([])
        ids: list[str] = []
        while self._to_try and len(ids) < self._at_once:
            id = self._to_try.popleft()
            if self._without[id].result.passed < 2 and not self._has_no_verdict(id):
                ids.append(id)
        return [self._without[id].more()[0] for id in ids]

    def add(self, wanted: TrialRequest, sample: Sample) -> None:
        id = wanted.task_id
        (self._whole if wanted.is_old else self._without)[id].add(sample)
        if id in (self._pairs.suspects or ()):
            return
        if sample.status is Status.FAILED:
            self._failed.append(id)
        elif not sample.scored:
            self._to_try.append(id)

    @property
    def unscored(self) -> list[str]:
        """The tasks that were given up, as too many of their trials had no verdict."""
        return [id for id in self._without if self._has_no_verdict(id)]

    def _is_still_suspect(self, id: str) -> bool:
        """Return whether a task that the test on pairs has let go fails too often to leave it."""
        result = self._without[id].result
        return 2 * result.passed <= result.scored < _MOST_LOOKS

    def _has_no_verdict(self, id: str) -> bool:
        return self._without[id].has_too_many_errors or self._whole[id].has_too_many_errors

    def _paired_test(self, ids: Collection[str]) -> PairedTest:
        pairs = PairedTest(self._passing, self._without, self._whole, 0, (), suspects=ids)
        pairs.winnings = self._winnings  # it is one test, however many tasks join it
        return pairs
