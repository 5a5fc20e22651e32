"""Dataset files -> tasks. A format is one module here and one line in READERS."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from evals.core.errors import MOST_PROBLEMS_SHOWN, InputError
from evals.core.files import require_file
from evals.core.task import Dataset, Task
from evals.loading.datasets.from_json import read_json_tasks
from evals.loading.datasets.from_yaml import read_yaml_tasks
from evals.loading.datasets.rows import Row
from evals.loading.origin import Origin

READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": read_json_tasks,
    ".ndjson": read_json_tasks,
    ".json": read_json_tasks,
    ".yaml": read_yaml_tasks,
    ".yml": read_yaml_tasks,
}


def load_dataset(path: Path) -> Dataset:
    return replace(_dataset(path.stem, str(path), read_rows(path)), folder=path.parent)


def read_rows(path: Path) -> Iterator[Row]:
    reader = READERS.get(require_file(path).suffix.lower())
    if reader is None:
        raise InputError(f"{path}: the file's name must end in one of {', '.join(READERS)}.")
    return reader(path)


def dataset_of(tasks: Iterable[object]) -> Dataset:
    """A dataset from Task objects or dicts."""
    rows = (Row(task, Origin(f"task {number}")) for number, task in enumerate(tasks, 1))
    return _dataset("tasks", "the dataset", rows)


def _dataset(name: str, source: str, rows: Iterable[Row]) -> Dataset:
    tasks: dict[str, Task] = {}
    origins: dict[str, Origin] = {}
    problems: list[str] = []
    for position, row in enumerate(rows, 1):
        try:
            task = row.origin.validate(Task, row.data)
            task = task if task.id else task.model_copy(update={"id": str(position)})
            if task.id in tasks:
                raise row.origin.at("id").error(
                    f'the id "{task.id}" is taken ({origins[task.id]}). Give each task its own.'
                )
            tasks[task.id], origins[task.id] = task, row.origin
        except InputError as error:
            problems.append(str(error))
            if len(problems) == MOST_PROBLEMS_SHOWN:
                break
    if problems:
        raise InputError.gather(problems)
    if not tasks:
        raise InputError(f'{source} holds no tasks. Add one, such as {{"input": "Hello"}}.')
    return Dataset(name, tuple(tasks.values()))
