"""A dataset: tasks in order."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from evals.core import jsontext
from evals.core.task import Task

# A task as an object takes several times the memory of its JSON.
_MOST_KEPT_AS_OBJECTS = 5000


class Dataset:
    """Beyond the first few thousand, tasks are kept as JSON and made anew as they are read."""

    def __init__(self, name: str, tasks: Iterable[Task], folder: Path = Path()) -> None:
        self.name = name
        self.folder = folder
        """What paths in its tasks are relative to."""
        self.tags: set[str] = set()
        self._tasks: list[Task | str] = []
        for task in tasks:
            self.tags.update(task.tags)
            is_kept = len(self._tasks) < _MOST_KEPT_AS_OBJECTS
            self._tasks.append(task if is_kept else jsontext.compact(task.as_json()))

    def __iter__(self) -> Iterator[Task]:
        for task in self._tasks:
            yield Task.model_validate(json.loads(task)) if isinstance(task, str) else task

    def __len__(self) -> int:
        return len(self._tasks)

    def narrowed(
        self, ids: Collection[str] = (), tags: Sequence[str] = (), limit: int | None = None
    ) -> "Dataset":
        """The first `limit` tasks that have one of the ids and any of the tags."""
        if not (ids or tags or limit):
            return self
        chosen = (
            task
            for task in self
            if (not ids or task.id in ids) and (not tags or any(tag in task.tags for tag in tags))
        )
        return Dataset(self.name, islice(chosen, limit), self.folder)
