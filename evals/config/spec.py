"""The RunSpec: all that defines a run, as it is resolved, stored and read back."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from evals.config.agent import AgentConfig
from evals.config.code import code_settings
from evals.config.datasets.dataset import Dataset
from evals.config.stored import storable
from evals.config.suite import ScorerConfig
from evals.core.agent import OWN_AGENT_KEYS
from evals.core.model_settings import ModelSettings
from evals.core.results import Run, RunKind
from evals.core.stored_spec import RunSource, StoredScoring, StoredSpec, TaskFilter
from evals.core.task import Task
from evals.secrets import without_secrets
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin


@dataclass(frozen=True)
class Fingerprint:
    """What a spec turns out to be once its code is loaded. Runs are compared by it."""

    agent: JsonObject = field(default_factory=dict)
    """The agent's description: its settings, its prompt and its tools' schemas."""
    scorers: Sequence[JsonObject] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """A digest of each file of the agent's code."""
    has_all_files: bool = True
    """False if not all of the code was recorded, as for an imported run."""

    def __post_init__(self) -> None:
        """Hide credentials, so that no fingerprint can hold one."""
        hidden = without_secrets({"agent": self.agent, "scorers": list(self.scorers)})
        for name, value in hidden.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class RunSpec:
    name: str
    agent: AgentConfig
    folder: Path
    """The working directory that its paths and its tools assume."""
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
    without_rule: str | None = None
    """A rule that an audit takes out of the agent's prompts."""
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    """Empty until a session has loaded the spec."""

    def on_tasks(self, dataset: Dataset) -> Self:
        """Return the spec with only these of its tasks. Resuming it will read the same ones."""
        only = {"tasks": [task.id for task in dataset], "tags": [], "limit": None}
        source = self.source and self.source.model_copy(update=only)
        return replace(self, dataset=dataset, source=source)

    def to_stored(self) -> StoredSpec:
        source: TaskFilter | None = self.source
        if self.failed_in:
            source = (source or TaskFilter()).model_copy(update={"failed_in": self.failed_in})
        scoring = {key: getattr(self.scoring, key) for key in StoredScoring.model_fields}
        return StoredSpec(
            folder=self.folder,
            labels=dict(self.labels),
            concurrency=self.concurrency,
            settings=code_settings(self.agent.checked(), self.folder),
            files=dict(self.fingerprint.files),
            scoring=storable(scoring),
            dataset_folder=self.dataset.folder,
            source=source,
            race=self.race,
            is_update=self.is_update,
        )

    @classmethod
    def from_run(cls, run: Run, tasks: Iterable[Task] = ()) -> Self:
        stored = run.spec or StoredSpec(has_all_files=False)
        origin = Origin(f"the run {run.name}")
        source = stored.source if isinstance(stored.source, RunSource) else None
        folder = stored.folder
        needed = source.files if source else stored.files
        if all(map(os.path.exists, needed)) or not folder.is_dir():  # the project may have moved
            folder = Path.cwd()
        models = {name: ModelSettings(**entry) for name, entry in stored.scoring.models.items()}
        return cls(
            name=run.name,
            agent=stored_agent(run.agent, stored.settings, origin),
            folder=folder,
            labels=stored.labels,
            dataset=Dataset(run.dataset, tasks, stored.dataset_folder),
            scoring=ScorerConfig(stored.scoring.entries, origin, stored.scoring.folder, models),
            repeats=run.repeats,
            concurrency=stored.concurrency,
            source=source,
            parent=run.parent,
            race=stored.race,
            failed_in=run.failed_in,
            is_update=stored.is_update,
            fingerprint=Fingerprint(run.agent, run.scorers, stored.files, stored.has_all_files),
        )


def stored_agent(description: JsonObject, code: JsonObject, origin: Origin) -> AgentConfig:
    """Rebuild an agent's keys from its description and its `code_settings`."""
    descriptions = dict(description.get("tool_descriptions", {}))
    # An own agent's are listed whole. Further ones would change its requests at the gateway.
    is_users_own = any(map(description.get, OWN_AGENT_KEYS))
    tools = [] if is_users_own else description.get("tools", [])
    for tool in tools:
        descriptions[tool["name"]] = tool["description"]
        for name, schema in tool["parameters"].get("properties", {}).items():
            if isinstance(schema, dict) and "description" in schema:
                descriptions[f"{tool['name']}.{name}"] = schema["description"]
    data = {**description, "tools": [], "tool_descriptions": descriptions, **code}
    return AgentConfig(data, origin)


def runnable_spec(run: Run, tasks: Iterable[Task]) -> RunSpec:
    """Return a stored run's spec, or raise InputError if its agent cannot be run again."""
    if not run.spec:
        reasons = {RunKind.IMPORT: "was imported", RunKind.CAPTURE: "was captured"}
        reason = reasons.get(run.kind, "was made from Python objects")
        raise InputError(f"{run.name} {reason}, so there are no files to run its agent from.")
    return RunSpec.from_run(run, tasks)
