"""The test on fresh pairs: a trial of the baseline's agent beside one of the new, on one task.

Each pair is a bet that the old agent does better. If it does not, the bets are at best fair, so
their winnings reach 1 / LEVEL with a chance of at most LEVEL, whichever tasks are chosen and
whenever the test stops (Ville's inequality).
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evals.core.results import Status
from evals.core.task_results import TaskResult
from evals.gating.samples import Samples, TrialRequest

LEVEL = 0.025
LEVEL_IN_DOUBT = 0.16
"""Where the score seems to have fallen already. The two chances multiply, as the pairs are new."""
LOOK_ABOVE = 0.057
"""A task whose likely drop is above this gets another trial."""
PAIR_ABOVE = 0.13
"""And above this, a pair."""
GIVE_UP_BELOW = 0.06
MOST_TRIALS_A_TASK = 10
FEWEST_TRIALS_ALLOWED = 200
_SUSPECTS_AT_ONCE = 8
_SURE = 0.97

# Before any trial: most tasks nearly always pass or nearly always fail, and a change leaves most
# alone. The rest keep a share of their pass rate.
_KEPT = {1.0: 0.9, 0.8: 0.02, 0.5: 0.03, 0.25: 0.025, 0.03: 0.025}
_OLD = (np.sin(np.linspace(0.06, np.pi / 2 - 0.06, 24)) ** 2)[:, None]
_NEW = _OLD * np.array(list(_KEPT))
_LOG_PRIOR = np.log(list(_KEPT.values()))
_HIGHEST_STAKE = 0.9
_ENOUGH_OF_TODAY = 6


class DropEstimate(NamedTuple):
    """A guess that guides which trials are run, and proves nothing."""

    drop: float
    """The likely loss of pass rate."""
    chance: float
    """That there is any."""
    stake: float
    """The best share to bet that, where the two agents differ in a pair, the old one passes."""


@dataclass
class PairedTest:
    baseline: Mapping[str, TaskResult]
    new: Mapping[str, Samples]
    old: Mapping[str, Samples]
    allowance: int | Collection[str]
    """`allow_broken`: a number of tasks, or their ids."""
    protected: Collection[str]
    suspects: Collection[str] | None = None
    """The tasks to look at. Default: all."""

    def __post_init__(self) -> None:
        self.has_failed = False
        """Whether the new agent is proved worse, beyond what is allowed."""
        self.winnings = dict[str, float]()
        """The factor that each task's pairs have won."""
        self._stakes: dict[str, float] = {}
        self._open = list(self.baseline if self.suspects is None else self.suspects)
        self._left = max(MOST_TRIALS_A_TASK * len(self.baseline), FEWEST_TRIALS_ALLOWED)

    def wanted(self, in_doubt: bool) -> list[TrialRequest]:
        """List the next trials, once the last ones have been added. An empty list is final."""
        self._settle()
        self.has_failed |= self.total >= 1 / (LEVEL_IN_DOUBT if in_doubt else LEVEL)
        estimates = {id: self._estimate_drop(id) for id in self._open}
        self._open = [id for id, estimate in estimates.items() if self._is_open(id, estimate)]
        if self._left <= 0 or (self.total < GIVE_UP_BELOW and not self.has_failed):
            self._open = []
        wanted: list[TrialRequest] = []
        at_once = max(_SUSPECTS_AT_ONCE, len(self.baseline) // 10)
        for id in sorted(self._open, key=lambda id: -estimates[id].drop)[:at_once]:
            wanted += self.new[id].more()
            if estimates[id].drop > PAIR_ABOVE:
                wanted += self.old[id].more()
                self._stakes[id] = estimates[id].stake
        self._left -= len(wanted)
        return wanted

    @property
    def total(self) -> float:
        """The winnings of all tasks but those that may break."""
        spared = self.spared()
        return math.prod(won for id, won in self.winnings.items() if id not in spared)

    def spared(self) -> list[str]:
        """List the tasks that may break. A number spares the worst, so it holds for any."""
        free = [id for id in self._by_winnings() if id not in self.protected]
        if isinstance(self.allowance, int):
            return free[: self.allowance]
        return [id for id in free if id in self.allowance]

    def is_proved(self, task_id: str) -> bool:
        """Whether this task's own pairs are enough."""
        return self.winnings.get(task_id, 1) >= 1 / LEVEL

    def worse(self) -> list[str]:
        """List the tasks that are proved worse, alone or together."""
        ranked, spared = self._by_winnings(), self.spared()
        if not self.has_failed:
            return [id for id in ranked if id in spared and self.is_proved(id)]
        likely = [id for id in ranked if self.is_proved(id) or self._estimate_drop(id).chance > 0.8]
        counted = [id for id in ranked if id not in spared]
        return likely if set(likely) & set(counted) else [*likely, *counted[:1]]

    def unsettled(self) -> list[str]:
        """List the tasks that may be worse, but had too many trials with no verdict."""
        given_up = filter(self._has_too_many_errors, self.baseline)
        left = [id for id in given_up if not self.is_proved(id)]
        return [id for id in left if self._estimate_drop(id).drop > PAIR_ABOVE]

    def _settle(self) -> None:
        for id, stake in self._stakes.items():
            old, new = self.old[id].all[-1], self.new[id].all[-1]
            if old.scored and new.scored:
                lead = (old.status is Status.PASSED) - (new.status is Status.PASSED)
                self.winnings[id] = self.winnings.get(id, 1) * (1 + stake * lead)
        self._stakes.clear()

    def _is_open(self, id: str, estimate: DropEstimate) -> bool:
        """Whether a task needs more trials. Once the gate has failed, they serve to name it."""
        is_settled = self.is_proved(id) and (self.has_failed or id in self.spared())
        if is_settled or self._has_too_many_errors(id):
            return False
        if self.has_failed:
            is_named = estimate.chance > _SURE and self.winnings.get(id, 1) > 1
            return estimate.drop > PAIR_ABOVE and not is_named
        return estimate.drop > LOOK_ABOVE

    def _has_too_many_errors(self, id: str) -> bool:
        return self.new[id].has_too_many_errors or self.old[id].has_too_many_errors

    def _estimate_drop(self, id: str) -> DropEstimate:
        """Estimate a task's drop from the baseline's record and both agents' trials of today."""
        before, old, now = self.baseline[id], self.old[id].result, self.new[id].result
        if old.scored < _ENOUGH_OF_TODAY:  # with more, forget the record: the provider may drift
            old = TaskResult(before.passed + old.passed, before.scored + old.scored)
        return _likely_drop(old.passed, old.scored, now.passed, now.scored)

    def _by_winnings(self) -> list[str]:
        won = [id for id, factor in self.winnings.items() if factor > 1]
        return sorted(won, key=lambda id: -self.winnings[id])


@lru_cache(maxsize=2**16)
def _likely_drop(old_passes: int, old_trials: int, passes: int, trials: int) -> DropEstimate:
    log = _LOG_PRIOR + old_passes * np.log(_OLD) + (old_trials - old_passes) * np.log1p(-_OLD)
    log = log + passes * np.log(_NEW) + (trials - passes) * np.log1p(-_NEW)
    belief = np.exp(log - log.max())
    belief /= belief.sum()
    drop = float((belief * (_OLD - _NEW)).sum())
    differing = float((belief * (_OLD + _NEW - 2 * _OLD * _NEW)).sum())
    return DropEstimate(drop, float(belief[:, 1:].sum()), min(drop / differing, _HIGHEST_STAKE))
