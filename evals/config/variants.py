"""The variants of an agent that -m, --prompt, --set and a suite's matrix make, and their names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

from evals.config.agent import AgentConfig, split_role, with_paths
from evals.config.options import Selection
from evals.config.stored import holds_credential
from evals.config.suite import Suite
from evals.core.agent_sections import FaultKind
from evals.util import jsontext
from evals.util.errors import InputError, suggest
from evals.util.origin import Origin
from evals.util.text import clip


@dataclass(frozen=True, slots=True)
class Change:
    """A new value for one of an agent's keys."""

    key: str
    value: Any
    origin: Origin


Axis = Sequence[Change]
"""The values that one key takes, a run for each."""


def changes_set_by(selection: Selection) -> list[Change]:
    """List the changes of --set, which are made last."""
    return [
        Change(key, with_paths(key, value, selection.folder), Origin(f"--set {key}"))
        for key, value in selection.settings.items()
    ]


def axes_of(selection: Selection, suite: Suite | None) -> list[Axis]:
    """List what varies. The matrix varies the suite's own agents, unless a flag gives that key."""
    replaced = set(selection.settings)
    if selection.prompts or replaced & {"prompt", "prompt_file"}:
        replaced |= {"prompt", "prompt_file"}
    axes = {}
    if suite and not selection.agents:
        axes = {
            key: matrix_axis(suite, key) for key in suite.settings.matrix if key not in replaced
        }
    if selection.models:
        axes["model"] = [Change("model", name, Origin(f"-m {name}")) for name in selection.models]
    if selection.prompts:
        paths = map(os.fspath, selection.prompts)
        axes["prompt_file"] = [Change("prompt_file", path, Origin("--prompt")) for path in paths]
    if selection.faults:
        if any(key.partition(".")[0] == "fault" for key in selection.settings):
            raise InputError(
                "--faults and --set both choose the fault. Give one of them, or put the fault's "
                '"tools" and "text" in the agent file.'
            )
        axes["fault"] = _fault_axis(selection.faults)
    return list(axes.values())


def _fault_axis(given: Sequence[str]) -> Axis:
    """List the clean run, and a run for each fault."""
    known = get_args(FaultKind)
    kinds = [kind.strip().lower() for names in given for kind in names.split(",")]
    for kind in kinds:
        if kind not in (*known, "all"):
            raise InputError(f'there is no fault "{kind}". {suggest(kind, [*known, "all"])}')
    chosen = [kind for kind in known if kind in kinds or "all" in kinds]
    return [Change("fault", kind, Origin("--faults")) for kind in [None, *chosen]]


def matrix_axis(suite: Suite, key: str) -> Axis:
    return [
        Change(key, with_paths(key, value, suite.folder), suite.origin.at("matrix", key, index))
        for index, value in enumerate(suite.settings.matrix.get(key, ()))
    ]


def combinations(axes: Sequence[Axis]) -> Iterator[tuple[list[Change], dict[str, str]]]:
    """Yield each combination of changes, with a label for every key that varies."""
    labelled = [zip(axis, _labels(axis), strict=True) for axis in axes]
    for combination in product(*labelled):
        changes = [change for change, _ in combination]
        labels = {change.key: label for change, label in combination if label}
        yield changes, labels


def resolved(config: AgentConfig, groups: Sequence[Sequence[Change]], suite: Suite) -> AgentConfig:
    """Make the changes group by group, then look up the user's model and read the prompts."""
    for changes in [_models_named_by_roles(config, suite), *groups]:
        for change in sorted(changes, key=_order_of):
            config = _apply(config, change, suite)
    name = config.data.get("user_model")
    if isinstance(name, str) and name in suite.models:
        entry = suite.models[name].model_dump(exclude_unset=True)
        config = config.with_value("user_model", entry, suite.origin.at("models", name))
    return config.with_prompts_read()


def _order_of(change: Change) -> tuple[bool, bool]:
    """Put models first, as changing one drops settings that the other changes may set.

    Those of roles go before the agent's, so that they keep the endpoint which it then drops.
    """
    role, key = split_role(change.key)
    return key != "model", role is None


def _models_named_by_roles(config: AgentConfig, suite: Suite) -> list[Change]:
    """List a change for each role whose `model` is the name of one of the suite's."""
    roles = config.data.get("roles")
    if not isinstance(roles, dict):
        return []
    changes = []
    for name, role in roles.items():
        match role:
            case {"model": str(model)} if model in suite.models:
                origin = config.origin.at("roles", name)
                changes.append(Change(f"roles.{name}.model", model, origin))
    return changes


def _apply(config: AgentConfig, change: Change, suite: Suite) -> AgentConfig:
    name, key = split_role(change.key)
    if name is not None:
        role = _apply(config.role(name, change.origin), replace(change, key=key), suite)
        return config.with_value(f"roles.{name}", role.data, change.origin)
    match change.key, config.data.get("fault"):
        case "fault", {"kind": str(kind)} if kind == change.value:
            return config  # with its own `tools` and `text`
    if change.key != "model" or not isinstance(change.value, str):
        return config.with_value(change.key, change.value, change.origin)
    entry = suite.models.get(change.value)
    if entry:
        return config.with_model(entry.model, entry, suite.origin.at("models", change.value))
    return config.with_model(change.value, None, change.origin)


def _labels(axis: Axis) -> list[str]:
    """Return a label for each value: a short one, if those tell the values apart."""
    if len(axis) == 1:
        return [""]
    if axis[0].key == "fault":
        return _fault_labels(axis)
    short = [_short_label(change) for change in axis]
    if all(short) and len(set(short)) == len(short):
        return short
    if axis[0].key in ("model", "prompt_file"):
        return [str(change.value).replace(os.sep, "/") for change in axis]
    return [f"{change.key}-{number}" for number, change in enumerate(axis, 1)]


def _fault_labels(axis: Axis) -> list[str]:
    """Label each fault by its kind. The clean run keeps the name that it has without faults."""
    labels = []
    for number, change in enumerate(axis, 1):
        kind = change.value.get("kind") if isinstance(change.value, dict) else change.value
        label = f"fault={kind}" if kind else ""
        labels.append(f"{label}-{number}" if label in labels else label)
    return labels


def _short_label(change: Change) -> str:
    role, key = split_role(change.key)
    if role is not None:
        label = _short_label(replace(change, key=key))
        return label and f"{role}={label}"
    if change.value is None and key in ("model", "prompt_file"):
        return "default"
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
