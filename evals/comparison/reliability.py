"""How a pass rate changes when a task gets several tries."""

from collections.abc import Callable, Mapping
from math import comb

Tallies = Mapping[tuple[int, int], int]
"""How many tasks have each pair of (passed, scored) trials."""


def pass_hat_k(tallies: Tallies) -> dict[int, float]:
    """Return the chance that all of k tries pass, for each k that every task has trials for."""
    return _by_k(tallies, lambda passed, scored, k: comb(passed, k) / comb(scored, k))


def pass_at_k(tallies: Tallies) -> dict[int, float]:
    """Return the chance that at least one of k tries passes, for the same values of k."""
    return _by_k(tallies, lambda passed, scored, k: 1 - comb(scored - passed, k) / comb(scored, k))


def _by_k(tallies: Tallies, chance: Callable[[int, int, int], float]) -> dict[int, float]:
    fewest_trials = min((scored for _, scored in tallies), default=0)
    means = {}
    for k in range(1, fewest_trials + 1):
        total = sum(chance(*tally, k) * number for tally, number in tallies.items())
        means[k] = total / sum(tallies.values())
    return means
