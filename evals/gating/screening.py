"""Which tasks are worth a closer look. This guides which trials are run, and proves nothing."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evals.core.results import TaskResult

# Before any trial: most tasks nearly always pass or nearly always fail, and a change leaves most
# alone. The rest keep a share of their pass rate.
_KEPT = {1.0: 0.9, 0.8: 0.02, 0.5: 0.03, 0.25: 0.025, 0.03: 0.025}
_OLD = (np.sin(np.linspace(0.06, np.pi / 2 - 0.06, 24)) ** 2)[:, None]
_NEW = _OLD * np.array(list(_KEPT))
_LOG_PRIOR = np.log(list(_KEPT.values()))
_HIGHEST_STAKE = 0.9
_ENOUGH_OF_TODAY = 6


class DropEstimate(NamedTuple):
    drop: float
    """The likely loss of pass rate."""
    chance: float
    """That there is any."""
    stake: float
    """The best share to bet that, where the two agents differ in a pair, the old one passes."""


def estimate_drop(before: TaskResult, old: TaskResult, now: TaskResult) -> DropEstimate:
    """Estimate a task's drop from the baseline's record and both agents' trials of today."""
    if old.scored >= _ENOUGH_OF_TODAY:  # the provider may have drifted since
        before = TaskResult(0, 0)
    return _estimate_drop(
        before.passed + old.passed, before.scored + old.scored, now.passed, now.scored
    )


@lru_cache(maxsize=2**16)
def _estimate_drop(old_passes: int, old_trials: int, passes: int, trials: int) -> DropEstimate:
    log = _LOG_PRIOR + old_passes * np.log(_OLD) + (old_trials - old_passes) * np.log1p(-_OLD)
    log = log + passes * np.log(_NEW) + (trials - passes) * np.log1p(-_NEW)
    belief = np.exp(log - log.max())
    belief /= belief.sum()
    drop = float((belief * (_OLD - _NEW)).sum())
    differing = float((belief * (_OLD + _NEW - 2 * _OLD * _NEW)).sum())
    return DropEstimate(drop, float(belief[:, 1:].sum()), min(drop / differing, _HIGHEST_STAKE))
