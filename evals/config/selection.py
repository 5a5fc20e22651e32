"""The changes to an agent that a command's options ask for."""

import os

from evals.config.agent import with_paths
from evals.config.options import Selection
from evals.config.suite import Suite
from evals.config.variants import Axis, Change, matrix_axes
from evals.util.origin import Origin


def changes_set_by(selection: Selection) -> list[Change]:
    """List the changes of --set, which are made last."""
    changes = []
    for key, value in selection.settings.items():
        changes.append(
            Change(key, with_paths(key, value, selection.folder), Origin(f"--set {key}"))
        )
    return changes


def axes_of(selection: Selection, suite: Suite | None) -> list[Axis]:
    """List what varies. The matrix varies the suite's own agents, unless a flag gives that key."""
    axes = matrix_axes(suite) if suite and not selection.agents else {}
    replaced = set(selection.settings)
    if selection.prompts or replaced & {"prompt", "prompt_file"}:
        replaced |= {"prompt", "prompt_file"}
    axes = {key: axis for key, axis in axes.items() if key not in replaced}
    if selection.models:
        axes["model"] = [Change("model", name, Origin(f"-m {name}")) for name in selection.models]
    if selection.prompts:
        paths = [os.fspath(path) for path in selection.prompts]
        axes["prompt_file"] = [Change("prompt_file", path, Origin("--prompt")) for path in paths]
    return list(axes.values())
