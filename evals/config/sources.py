"""Agents and datasets by where they are: a file, a position in the suite, or Python objects."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evals.config.agent import AgentConfig
from evals.config.datasets import dataset_of, load_dataset
from evals.config.datasets.dataset import Dataset
from evals.config.datasets.layout import Layout
from evals.config.options import Selection
from evals.config.stored import require_whole, storable
from evals.config.suite import Suite, empty_suite, load_suite
from evals.config.variants import Change, matrix_axes
from evals.core.agent import Agent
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
        return [_file_or_position(suite, "agents", i) for i in range(len(suite.settings.agents))]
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
        return [
            _file_or_position(suite, "datasets", i) for i in range(len(suite.settings.datasets))
        ]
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
    """Those that a command names itself, and none of a suite's."""
    places = (os.fspath(d) if isinstance(d, os.PathLike) else d for d in selection.datasets)
    return [dataset_from(place, empty_suite()) for place in places]


def _file_or_position(suite: Suite, key: str, position: int) -> str | int:
    entry, origin = _entry(suite, key, position)
    if not isinstance(entry, str):
        return position
    with origin.blamed():
        return str(require_file(beside(suite.folder, entry)))


def _entry(suite: Suite, key: str, position: int) -> tuple[object, Origin]:
    entries = getattr(suite.settings, key)
    if position >= len(entries):
        raise suite.origin.error(f'"{key}" has fewer entries than when the run was made.')
    return entries[position], suite.origin.at(key, position)


class RunSource(BaseModel, defer_build=True):
    """The files and flags that a run was resolved from, so that they can be read again."""

    suite: str | None
    agent: str | int | None
    """A file, a position among the suite's agents, or None for a bare model."""
    changes: list[list[tuple[str, Any]]]
    """Groups of keys and values, applied one after the other."""
    dataset: str | int
    tasks: list[str]
    tags: list[str]
    limit: int | None

    @property
    def files(self) -> list[str]:
        return [name for name in (self.suite, self.agent, self.dataset) if isinstance(name, str)]

    def load_suite(self) -> Suite:
        """The suite that the run used. One that has appeared since has nothing to do with it."""
        suite = load_suite(Path(self.suite) if self.suite else None)
        return suite if self.suite else empty_suite()

    def groups(self, again: Sequence[Change]) -> list[list[Change]]:
        """What could not be stored has to be given `again`."""
        groups = []
        for group in self.changes:
            for key, value in group:
                if all(change.key != key for change in again):
                    require_whole(value, f"the run's --set {key}")
            groups.append([self._change(key, value) for key, value in group])
        return [*groups, list(again)]

    def _change(self, key: str, value: Any) -> Change:
        if not (isinstance(value, dict) and _IN_MATRIX in value):
            return Change(key, value, Origin(f"the run's {key}"))
        suite = self.load_suite()
        axis = matrix_axes(suite).get(key, ())
        if value[_IN_MATRIX] >= len(axis):
            raise suite.origin.error(
                f'the matrix has fewer values of "{key}" than when the run was made.'
            )
        return axis[int(value[_IN_MATRIX])]


def recorded(group: Sequence[Change]) -> list[tuple[str, Any]]:
    return [(change.key, _recorded_value(change)) for change in group]


def _recorded_value(change: Change) -> Any:
    stored, place = storable(change.value, change.key), change.origin.keys
    if HIDDEN in repr(stored) and place[:1] == ("matrix",):
        return {_IN_MATRIX: place[-1]}
    return stored
