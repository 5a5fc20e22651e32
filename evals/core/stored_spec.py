"""The JSON in a run's `spec` column: the parts of its RunSpec that have no column of their own."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from evals.util.jsontext import JsonObject


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class TaskFilter(_Record):
    """How a run's tasks were chosen from its dataset."""

    tasks: list[str] = []
    tags: list[str] = []
    limit: int | None = None
    failed_in: str | None = None
    """The id of the run whose failed tasks were taken."""

    @property
    def takes_all(self) -> bool:
        return not (self.tasks or self.tags or self.limit or self.failed_in)


class RunSource(TaskFilter):
    """The files and flags that a run was resolved from, so that they can be read again."""

    suite: str | None
    agent: str | int | None
    """A file, a position among the suite's agents, or None for a bare model."""
    changes: list[list[tuple[str, Any]]]
    """Groups of keys and values, applied one after the other."""
    dataset: str | int
    """A file, or a position among the suite's datasets."""

    @property
    def files(self) -> list[str]:
        return [name for name in (self.suite, self.agent, self.dataset) if isinstance(name, str)]


class StoredScoring(_Record):
    entries: list[Any] = []
    folder: Path = Path()
    models: dict[str, JsonObject] = {}


class StoredSpec(_Record):
    """See RunSpec for the fields that have the same name there."""

    folder: Path = Field(default_factory=Path.cwd)
    labels: dict[str, str] = {}
    concurrency: int = 8
    settings: JsonObject = {}
    """The agent's keys that say where its code is."""
    files: dict[str, str] = {}
    has_all_files: bool = True
    scoring: StoredScoring = StoredScoring.model_construct()
    dataset_folder: Path = Path()
    source: RunSource | TaskFilter | None = Field(None, union_mode="left_to_right")
    """No RunSource if Python objects stood in for files."""
    race: bool = False
    is_update: bool = False
