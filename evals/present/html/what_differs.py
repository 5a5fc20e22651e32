"""The settings and prompts in which the runs of a comparison differ."""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from evals.core.results import Run
from evals.secrets import without_secrets
from evals.util import jsontext

_SHOWN_ELSEWHERE = ("name", "price", "prompt", "tools")


@dataclass(frozen=True, slots=True)
class PromptVersion:
    run_ids: list[str]
    text: str
    diff: list[str]
    """Against the first run's prompt."""


def differing_settings(runs: Sequence[Run]) -> dict[str, dict[str, list[str]]]:
    """Find the settings that differ, and for each of their values the runs that have it."""
    settings = {run.id: dict(_settings(run)) for run in runs}
    found = {}
    for key in dict.fromkeys(chain.from_iterable(settings.values())):
        values = defaultdict(list)
        for id, one in settings.items():
            values[one.get(key, "(none)")].append(id)
        if len(values) > 1:
            found[key] = dict(values)
    return found


def differing_prompts(runs: Sequence[Run]) -> list[PromptVersion]:
    runs_by_prompt = defaultdict(list)
    for run in runs:
        runs_by_prompt[without_secrets(run.agent).get("prompt") or ""].append(run.id)
    if len(runs_by_prompt) < 2:
        return []
    first = next(iter(runs_by_prompt)).splitlines()
    versions = []
    for text, ids in runs_by_prompt.items():
        diff = list(difflib.unified_diff(first, text.splitlines(), n=1))
        versions.append(PromptVersion(ids, text, diff[3:]))  # without the diff's header
    return versions


def _settings(run: Run) -> Iterator[tuple[str, str]]:
    agent = {key: value for key, value in run.agent.items() if key not in _SHOWN_ELSEWHERE}
    tools = {tool["name"]: {**tool, "name": None} for tool in run.agent.get("tools", ())}
    rest = {"tools": tools, "scorers": run.scorers or None, "commit": run.git_commit}
    for key, value in without_secrets({"model": run.model} | agent | rest).items():
        yield from _flat(key, value, depth=2)


def _flat(key: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and depth:
        for name, inner in value.items():
            yield from _flat(f"{key}.{name}", inner, depth - 1)
    elif isinstance(value, float) and value.is_integer():  # 300.0 is 300
        yield key, str(int(value))
    elif value is not None:
        yield key, value if isinstance(value, str) else jsontext.show(value)
