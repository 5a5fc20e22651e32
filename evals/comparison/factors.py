"""What each factor of a matrix does to the pass rate, with the others held equal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evals.comparison.differences import Difference, adjusted
from evals.comparison.groups import rate_table
from evals.comparison.intervals import difference_interval
from evals.comparison.significance import sign_flip_p_value
from evals.core.agent import ModelSettings
from evals.core.results import Run, RunResults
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
    """None unless two factors vary: with one, its effect is the ranking itself."""
    runs = [run.summary.run for run in results]
    factors = _varying(_labelled(runs)) or _varying(_described(runs))
    if len(factors) < 2:
        return []
    rates, found = rate_table(results), {}
    for factor, levels in factors.items():
        rest = list(zip(*(other for key, other in factors.items() if key != factor), strict=True))
        first, *others = dict.fromkeys(levels)
        for level in others:
            before, after = (
                [i for i, one in enumerate(levels) if one == x] for x in (first, level)
            )
            matched = [(a, b) for a in before for b in after if rest[a] == rest[b]]
            if matched and (difference := _difference(*rates[np.array(matched).T])):
                found[factor, level, first] = difference
    return [FactorEffect(*key, difference) for key, difference in adjusted(found).items()]


def _difference(before: NDArray[np.float64], after: NDArray[np.float64]) -> Difference | None:
    """A row for each pair of runs. A task counts once, as its mean over the pairs."""
    both = np.isfinite(before + after)
    if not (tasks := both.any(axis=0)).any():
        return None
    before, after = (side[:, tasks].mean(axis=0, where=both[:, tasks]) for side in (before, after))
    moved = (after - before).round(12)
    evidence = difference_interval(moved.tolist()), sign_flip_p_value(moved)
    return Difference(float(before.mean()), float(after.mean()), len(moved), *evidence)


def _labelled(runs: Sequence[Run]) -> Factors:
    """By the labels of one command, if they tell all of its runs apart."""
    labels = [run.spec.labels if run.spec else {} for run in runs]
    keys = [key for key in labels[0] if all(key in one for one in labels)]
    cells = {tuple(one[key] for key in keys) for one in labels}
    if len({run.batch_id for run in runs}) > 1 or len(cells) < len(runs):
        return {}
    return {
        key.replace("prompt_file", "prompt"): [one[key] for one in labels]
        for key in keys
        # A label that a run's calls did not bear out has been taken from its name.
        if all(f"/{one[key]}/" in f"/{run.name}/" for one, run in zip(labels, runs, strict=True))
    }


def _described(runs: Sequence[Run]) -> Factors:
    """By what differs between the agents. A level is named for the first run that has it."""
    factors = {"model": [run.model for run in runs]}
    for key in sorted({key for run in runs for key in run.agent} - {"model", *_NO_FACTORS}):
        values = [jsontext.digest(run.agent.get(key)) for run in runs]
        firsts = [runs[values.index(value)] for value in values]
        is_clear = len({run.name for run in firsts}) == len(set(values))
        factors[key] = [f"as in {run.name if is_clear else run.id}" for run in firsts]
    return factors


def _varying(factors: Factors) -> Factors:
    """Factors that always change together are one, as nothing can tell their effects apart."""
    together: dict[tuple[int, ...], list[str]] = {}
    for key, levels in factors.items():
        if len(set(levels)) > 1:
            together.setdefault(tuple(map(levels.index, levels)), []).append(key)
    return {" and ".join(keys): factors[keys[0]] for keys in together.values()}
