"""From the results of forks to the step at which a trial was lost, and the fork to try next.

A fork at a step redoes that step. If step c is the cause, forks up to c pass at some high rate, and
later ones at a low one. Neither rate is known, so the belief covers them too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evals.core.results import TaskResult

MAX_FORKS = 40
SURE = 0.97
SURE_ENOUGH = 0.8
"""To name a step when the forks are used up."""

_HIGH = (0.2, 0.35, 0.5, 0.65, 0.8, 0.98)
_LOW = {0.005: 0.7, 0.06: 0.22, 0.18: 0.08}
_SUSPECTS_SHARE = 0.25
_NEVER_PASSES = 0.12


class CauseSearch:
    def __init__(
        self, steps: Sequence[int], suspect: int | None, repeats_vary: bool = True
    ) -> None:
        """`suspect` is the step that the rules blame."""
        self.steps = list(steps)
        self.results: dict[int, TaskResult] = {}
        """Of the forks at each step."""
        highs = np.ones(len(_HIGH)) if repeats_vary else np.array([1] * (len(_HIGH) - 1) + [100])
        pairs = [(h, low, w * _LOW[low]) for h, w in zip(_HIGH, highs, strict=True) for low in _LOW]
        high, low, weights = np.array([pair for pair in pairs if pair[0] > 2.5 * pair[1]]).T
        # By the number of steps up to the cause, the pair of rates, and the fork's step.
        is_early = np.arange(len(steps)) < np.arange(len(steps) + 1)[:, None, None]
        self._rates = np.where(is_early, high[:, None], low[:, None])
        causes = np.ones(len(steps)) / len(steps)
        if suspect in self.steps:
            causes *= 1 - _SUSPECTS_SHARE
            causes[self.steps.index(suspect)] += _SUSPECTS_SHARE
        self._belief = np.outer([_NEVER_PASSES, *causes * (1 - _NEVER_PASSES)], weights)
        self._belief /= self._belief.sum()

    def add(self, step: int, passed: bool) -> None:
        before = self.results.get(step, TaskResult(0, 0))
        self.results[step] = TaskResult(before.passed + passed, before.scored + 1)
        rates = self._rates[:, :, self.steps.index(step)]
        self._belief *= rates if passed else 1 - rates
        self._belief /= self._belief.sum()

    @property
    def forks(self) -> int:
        return sum(result.scored for result in self.results.values())

    @property
    def likeliest(self) -> "Guess":
        chances = self._belief.sum(axis=1)
        best = int(chances.argmax())
        return Guess(self.steps[best - 1] if best else None, float(chances[best]))

    def next_step(self) -> int | None:
        """The fork that tells most about the cause. None when the search is over."""
        guess = self.likeliest
        if self.forks >= MAX_FORKS:
            return None
        if guess.chance >= SURE:
            return self._still_to_be_seen(guess.step)
        joint = np.einsum("cr,crs->cs", self._belief, self._rates)
        causes = self._belief.sum(axis=1, keepdims=True)
        within = (causes * _entropy(joint / np.maximum(causes, 1e-300))).sum(axis=0)
        return self.steps[int((_entropy(joint.sum(axis=0)) - within).argmax())]

    def step_after(self, step: int) -> int | None:
        return next((later for later in self.steps if later > step), None)

    def _still_to_be_seen(self, cause: int | None) -> int | None:
        """A cause is shown, not inferred: a pass that redoes it, and a fork that keeps it."""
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


def _entropy(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    p = np.clip(chances, 1e-12, 1 - 1e-12)
    return -(p * np.log(p) + (1 - p) * np.log1p(-p))
