"""The RunSpec: all that defines a run, as it is resolved, stored and read back."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from evals.config.agent import AgentConfig
from evals.config.code import code_settings
from evals.config.datasets.dataset import Dataset
from evals.config.sources import RunSource
from evals.config.stored import storable
from evals.config.suite import ScorerConfig
from evals.core.agent import ModelSettings
from evals.core.results import Run, RunKind
from evals.core.task import Task
from evals.secrets import without_secrets
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin


@dataclass(frozen=True)
class Fingerprint:
    """What a spec turns out to be once its code is loaded. Runs are compared by it."""

    agent: JsonObject = field(default_factory=dict)
    """The agent's description: its settings, its prompt and its tools' schemas, with no key."""
    scorers: Sequence[JsonObject] = ()
    files: Mapping[str, str] | None = None
    """A digest of each file of the agent's code; None where they were not recorded."""

    def __post_init__(self) -> None:
        """Hide credentials, in a loaded agent and in what an earlier release stored in clear."""
        hidden = without_secrets({"agent": self.agent, "scorers": list(self.scorers)})
        for name, value in hidden.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class RunSpec:
    name: str
    agent: AgentConfig
    folder: Path
    """The working directory that its paths, and its tools, take for granted."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The parts of its name that tell it from the rest of its batch, by the key that varies."""
    dataset: Dataset = field(default_factory=lambda: Dataset("", ()))
    scoring: ScorerConfig = field(default_factory=ScorerConfig)
    repeats: int = 1
    concurrency: int = 8
    source: RunSource | None = None
    """None if Python objects stood in for files."""
    parent: JsonObject | None = None
    """For a fork: the run_id, task_id, repeat and step that it branches from."""
    race: bool = False
    """Whether it races the runs of its batch that have the same tasks."""
    failed_in: str | None = None
    """The id of the run whose failed tasks it was given."""
    is_update: bool = False
    """Whether it was given only the tasks that a baseline lacked."""
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    """Empty until a session has loaded the spec."""

    def on_tasks(self, dataset: Dataset) -> Self:
        """With some of its dataset's tasks, which are the ones that resuming it will read."""
        only = {"tasks": [task.id for task in dataset], "tags": [], "limit": None}
        source = self.source and self.source.model_copy(update=only)
        return replace(self, dataset=dataset, source=source)

    def as_json(self) -> JsonObject:
        """What `Run` has no other field for."""
        scoring = {key: getattr(self.scoring, key) for key in ("entries", "folder", "models")}
        source = self.source.model_dump(mode="json") if self.source else {}
        source |= {"failed_in": self.failed_in} if self.failed_in else {}
        return {
            "folder": str(self.folder),
            "labels": self.labels,
            "concurrency": self.concurrency,
            "settings": code_settings(self.agent.checked(), self.folder),
            "files": self.fingerprint.files,
            "scoring": storable(scoring),
            "dataset_folder": str(self.dataset.folder),
            "source": source or None,
            "race": self.race,
            "is_update": self.is_update,
        }

    @classmethod
    def of_run(cls, run: Run, tasks: Iterable[Task] = ()) -> Self:
        """Format 1 stored the source alone, and an import stores none of it."""
        stored, origin = run.spec or {}, Origin(f"the run {run.name}")
        chosen = stored.get("source") or {}
        source = RunSource.model_validate(chosen) if "dataset" in chosen else None
        folder = Path(stored.get("folder", Path.cwd()))
        needed = source.files if source else stored.get("files") or ()
        if all(map(os.path.exists, needed)) or not folder.is_dir():  # the project may have moved
            folder = Path.cwd()
        scoring = stored.get("scoring", {"entries": (), "folder": "", "models": {}})
        models = {name: ModelSettings(**entry) for name, entry in scoring["models"].items()}
        return cls(
            name=run.name,
            agent=stored_agent(run.agent, stored.get("settings", {}), origin),
            folder=folder,
            labels=stored.get("labels", {}),
            dataset=Dataset(run.dataset, tasks, Path(stored.get("dataset_folder", ""))),
            scoring=ScorerConfig(scoring["entries"], origin, Path(scoring["folder"]), models),
            repeats=run.repeats,
            concurrency=stored.get("concurrency", cls.concurrency),
            source=source,
            parent=run.parent,
            race=stored.get("race", False),
            failed_in=run.failed_in,
            is_update=stored.get("is_update", False),
            fingerprint=Fingerprint(run.agent, run.scorers, stored.get("files")),
        )


def stored_agent(description: JsonObject, code: JsonObject, origin: Origin) -> AgentConfig:
    """An agent's keys, from its description and its `code_settings`."""
    descriptions = dict(description.get("tool_descriptions", {}))
    for tool in description.get("tools", ()):
        descriptions[tool["name"]] = tool["description"]
        for name, schema in tool["parameters"].get("properties", {}).items():
            if isinstance(schema, dict) and "description" in schema:
                descriptions[f"{tool['name']}.{name}"] = schema["description"]
    data = {**description, "tools": [], "tool_descriptions": descriptions, **code}
    return AgentConfig(data, origin)


def runnable_spec(run: Run, tasks: Iterable[Task]) -> RunSpec:
    if not run.spec:
        hows = {RunKind.IMPORT: "was imported", RunKind.CAPTURE: "was captured"}
        how = hows.get(run.kind, "was made from Python objects")
        raise InputError(f"{run.name} {how}, so there are no files to run its agent from.")
    return RunSpec.of_run(run, tasks)
