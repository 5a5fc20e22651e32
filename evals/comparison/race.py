"""The rule of a race: which trials to run next, and which runs are clearly behind.

This is a sequential test by betting. Each run is paired with the rival that led before the round,
and we bet on that rival, trial by trial. If the run is really the best, the bets cannot expect to
gain. So by Ville's inequality our wealth ever grows twentyfold with a chance of at most 1 in 20,
however often we look.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

TrialId = tuple[str, int]
"""A trial's task id and repeat."""
Passed = bool | None
"""Whether a trial passed. None if it has no verdict, which counts for nobody."""

_RISK = 0.05
_STAKES = (0.4, 0.8)
"""The share of wealth that each of two strategies bets: for a narrow gap, and for a wide one."""
_SMALLEST_ROUND = 4
_ROUND_GROWTH = 0.05


def shuffled(task_ids: Iterable[str]) -> list[str]:
    """Order the ids by their digests, so that a resumed or replayed race takes the same order."""
    return sorted(task_ids, key=lambda id: hashlib.sha256(ascii(id).encode()).digest())


class Race:
    """Run `next_round` for each run in `racing` and `add` the outcomes, until a round is empty."""

    def __init__(self, runs: Iterable[str], tasks: Sequence[str], repeats: int) -> None:
        self.racing = list(runs)
        self.done = 0
        """How many trials each run in `racing` has had."""
        self._tasks, self._planned = tasks, len(tasks) * repeats
        self._rivals_to_beat = len(self.racing) - 1
        self._dropped = 0
        self._passes: Counter[str] = Counter()
        self._wins: Counter[str] = Counter()
        self._losses: Counter[str] = Counter()

    def next_round(self) -> list[TrialId]:
        if not self.racing:
            return []
        if len(self.racing) > 1:
            end = self.done + max(_SMALLEST_ROUND, int(self.done * _ROUND_GROWTH))
        elif 0 < self._dropped == self._rivals_to_beat:
            end = len(self._tasks)  # so that the winner's pass rate is of the whole dataset
        else:
            end = self._planned
        trials = []
        for number in range(self.done, min(end, self._planned)):
            repeat, position = divmod(number, len(self._tasks))
            trials.append((self._tasks[position], repeat + 1))
        return trials

    def add(self, outcomes: Mapping[str, Sequence[Passed]]) -> list[str]:
        """Take a round's outcomes by run, and return the runs that are dropped for them."""
        standings = self._by_passes()
        for run in standings:
            self._passes[run] += outcomes[run].count(True)
            if len(standings) > 1:
                rival = standings[1] if run == standings[0] else standings[0]
                pairs = list(zip(outcomes[run], outcomes[rival], strict=True))
                self._wins[run] += pairs.count((True, False))
                self._losses[run] += pairs.count((False, True))
        self.done += len(outcomes[standings[0]])
        if self.done == self._planned:  # nothing is left to save
            return []
        behind = [run for run in self._by_passes()[1:] if self._is_behind(run)]
        for run in behind:
            self.leave(run, dropped=True)
        return behind

    def leave(self, run: str, *, dropped: bool) -> None:
        """Take a run out. One that is not dropped is unbeaten, so nobody then wins early."""
        self.racing.remove(run)
        self._dropped += dropped

    def _by_passes(self) -> list[str]:
        return sorted(self.racing, key=lambda run: -self._passes[run])

    def _is_behind(self, run: str) -> bool:
        enough = len(_STAKES) / _RISK
        wealth = 0.0
        for stake in _STAKES:
            growth = self._losses[run] * math.log1p(stake) + self._wins[run] * math.log1p(-stake)
            wealth += math.exp(min(growth, math.log(2 * enough)))  # capped against overflow
        return wealth >= enough
