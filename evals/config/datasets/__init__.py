"""Dataset files -> tasks. A format is one module here and one line in READERS."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from evals.config.attachments import with_digests
from evals.config.datasets.dataset import Dataset
from evals.config.datasets.from_csv import read_csv
from evals.config.datasets.from_parquet import read_parquet
from evals.config.datasets.from_python import read_python
from evals.config.datasets.from_text import read_json_tasks, read_yaml_tasks
from evals.config.datasets.from_xlsx import read_xlsx
from evals.config.datasets.layout import Layout
from evals.config.datasets.mocks import check_mocks
from evals.config.datasets.rows import DatasetRow, File, task_data
from evals.core.task import Attachment, Task
from evals.util.errors import MOST_PROBLEMS_SHOWN, InputError
from evals.util.files import require_file
from evals.util.origin import Origin

READERS: dict[str, Callable[[Path, Layout], Iterator[DatasetRow]]] = {
    ".jsonl": read_json_tasks,
    ".ndjson": read_json_tasks,
    ".json": read_json_tasks,
    ".yaml": read_yaml_tasks,
    ".yml": read_yaml_tasks,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".xlsx": read_xlsx,
    ".parquet": read_parquet,
    ".py": read_python,
}


def load_dataset(path: Path, layout: Layout | None = None, most: int | None = None) -> Dataset:
    """Read a dataset's file, or only its first `most` rows."""
    layout = layout or Layout()
    rows = islice(read_rows(path, layout), most)
    return _dataset(path.stem, path, rows, layout, path.parent)


def read_rows(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    reader = READERS.get(require_file(path).suffix.lower())
    if reader is None:
        raise InputError(f"{path}: the file's name must end in one of {', '.join(READERS)}.")
    return reader(path, layout)


def dataset_of(tasks: Iterable[object]) -> Dataset:
    """Make a dataset from Task objects or dicts."""
    file = File()
    rows = (
        DatasetRow(task, Origin(f"task {number}"), file) for number, task in enumerate(tasks, 1)
    )
    return _dataset("tasks", "the dataset", rows, Layout(), Path())


def _dataset(
    name: str, source: Path | str, rows: Iterable[DatasetRow], layout: Layout, folder: Path
) -> Dataset:
    places: dict[str, str] = {}
    dataset = Dataset(name, _tasks(source, rows, layout, folder, places), folder)
    dataset.places = places
    return dataset


def _tasks(
    source: Path | str,
    rows: Iterable[DatasetRow],
    layout: Layout,
    folder: Path,
    places: dict[str, str],
) -> Iterator[Task]:
    """Yield the rows' tasks, and note their `places`. Bad rows' problems are raised at the end."""
    problems: list[str] = []
    checked_files: dict[str, Attachment] = {}
    for position, row in enumerate(rows, 1):
        try:
            task = row.origin.validate(Task, task_data(row, layout))
            if not task.id:
                task = task.model_copy(update={"id": str(position)})
            if task.id in places:
                raise row.origin.at("id").error(
                    f'the id "{task.id}" is taken ({places[task.id]}). Give each task its own.'
                )
            places[task.id] = str(row.origin)
            with row.origin.at("mocks").blamed():
                check_mocks(task)
            if task.attachments:
                with row.origin.at("attachments").blamed():
                    task = with_digests(task, folder, checked_files)
            yield task
        except InputError as error:
            problems.append(str(error))
            if len(problems) == MOST_PROBLEMS_SHOWN:
                break
    if problems:
        raise InputError.gather(problems)
    if not places:
        raise InputError(f'{source} holds no tasks. Add one, such as {{"input": "Hello"}}.')
