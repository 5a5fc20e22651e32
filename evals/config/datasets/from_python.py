"""A Python file whose function `tasks` yields or returns the tasks."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from evals.config.datasets.layout import Layout
from evals.config.datasets.rows import DatasetRow, File
from evals.util.errors import InputError, describe
from evals.util.modules import load_module
from evals.util.origin import Origin

_FORM = "yield a dict or an evals.Task for each task"


def read_python(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    function = getattr(load_module(path), "tasks", None)
    if not callable(function):
        raise InputError(f'{path} has no function "tasks". As a dataset, that must {_FORM}.')
    file, number = File(), 0
    try:
        tasks = function()
        if tasks is None or isinstance(tasks, str | Mapping):
            raise InputError(f"it must {_FORM}")
        for number, task in enumerate(tasks, 1):
            yield DatasetRow(task, Origin(f"{path}, task {number}"), file)
    except (Exception, SystemExit) as error:
        reason = error if isinstance(error, InputError) else describe(error)
        raise InputError(f'{path}: "tasks" failed at task {number + 1}: {reason}') from error
