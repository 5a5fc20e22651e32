"""Which two trials of a task to set side by side."""

from collections.abc import Sequence
from itertools import product

from evals.core.results import Run, Status, Trial
from evals.util.errors import InputError

_SCORED = (Status.PASSED, Status.FAILED)


def contrasting_pair(old: Sequence[Trial], new: Sequence[Trial]) -> tuple[Trial, Trial] | None:
    """Pick an old pass and a new failure or, if the task got better, the reverse.

    Where there are no such two, trials with a verdict come before those without.
    """
    before = [trial.status for trial in old if trial.status in _SCORED]
    after = [trial.status for trial in new if trial.status in _SCORED]
    wanted_old, wanted_new = Status.PASSED, Status.FAILED
    if after.count(Status.PASSED) * len(before) > before.count(Status.PASSED) * len(after):
        wanted_old, wanted_new = wanted_new, wanted_old

    def fitness(pair: tuple[Trial, Trial]) -> tuple[int, int]:
        a, b = pair[0].status, pair[1].status
        return (a in _SCORED) + (b in _SCORED), (a is wanted_old) + (b is wanted_new)

    return max(((a, b) for a, b in product(old, new) if a != b), key=fitness, default=None)


def choose_repeats(
    a: Run, b: Run, old: list[Trial], new: list[Trial], given: Sequence[int]
) -> tuple[int | None, int | None]:
    """Choose the repeat of each side. None where a run lacks the task, which the reader reports."""
    if len(given) > 2:
        raise InputError("--repeat can be given twice at most: once for each side.")
    if len(given) == 2 or (given and a.id != b.id):
        return given[0], given[-1]
    if a.id == b.id and len(old) < 2:
        raise InputError("this run has one trial of the task. Name two runs, or use --repeats.")
    if given:
        new = [trial for trial in new if trial.repeat in given]
        old = [trial for trial in old if trial.repeat not in given]
    pair = contrasting_pair(_forked_from(old, a, b), _forked_from(new, b, a))
    if pair:
        return pair[0].repeat, pair[1].repeat
    return None, given[0] if given else None


def _forked_from(trials: list[Trial], run: Run, other: Run) -> list[Trial]:
    """Return the trial that the other run is a fork of, or all of them if it is no fork."""
    if other.parent and other.parent["run_id"] == run.id:
        return [trial for trial in trials if trial.repeat == other.parent["repeat"]]
    return trials
