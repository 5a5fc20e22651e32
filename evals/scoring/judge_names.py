"""Which of a stored trial's scores a judge gave."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from evals.core.results import Run
from evals.core.task import Task


def judges_of(run: Run, tasks: Iterable[Task]) -> list[str]:
    """Name the run's judges, and those that these tasks bring themselves."""
    names = _names(run.scorers)
    for entry in run.scorers:
        names += _names(entry.get("partly_rescored", ()))
    for task in tasks:
        names += _names([*run.scorers, *task.scorers])
    return list(dict.fromkeys(names))


def near_miss_judge(scorers: Iterable[Any]) -> str | None:
    """Name the model that decides the near misses of `expected`, if there is one."""
    for entry in scorers:
        match entry:
            case {"expected": {"judge": {"model": str(model)}}}:
                return model
    return None


def _names(entries: Iterable[Any]) -> list[str]:
    """Name the judges among these scorers. Equal names are numbered, as when they are loaded."""
    counts: Counter[str] = Counter()
    for entry in entries:
        match entry:
            case {"judge": {"name": name}} if name:
                counts[name] += 1
            case {"judge": _}:
                counts["judge"] += 1
    names = []
    for name, times in counts.items():
        names += [name, *(f"{name}_{number}" for number in range(2, times + 1))]
    return names
