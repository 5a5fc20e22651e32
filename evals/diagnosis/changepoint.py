"""A Bayesian search for the step that made a trial fail, and for the fork to try next.

A fork at a step redoes that step. If step c is the cause, forks up to c pass at some high rate, and
later ones at a low one. Neither rate is known, so the posterior covers them too.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evals.core.task_results import TaskResult

MAX_FORKS = 40
SURE = 0.97
SURE_ENOUGH = 0.8
"""To name a step when the forks are used up."""

# The priors: each pass rate with its weight, and two chances.
_HIGH_RATES = {0.2: 1, 0.35: 1, 0.5: 1, 0.65: 1, 0.8: 1, 0.98: 1}
_HIGH_RATES_IF_DETERMINISTIC = {**_HIGH_RATES, 0.98: 100}
_LOW_RATES = {0.005: 0.7, 0.06: 0.22, 0.18: 0.08}
_SUSPECTS_SHARE = 0.25
_NEVER_PASSES = 0.12


class CauseSearch:
    def __init__(
        self, steps: Sequence[int], suspect: int | None, repeats_vary: bool = True
    ) -> None:
        """`suspect` is the step that the findings blame."""
        self.steps = list(steps)
        self.results: dict[int, TaskResult] = {}
        """Of the forks at each step."""
        high, low, weights = _rate_pairs(repeats_vary).T
        # Indexed by the number of steps up to the cause, the pair of rates, and the fork's step.
        is_early = np.arange(len(steps)) < np.arange(len(steps) + 1)[:, None, None]
        self._rates = np.where(is_early, high[:, None], low[:, None])
        causes = np.ones(len(steps)) / len(steps)
        if suspect in self.steps:
            causes *= 1 - _SUSPECTS_SHARE
            causes[self.steps.index(suspect)] += _SUSPECTS_SHARE
        self._posterior = np.outer([_NEVER_PASSES, *causes * (1 - _NEVER_PASSES)], weights)
        self._posterior /= self._posterior.sum()

    def add(self, step: int, passed: bool) -> None:
        before = self.results.get(step, TaskResult(0, 0))
        self.results[step] = TaskResult(before.passed + passed, before.scored + 1)
        rates = self._rates[:, :, self.steps.index(step)]
        self._posterior *= rates if passed else 1 - rates
        self._posterior /= self._posterior.sum()

    @property
    def forks(self) -> int:
        return sum(result.scored for result in self.results.values())

    @property
    def likeliest(self) -> "Guess":
        chances = self._posterior.sum(axis=1)
        best = int(chances.argmax())
        return Guess(self.steps[best - 1] if best else None, float(chances[best]))

    def next_step(self) -> int | None:
        """Return the step whose fork would tell most about the cause, or None to stop."""
        guess = self.likeliest
        if self.forks >= MAX_FORKS:
            return None
        if guess.chance >= SURE:
            return self._step_to_confirm(guess.step)
        joint = np.einsum("cr,crs->cs", self._posterior, self._rates)
        causes = self._posterior.sum(axis=1, keepdims=True)
        pass_chances = joint / np.maximum(causes, 1e-300)
        entropy_given_cause = (causes * _entropy(pass_chances)).sum(axis=0)
        information = _entropy(joint.sum(axis=0)) - entropy_given_cause
        return self.steps[int(information.argmax())]

    def step_after(self, step: int) -> int | None:
        return next((later for later in self.steps if later > step), None)

    def _step_to_confirm(self, cause: int | None) -> int | None:
        """Return what is still to fork. A cause needs a passing redo, and a fork that keeps it."""
        if cause is None:
            return None
        if not self.results.get(cause, TaskResult(0, 0)).passed:
            return cause
        after = self.step_after(cause)
        return None if after in self.results else after


class Guess(NamedTuple):
    step: int | None
    """None if the agent does not pass from any step."""
    chance: float


def _rate_pairs(repeats_vary: bool) -> NDArray[np.float64]:
    """Return a row of (high rate, low rate, weight) for each pair of rates that are far apart."""
    highs = _HIGH_RATES if repeats_vary else _HIGH_RATES_IF_DETERMINISTIC
    pairs = [(high, low) for high, low in product(highs, _LOW_RATES) if high > 2.5 * low]
    return np.array([(high, low, highs[high] * _LOW_RATES[low]) for high, low in pairs])


def _entropy(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    p = np.clip(chances, 1e-12, 1 - 1e-12)
    return -(p * np.log(p) + (1 - p) * np.log1p(-p))
