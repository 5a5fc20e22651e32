"""The test on fresh pairs: a trial of the baseline's agent beside one of the new, on one task.

Each pair is a bet that the old agent does better. If it does not, the bets are at best fair, so
their winnings reach 1 / LEVEL with a chance of at most LEVEL, whichever tasks are chosen and
whenever the test stops (Ville's inequality).
"""

import math
from collections.abc import Collection, Mapping

from evals.core.results import Status, TaskResult
from evals.gating.samples import Samples, TrialRequest
from evals.gating.screening import DropEstimate, estimate_drop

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


class PairedTest:
    def __init__(
        self,
        baseline: Mapping[str, TaskResult],
        new: Mapping[str, Samples],
        old: Mapping[str, Samples],
        allowance: int | Collection[str] = 0,
        protected: Collection[str] = (),
    ) -> None:
        """Start with no pairs. `allowance` is `allow_broken`: a number of tasks, or their ids."""
        self.has_failed = False
        """Whether the new agent is proved worse, beyond what is allowed."""
        self.winnings = dict[str, float]()
        """The factor that each task's pairs have won."""
        self._baseline, self._new, self._old = baseline, new, old
        self._allowance, self._protected = allowance, protected
        self._stakes: dict[str, float] = {}
        self._open = list(baseline)
        self._left = max(MOST_TRIALS_A_TASK * len(baseline), FEWEST_TRIALS_ALLOWED)

    def wanted(self, in_doubt: bool) -> list[TrialRequest]:
        """List the next trials, once the last ones have been added. An empty list is final."""
        self._settle()
        self.has_failed |= self.total >= 1 / (LEVEL_IN_DOUBT if in_doubt else LEVEL)
        estimates = {id: self._estimate_drop(id) for id in self._open}
        self._open = [id for id, estimate in estimates.items() if self._is_open(id, estimate)]
        if self._left <= 0 or (self.total < GIVE_UP_BELOW and not self.has_failed):
            self._open = []
        wanted: list[TrialRequest] = []
        at_once = max(_SUSPECTS_AT_ONCE, len(self._baseline) // 10)
        for id in sorted(self._open, key=lambda id: -estimates[id].drop)[:at_once]:
            wanted += self._new[id].more()
            if estimates[id].drop > PAIR_ABOVE:
                wanted += self._old[id].more()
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
        free = [id for id in self._by_winnings() if id not in self._protected]
        if isinstance(self._allowance, int):
            return free[: self._allowance]
        return [id for id in free if id in self._allowance]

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
        left = (
            id for id in self._baseline if self._has_too_many_errors(id) and not self.is_proved(id)
        )
        return [id for id in left if self._estimate_drop(id).drop > PAIR_ABOVE]

    def _settle(self) -> None:
        for id, stake in self._stakes.items():
            old, new = self._old[id].all[-1], self._new[id].all[-1]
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
            return estimate.drop > PAIR_ABOVE and not (
                estimate.chance > _SURE and self.winnings.get(id, 1) > 1
            )
        return estimate.drop > LOOK_ABOVE

    def _has_too_many_errors(self, id: str) -> bool:
        return self._new[id].has_too_many_errors or self._old[id].has_too_many_errors

    def _estimate_drop(self, id: str) -> DropEstimate:
        return estimate_drop(self._baseline[id], self._old[id].result, self._new[id].result)

    def _by_winnings(self) -> list[str]:
        won = [id for id, factor in self.winnings.items() if factor > 1]
        return sorted(won, key=lambda id: -self.winnings[id])
