"""A dataset: tasks in order."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from evals.core.task import Task
from evals.util.spool import Spool

_MOST_IN_MEMORY = 5000


class Dataset:
    """The first few thousand tasks are held in memory, and the rest in a temporary file."""

    def __init__(self, name: str, tasks: Iterable[Task], folder: Path = Path()) -> None:
        self.name = name
        self.folder = folder
        """What paths in its tasks are relative to."""
        self.tags: set[str] = set()
        self.places: dict[str, str] = {}
        """Each task's file and line, by its id. Only a dataset as it was read has them."""
        self._first: list[Task] = []
        self._rest: Spool[Task] = Spool()
        for task in tasks:
            self.tags.update(task.tags)
            if len(self._first) < _MOST_IN_MEMORY:
                self._first.append(task)
            else:
                self._rest.append(task)

    def __iter__(self) -> Iterator[Task]:
        return chain(self._first, self._rest)

    def __len__(self) -> int:
        return len(self._first) + len(self._rest)

    def __reduce__(self) -> tuple[type, tuple[str, list[Task], Path]]:
        """Send a worker the tasks, since an open file cannot be pickled."""
        return Dataset, (self.name, list(self), self.folder)

    @property
    def digests(self) -> dict[str, str]:
        return {task.id: task.digest for task in self}

    def narrowed(
        self, ids: Collection[str] = (), tags: Sequence[str] = (), limit: int | None = None
    ) -> "Dataset":
        """Return the first `limit` tasks that have one of the ids and any of the tags."""
        if not (ids or tags or limit):
            return self
        chosen = iter(self)
        if ids:
            chosen = (task for task in chosen if task.id in ids)
        if tags:
            chosen = (task for task in chosen if not set(tags).isdisjoint(task.tags))
        return Dataset(self.name, islice(chosen, limit), self.folder)
