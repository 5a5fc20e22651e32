"""What a command asks for -> a RunSpec for each run. No user's code is loaded here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from evals.config.datasets.dataset import Dataset
from evals.config.options import Selection
from evals.config.sources import (
    AgentSource,
    DatasetSource,
    agent_from,
    agent_sources,
    dataset_from,
    dataset_sources,
    load_suite_of,
    restore_changes,
    store_changes,
)
from evals.config.spec import RunSpec
from evals.config.stored import require_whole
from evals.config.suite import Suite, load_suite
from evals.config.variants import Change, axes_of, changes_set_by, combinations, resolved
from evals.core.agent import Agent
from evals.core.stored_spec import RunSource
from evals.util.errors import InputError, suggest

ROWS_ALWAYS_CHECKED = 5000
"""So that a run with a small limit still shows what is wrong with its dataset."""


@dataclass(frozen=True)
class Plan:
    specs: Sequence[RunSpec]
    suite: Suite
    tags: frozenset[str]
    """Of all tasks, chosen or not."""
    warnings: Sequence[str]
    whole: Mapping[str, Dataset] = field(default_factory=dict)
    """By a run's name, its dataset before any tasks were chosen."""

    @property
    def settings_files(self) -> set[Path]:
        """The suite's own files: itself, its datasets, its agents' files and their prompts."""
        names: list[Any] = []
        for spec in self.specs:
            if spec.source:
                names += spec.source.files
                written = agent_from(spec.source.agent, self.suite).data
                for keys in [written, *written.get("roles", {}).values()]:
                    names.append(keys.get("prompt_file"))
                changes = chain.from_iterable(spec.source.changes)
                names += [value for key, value in changes if key.endswith("prompt_file")]
        return {Path(name).resolve() for name in names if name}


def make_plan(selection: Selection, needs_whole: bool = True) -> Plan:
    """Make a spec for each agent, each of its variants and each dataset.

    Without `needs_whole`, the plan's `tags` and `whole` may lack tasks far past the limit.
    """
    suite = load_suite(None if selection.suite is None else Path(selection.suite))
    agents = agent_sources(selection, suite)
    sources = dataset_sources(selection, suite)
    most = None if needs_whole else _rows_to_read(selection)
    whole = [dataset_from(source, suite, most) for source in sources]
    tags = frozenset().union(*(dataset.tags for dataset in whole))
    datasets = _choose_tasks(whole, selection, tags)

    specs, whole_by_name = [], {}
    names: Counter[str] = Counter()
    for agent, (changes, labels) in product(agents, combinations(axes_of(selection, suite))):
        groups = [changes, changes_set_by(selection)]
        config = resolved(agent_from(agent, suite), groups, suite)
        parts = [selection.name] if selection.name else []
        if len(agents) > 1 or not selection.name:
            parts.append(config.checked().name)
        parts += labels.values()
        for dataset, source, all_tasks in zip(datasets, sources, whole, strict=True):
            name = "/".join([*parts, dataset.name] if len(datasets) > 1 else parts)
            names[name] += 1
            if names[name] > 1:
                name = f"{name}-{names[name]}"
            whole_by_name[name] = all_tasks
            if not dataset:
                continue
            spec = RunSpec(
                name=name,
                labels=labels,
                agent=config,
                folder=Path.cwd(),
                dataset=dataset,
                scoring=suite.scoring(selection.scorers),
                repeats=selection.repeats or suite.settings.repeats,
                concurrency=selection.concurrency or suite.settings.concurrency,
                source=_source(selection, suite, agent, groups, source),
            )
            specs.append(spec)
    return Plan(specs, suite, tags, list(_warnings(selection, suite)), whole_by_name)


def resolve_again(stored: RunSpec, selection: Selection, changes: Sequence[Change] = ()) -> RunSpec:
    """Return a stored spec as it would run today. Call it in the spec's folder.

    Its files are read again, for the keys that were not stored and for edits. A fork keeps the
    task as its parent had it, and a spec with no files keeps all that it has.
    """
    again = [*changes, *changes_set_by(selection)]
    spec = replace(stored, concurrency=selection.concurrency or stored.concurrency)
    source = stored.source
    if source is None:
        suite = load_suite(None)
        scoring = suite.scoring(selection.scorers) if selection.scorers else stored.scoring
        agent = resolved(stored.agent, [again], suite)
        for key, value in [*agent.data.items(), ("scorers", scoring.entries)]:
            if key not in ("prompt", "examples", "tool_descriptions"):
                require_whole(value, f'the run\'s "{key}"')
        return replace(spec, agent=agent, scoring=scoring)
    suite = load_suite_of(source)
    groups = restore_changes(source, suite, again)
    if stored.parent:
        folder = Path(source.dataset).parent if isinstance(source.dataset, str) else suite.folder
        dataset = Dataset(stored.dataset.name, stored.dataset, folder)
    else:
        whole = dataset_from(source.dataset, suite, _rows_to_read(source))
        dataset = whole.narrowed(set(source.tasks), source.tags, source.limit)
    return replace(
        spec,
        agent=resolved(agent_from(source.agent, suite), groups, suite),
        dataset=dataset,
        scoring=suite.scoring(selection.scorers),
        source=source.model_copy(update={"changes": [store_changes(group) for group in groups]}),
    )


def _rows_to_read(choice: Selection | RunSource) -> int | None:
    if choice.limit is None or choice.tasks or choice.tags:
        return None
    return max(choice.limit, ROWS_ALWAYS_CHECKED)


def _warnings(selection: Selection, suite: Suite) -> Iterator[str]:
    stands_alone = selection.agents and selection.datasets and selection.suite is None
    if stands_alone and suite.settings.scorers and not selection.scorers:
        yield (
            f"the scorers are those of {suite.path}, which lies in this folder. "
            "Name that suite to confirm it, or name another."
        )


def _choose_tasks(
    datasets: list[Dataset], selection: Selection, tags: frozenset[str]
) -> list[Dataset]:
    for tag in selection.tags:
        if tag not in tags:
            raise InputError(f'no task has the tag "{tag}". {suggest(tag, sorted(tags))}')
    wanted = set(selection.tasks)
    if wanted:
        ids = dict.fromkeys(task.id for task in chain.from_iterable(datasets))
        for id in selection.tasks:
            if id not in ids:
                raise InputError(f'there is no task "{id}". {suggest(id, ids)}')
    narrowed = [dataset.narrowed(wanted, selection.tags, selection.limit) for dataset in datasets]
    if not any(narrowed):
        raise InputError("no task has both one of the ids and one of the tags.")
    return narrowed


def _source(
    selection: Selection,
    suite: Suite,
    agent: AgentSource,
    groups: Sequence[Sequence[Change]],
    dataset: DatasetSource,
) -> RunSource | None:
    """Record where a run came from, unless Python objects stood in for files."""
    if selection.scorers or isinstance(agent, Agent) or not isinstance(dataset, str | int):
        return None
    return RunSource(
        suite=str(suite.path) if suite.path else None,
        agent=agent,
        changes=[store_changes(group) for group in groups],
        dataset=dataset,
        tasks=list(selection.tasks),
        tags=list(selection.tags),
        limit=selection.limit,
    )
