"""Multiplying agents by models, prompts and a suite's matrix, and naming the results."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from evals.config.agent import AgentConfig, with_paths
from evals.config.stored import holds_credential
from evals.config.suite import Suite
from evals.util import jsontext
from evals.util.origin import Origin
from evals.util.text import clip


@dataclass(frozen=True, slots=True)
class Change:
    key: str
    value: Any
    origin: Origin


Axis = Sequence[Change]
"""The values that one key takes, a run for each."""


def matrix_axes(suite: Suite) -> dict[str, Axis]:
    return {
        key: [
            Change(key, with_paths(key, value, suite.folder), suite.origin.at("matrix", key, index))
            for index, value in enumerate(values)
        ]
        for key, values in suite.settings.matrix.items()
    }


def combinations(axes: Sequence[Axis]) -> Iterator[tuple[list[Change], dict[str, str]]]:
    """Each with a label for every key that varies."""
    labelled = [list(zip(axis, _labels(axis), strict=True)) for axis in axes]
    for combination in product(*labelled):
        yield (
            [change for change, _ in combination],
            {c.key: label for c, label in combination if label},
        )


def resolved(config: AgentConfig, groups: Sequence[Sequence[Change]], suite: Suite) -> AgentConfig:
    """With the changes made, group by group, and nothing left to look up."""
    for changes in groups:
        config = _apply(config, changes, suite)
    if isinstance(name := config.data.get("user_model"), str) and name in suite.models:
        entry = suite.models[name].model_dump(exclude_unset=True)
        config = config.with_value("user_model", entry, suite.origin.at("models", name))
    return config.with_prompt_read()


def _apply(config: AgentConfig, changes: Sequence[Change], suite: Suite) -> AgentConfig:
    # The model goes first, as changing it drops settings that the other changes may set.
    for change in sorted(changes, key=lambda change: change.key != "model"):
        if change.key != "model" or not isinstance(change.value, str):
            config = config.with_value(change.key, change.value, change.origin)
        elif entry := suite.models.get(change.value):
            config = config.with_model(entry.model, entry, suite.origin.at("models", change.value))
        else:
            config = config.with_model(change.value, None, change.origin)
    return config


def _labels(axis: Axis) -> list[str]:
    """Short labels where they tell the values apart."""
    if len(axis) == 1:
        return [""]
    short = [_label(change) for change in axis]
    if all(short) and len(set(short)) == len(short):
        return short
    if axis[0].key in ("model", "prompt_file"):
        return [str(change.value).replace(os.sep, "/") for change in axis]
    return [f"{change.key}-{number}" for number, change in enumerate(axis, 1)]


def _label(change: Change) -> str:
    if change.key == "model":
        return str(change.value).rpartition("/")[2]
    if change.key == "prompt_file":
        return Path(str(change.value)).stem
    if isinstance(change.value, dict | list) or " " in str(change.value):
        return ""
    if holds_credential(change.value, change.key):
        return ""
    text = change.value if isinstance(change.value, str) else jsontext.show(change.value)
    return f"{change.key.rpartition('.')[2]}={clip(text, 24)}"
