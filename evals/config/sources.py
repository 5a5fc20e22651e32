"""Agents and datasets by where they are: a file, a position in the suite, or Python objects."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from evals.config.agent import AgentConfig
from evals.config.datasets import dataset_of, load_dataset
from evals.config.datasets.dataset import Dataset
from evals.config.datasets.layout import Layout
from evals.config.options import Selection
from evals.config.stored import require_whole, storable
from evals.config.suite import Suite, empty_suite, load_suite
from evals.config.variants import Change, matrix_axis
from evals.core.agent import Agent
from evals.core.stored_spec import RunSource
from evals.secrets import HIDDEN
from evals.util.errors import InputError
from evals.util.files import beside, require_file
from evals.util.origin import Origin

AgentSource = str | int | Agent | None
"""None stands for a bare model, with no prompt and no tools."""
DatasetSource = str | int | Iterable[object]

_IN_MATRIX = "$matrix"
"""The key of a position in the suite's matrix, which is stored in place of a hidden value."""


def agent_sources(selection: Selection, suite: Suite) -> list[AgentSource]:
    if selection.agents:
        return [a if isinstance(a, Agent) else os.fspath(a) for a in selection.agents]
    if suite.settings.agents:
        return list(_files_or_positions(suite, "agents"))
    if selection.models:
        return [None]
    raise InputError(
        'no agent to run. Pass one with -a, list some under "agents" in evals.yaml, '
        "or start with `evals init`."
    )


def dataset_sources(selection: Selection, suite: Suite) -> list[DatasetSource]:
    if selection.datasets:
        return [os.fspath(d) if isinstance(d, os.PathLike) else d for d in selection.datasets]
    if suite.settings.datasets:
        return list(_files_or_positions(suite, "datasets"))
    raise InputError('no dataset. Pass one with -d, or list some under "datasets" in evals.yaml.')


def agent_from(source: AgentSource, suite: Suite) -> AgentConfig:
    if isinstance(source, int):
        return AgentConfig.written(*_entry(suite, "agents", source), suite.folder)
    if source is None:
        return AgentConfig({"name": "bare"}, Origin("the agent"))
    return AgentConfig.of(source) if isinstance(source, Agent) else AgentConfig.read(Path(source))


def dataset_from(source: DatasetSource, suite: Suite, most: int | None = None) -> Dataset:
    if isinstance(source, int):
        entry, origin = _entry(suite, "datasets", source)
        layout = origin.validate(Layout, entry)
        if not layout.path:
            raise origin.error('the key "path" is missing.')
        with origin.at("path").blamed():
            path = require_file(beside(suite.folder, layout.path))
        return load_dataset(path, layout, most)
    return load_dataset(Path(source), most=most) if isinstance(source, str) else dataset_of(source)


def chosen_datasets(selection: Selection) -> list[Dataset]:
    """Load the datasets that a command names itself, and none of a suite's."""
    if not selection.datasets:
        return []
    suite = empty_suite()
    return [dataset_from(source, suite) for source in dataset_sources(selection, suite)]


def _files_or_positions(suite: Suite, key: str) -> Iterator[str | int]:
    """Yield the file that each entry names, or the position of one that is written in place."""
    for position, entry in enumerate(getattr(suite.settings, key)):
        if isinstance(entry, str):
            with suite.origin.at(key, position).blamed():
                path = require_file(beside(suite.folder, entry))
            yield str(path)
        else:
            yield position


def _entry(suite: Suite, key: str, position: int) -> tuple[object, Origin]:
    entries = getattr(suite.settings, key)
    if position >= len(entries):
        raise suite.origin.error(f'"{key}" has fewer entries than when the run was made.')
    return entries[position], suite.origin.at(key, position)


def load_suite_of(source: RunSource) -> Suite:
    """Load the suite that a run used. One that has appeared since has nothing to do with it."""
    suite = load_suite(Path(source.suite) if source.suite else None)  # also loads .env
    return suite if source.suite else empty_suite()


def store_changes(group: Sequence[Change]) -> list[tuple[str, Any]]:
    """Return changes as a RunSource keeps them, with no credential and no function."""
    pairs = []
    for change in group:
        value = storable(change.value, change.key)
        if HIDDEN in repr(value) and change.origin.keys[:1] == ("matrix",):
            value = {_IN_MATRIX: change.origin.keys[-1]}
        pairs.append((change.key, value))
    return pairs


def restore_changes(source: RunSource, suite: Suite, again: Sequence[Change]) -> list[list[Change]]:
    """Return a run's groups of changes. What could not be stored has to be given `again`."""
    given_again = {change.key for change in again}
    groups = []
    for group in source.changes:
        for key, value in group:
            if key not in given_again:
                require_whole(value, f"the run's --set {key}")
        groups.append([_restore_change(key, value, suite) for key, value in group])
    return [*groups, list(again)]


def _restore_change(key: str, value: Any, suite: Suite) -> Change:
    if not (isinstance(value, dict) and _IN_MATRIX in value):
        return Change(key, value, Origin(f"the run's {key}"))
    axis = matrix_axis(suite, key)
    position: int = value[_IN_MATRIX]
    if position >= len(axis):
        problem = f'the matrix has fewer values of "{key}" than when the run was made.'
        raise suite.origin.error(problem)
    return axis[position]
