"""What a command asks for -> the runs to make. All is checked here, before any model call."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evals.core.agent import Agent
from evals.core.errors import InputError, suggest
from evals.core.task import Dataset
from evals.loading.agents import ModelPool, load_agent
from evals.loading.datasets import dataset_of, load_dataset
from evals.loading.drafts import Draft, with_paths
from evals.loading.files import beside, require_file
from evals.loading.lint import doubts
from evals.loading.origin import Origin
from evals.loading.scorers import load_scorers, suite_scorers
from evals.loading.suite import Suite, load_suite
from evals.loading.variants import Axis, Change, matrix_axes, variants
from evals.loop.runnable import RunnableAgent
from evals.models.model import Model
from evals.scoring.scorer import Scorer

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Whatever is given here replaces that part of the suite."""

    suite: PathLike | None = None
    agents: Sequence[PathLike | Agent] = ()
    datasets: Sequence[PathLike | Iterable[object]] = ()
    models: Sequence[str] = ()
    prompts: Sequence[PathLike] = ()
    scorers: Sequence[Any] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    repeats: int | None = None
    concurrency: int | None = None
    limit: int | None = None
    tags: Sequence[str] = ()
    tasks: Sequence[str] = ()


@dataclass(frozen=True)
class RunPlan:
    name: str
    agent: RunnableAgent
    dataset: Dataset
    scorers: Sequence[Scorer]

    @cached_property
    def models(self) -> list[Model]:
        return [self.agent.model, *(model for scorer in self.scorers for model in scorer.models)]

    @property
    def stopped(self) -> str | None:
        """Why no further trial is worth starting, if so."""
        return next((model.stopped for model in self.models if model.stopped), None)


@dataclass(frozen=True)
class Plan:
    runs: Sequence[RunPlan]
    repeats: int
    concurrency: int
    models: ModelPool
    suite: Suite
    tags: set[str]
    """Of all tasks, chosen or not."""
    warnings: Sequence[str]

    @property
    def trials(self) -> int:
        return sum(len(run.dataset) for run in self.runs) * self.repeats


def make_plan(selection: Selection) -> Plan:
    for name in ("repeats", "concurrency", "limit"):
        if (number := getattr(selection, name)) is not None and number < 1:
            raise InputError(f"{name} must be at least 1, not {number}.")
    suite = load_suite(None if selection.suite is None else Path(selection.suite))
    drafts = _drafts(selection, suite)
    whole = _datasets(selection, suite)
    tags = {tag for dataset in whole for task in dataset for tag in task.tags}
    datasets = _narrowed(whole, selection, tags)
    models = ModelPool()
    if selection.scorers:
        scorers = load_scorers(
            selection.scorers, Origin("scorers"), replace(suite, folder=Path()), models
        )
    else:
        scorers = suite_scorers(suite, models)
    settings = [
        Change(key, with_paths(key, value, Path()), Origin(f"--set {key}"))
        for key, value in selection.settings.items()
    ]
    axes = _axes(selection, suite)

    runs = []
    names: Counter[str] = Counter()
    for draft in drafts:
        for variant, labels in variants(draft, axes, settings, suite):
            agent = load_agent(variant, models)
            for dataset in datasets:
                name = "/".join([agent.settings.name, *labels, *[dataset.name][: len(whole) - 1]])
                names[name] += 1
                name += f"-{names[name]}" if names[name] > 1 else ""
                runs.append(RunPlan(name, agent, dataset, scorers))
    warnings = (text for run in runs for text in doubts(run.agent, run.dataset, run.scorers))
    return Plan(
        runs=runs,
        repeats=selection.repeats or suite.settings.repeats,
        concurrency=selection.concurrency or suite.settings.concurrency,
        models=models,
        suite=suite,
        tags=tags,
        warnings=list(dict.fromkeys(warnings)),
    )


def _drafts(selection: Selection, suite: Suite) -> list[Draft]:
    if selection.agents:
        return [
            Draft.of(a) if isinstance(a, Agent) else Draft.read(Path(a)) for a in selection.agents
        ]
    if not suite.settings.agents:
        raise InputError(
            'no agent to run. Pass one with -a, list some under "agents" in evals.yaml, '
            "or start with `evals init`."
        )
    drafts = []
    for index, entry in enumerate(suite.settings.agents):
        origin = suite.origin.at("agents", index)
        if isinstance(entry, str):
            drafts.append(Draft.read(_existing(entry, origin, suite)))
        else:
            drafts.append(Draft.written(entry, origin, suite.folder))
    return drafts


def _datasets(selection: Selection, suite: Suite) -> list[Dataset]:
    sources = selection.datasets or [
        _existing(entry, suite.origin.at("datasets", index), suite)
        for index, entry in enumerate(suite.settings.datasets)
    ]
    if not sources:
        raise InputError(
            'no dataset. Pass one with -d, or list some under "datasets" in evals.yaml.'
        )
    return [
        load_dataset(Path(source)) if isinstance(source, str | os.PathLike) else dataset_of(source)
        for source in sources
    ]


def _narrowed(datasets: list[Dataset], selection: Selection, tags: set[str]) -> list[Dataset]:
    for tag in set(selection.tags) - tags:
        raise InputError(f'no task has the tag "{tag}". {suggest(tag, sorted(tags))}')
    if wanted := set(selection.tasks):
        ids = [task.id for dataset in datasets for task in dataset]
        for id in wanted.difference(ids):
            raise InputError(f'there is no task "{id}". {suggest(id, ids)}')
    narrowed = [dataset.narrowed(wanted, selection.tags, selection.limit) for dataset in datasets]
    if not any(narrowed):
        raise InputError("no task has both one of the ids and one of the tags.")
    return [dataset for dataset in narrowed if dataset]


def _existing(entry: object, origin: Origin, suite: Suite) -> Path:
    if not isinstance(entry, str):
        raise origin.error("this must be a file's path.")
    with origin.blamed():
        return require_file(beside(suite.folder, entry))


def _axes(selection: Selection, suite: Suite) -> list[Axis]:
    """The matrix varies the suite's own agents. A flag replaces its values for the same key."""
    axes = {} if selection.agents else matrix_axes(suite)
    if selection.prompts or selection.settings.keys() & {"prompt", "prompt_file"}:
        axes = {key: axis for key, axis in axes.items() if key not in ("prompt", "prompt_file")}
    axes = {key: axis for key, axis in axes.items() if key not in selection.settings}
    if selection.models:
        axes["model"] = [Change("model", name, Origin(f"-m {name}")) for name in selection.models]
    if selection.prompts:
        axes["prompt_file"] = [
            Change("prompt_file", os.fspath(path), Origin("--prompt")) for path in selection.prompts
        ]
    return list(axes.values())
