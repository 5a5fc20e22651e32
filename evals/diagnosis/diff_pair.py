"""Which two trials of a task to set side by side."""

from collections.abc import Sequence
from itertools import product

from evals.core.results import Run, Status, Trial
from evals.util.errors import InputError

_SCORED = (Status.PASSED, Status.FAILED)


def contrasting_pair(old: Sequence[Trial], new: Sequence[Trial]) -> tuple[Trial, Trial] | None:
    """An old pass and a new failure or, if the task got better, the reverse.

    Where there are no such two, trials with a verdict come before those without.
    """
    before, after = ([t.status for t in side if t.status in _SCORED] for side in (old, new))
    got_better = after.count(Status.PASSED) * len(before) > before.count(Status.PASSED) * len(after)
    wanted = _SCORED[::-1] if got_better else _SCORED

    def faults(pair: tuple[Trial, Trial]) -> tuple[int, int]:
        statuses = [trial.status for trial in pair]
        misses = (status is not one for status, one in zip(statuses, wanted, strict=True))
        return sum(status not in _SCORED for status in statuses), sum(misses)

    return min(((a, b) for a, b in product(old, new) if a != b), key=faults, default=None)


def choose_repeats(
    a: Run, b: Run, old: list[Trial], new: list[Trial], given: Sequence[int]
) -> tuple[int | None, int | None]:
    """None where a run lacks the task, which the reader then says."""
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
    return (pair[0].repeat, pair[1].repeat) if pair else (None, next(iter(given), None))


def _forked_from(trials: list[Trial], run: Run, other: Run) -> list[Trial]:
    """All of them, unless the other run is a fork of one."""
    if other.parent and other.parent["run_id"] == run.id:
        return [trial for trial in trials if trial.repeat == other.parent["repeat"]]
    return trials
