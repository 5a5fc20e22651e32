"""Which runs were on the same dataset, and what to call it."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from pathlib import PurePath

from evals.comparison.differences import shared_tasks
from evals.core.results import Run
from evals.core.stored_spec import RunSource
from evals.core.task_results import RunResults


def grouped(runs: Sequence[RunResults]) -> list[list[RunResults]]:
    """Group the runs by dataset, in the order given."""
    groups: list[list[int]] = []
    for index, run in enumerate(runs):
        joined = [index]
        for group in list(groups):
            if any(are_kept_apart(runs[a], runs[b]) for a, b in product(joined, group)):
                continue
            if any(_have_one_dataset(run, runs[other]) for other in group):
                groups.remove(group)
                joined += group
        groups = sorted([*groups, sorted(joined)])
    return [[runs[index] for index in group] for group in groups]


def are_kept_apart(first: RunResults, second: RunResults) -> bool:
    """Tell whether one command ran them on different datasets, whatever tasks these share."""
    a, b = first.summary.run, second.summary.run
    is_planned = bool(a.spec and b.spec)  # an import only guesses its datasets
    return is_planned and a.batch_id == b.batch_id and _origin(a) != _origin(b)


def _have_one_dataset(first: RunResults, second: RunResults) -> bool:
    """Tell whether they share at least half of the smaller one's tasks."""
    shared = len(shared_tasks(first, second))
    smaller, larger = sorted([len(first.tasks), len(second.tasks)])
    if shared == 1 and larger > 1 and _origin(first.summary.run) != _origin(second.summary.run):
        return False  # one task in common may be chance, however small the datasets are
    return shared > 0 and 2 * shared >= smaller


def _origin(run: Run) -> tuple[str, str]:
    return run.dataset, _file_of(run)


def _file_of(run: Run) -> str:
    """Return the dataset's file, or else its folder. An imported run has neither."""
    if run.spec is None:
        return ""
    source = run.spec.source
    if isinstance(source, RunSource) and isinstance(source.dataset, str):
        return source.dataset
    return str(run.spec.dataset_folder / run.dataset)


def dataset_names(groups: Sequence[Sequence[RunResults]]) -> list[str]:
    """Name each group's dataset. Equal names give way to the files' paths, or get a number."""
    names = []
    for group in groups:
        names.append(", ".join(dict.fromkeys(run.summary.run.dataset for run in group)))
    files = [PurePath(_file_of(group[0].summary.run)).parts for group in groups]
    distinct = []
    for name, file in zip(names, files, strict=True):
        namesakes = {other for its, other in zip(names, files, strict=True) if its == name}
        if len(namesakes) > 1 and file:
            name = _distinct_ending(file, namesakes - {file})
        distinct.append(name)
    uses = Counter(distinct)
    return [name if uses[name] == 1 else f"{name} ({n})" for n, name in enumerate(distinct, 1)]


def _distinct_ending(path: tuple[str, ...], others: set[tuple[str, ...]]) -> str:
    length = 1
    while any(other[-length:] == path[-length:] for other in others):
        length += 1
    return PurePath(*path[-length:]).as_posix()
