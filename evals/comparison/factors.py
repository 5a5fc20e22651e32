"""What each factor of a matrix does to the pass rate, with the others held equal."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from evals.comparison.differences import Difference, adjusted, rate_table
from evals.comparison.intervals import difference_interval
from evals.comparison.significance import sign_flip_p_value
from evals.core.model_settings import ModelSettings
from evals.core.results import Run
from evals.core.task_results import RunResults
from evals.util import jsontext

# A model's address, price and limits come with it, and are no factors of their own.
_NO_FACTORS = {"name", *ModelSettings.model_fields} - {"model", "params"}

Factors = dict[str, list[str]]
"""The level of each run, by factor."""


@dataclass(frozen=True, slots=True)
class FactorEffect:
    factor: str
    level: str
    against: str
    """The factor's first level."""
    difference: Difference


def effects_of(results: Sequence[RunResults]) -> list[FactorEffect]:
    """Return each level's effect, if two factors vary. With one, the ranking says it all."""
    runs = [run.summary.run for run in results]
    factors = _varying(_from_labels(runs)) or _varying(_from_agents(runs))
    if len(factors) < 2:
        return []
    rates = rate_table(results)
    found = {}
    for factor, levels in factors.items():
        first, *others = dict.fromkeys(levels)
        for level in others:
            before, after = _matched_runs(factors, factor, first, level)
            difference = _difference(rates[before], rates[after])
            if difference:
                found[factor, level, first] = difference
    return [FactorEffect(*key, difference) for key, difference in adjusted(found).items()]


def _matched_runs(factors: Factors, factor: str, old: str, new: str) -> tuple[list[int], list[int]]:
    """Pair the runs that differ in this factor alone. Return the old sides, and the new ones."""
    levels = factors[factor]
    others = [factors[name] for name in factors if name != factor]
    before, after = [], []
    for a, b in product(range(len(levels)), repeat=2):
        if (levels[a], levels[b]) == (old, new) and all(other[a] == other[b] for other in others):
            before.append(a)
            after.append(b)
    return before, after


def _difference(before: NDArray[np.float64], after: NDArray[np.float64]) -> Difference | None:
    """Compare tables with a row for each pair of runs. A task counts once, as its mean."""
    both = np.isfinite(before + after)
    tasks = both.any(axis=0)
    if not tasks.any():
        return None
    before = before[:, tasks].mean(axis=0, where=both[:, tasks])
    after = after[:, tasks].mean(axis=0, where=both[:, tasks])
    moved = (after - before).round(12)
    interval, p_value = difference_interval(moved.tolist()), sign_flip_p_value(moved)
    return Difference(float(before.mean()), float(after.mean()), len(moved), interval, p_value)


def _from_labels(runs: Sequence[Run]) -> Factors:
    """Take the factors from one command's labels, if these tell all of its runs apart."""
    labels = [run.spec.labels if run.spec else {} for run in runs]
    keys = [key for key in labels[0] if all(key in one for one in labels)]
    cells = {tuple(one[key] for key in keys) for one in labels}
    if len({run.batch_id for run in runs}) > 1 or len(cells) < len(runs):
        return {}
    factors = {}
    for key in keys:
        levels = [one[key] for one in labels]
        # A run's name loses any label that its calls did not use.
        if all(f"/{level}/" in f"/{run.name}/" for level, run in zip(levels, runs, strict=True)):
            factors[key.replace("prompt_file", "prompt")] = levels
    return factors


def _from_agents(runs: Sequence[Run]) -> Factors:
    """Take the factors from what differs between the agents. A level is named for its first run."""
    factors = {"model": [run.model for run in runs]}
    for key in sorted({key for run in runs for key in run.agent} - {"model", *_NO_FACTORS}):
        values = [jsontext.digest(run.agent.get(key)) for run in runs]
        firsts = [runs[values.index(value)] for value in values]
        names_differ = len({run.name for run in firsts}) == len(set(values))
        factors[key] = [f"as in {run.name if names_differ else run.id}" for run in firsts]
    return factors


def _varying(factors: Factors) -> Factors:
    """Keep the factors that vary, and merge those that always change together."""
    together: dict[tuple[int, ...], list[str]] = {}
    for key, levels in factors.items():
        if len(set(levels)) > 1:
            together.setdefault(tuple(map(levels.index, levels)), []).append(key)
    return {" and ".join(keys): factors[keys[0]] for keys in together.values()}
