"""What differs between a run or a baseline and what is about to be run."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evals.config.migration import upgrade_agent, upgrade_scorers
from evals.config.spec import Fingerprint
from evals.util import jsontext
from evals.util.jsondiff import ABSENT, edits
from evals.util.jsontext import JsonObject
from evals.util.text import clip


@dataclass(frozen=True, slots=True)
class Differences:
    settings: list[str]
    prompt_diff: list[str]
    code: list[str]
    """The agent's files that are new or edited."""
    scorers: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str]
    has_new_rules: bool = False
    """Whether another release's rules scored the earlier side's `expected`."""


def differences_between(
    before: Fingerprint,
    after: Fingerprint,
    old_tasks: Mapping[str, str] | None = None,
    new_tasks: Mapping[str, str] | None = None,
) -> Differences:
    """Compare two fingerprints, and two sets of tasks that are given as digests by id."""
    old, new = old_tasks or {}, new_tasks or {}
    old_scorers, new_scorers = upgrade_scorers(before.scorers), upgrade_scorers(after.scorers)
    has_new_rules = _answer_rules(old_scorers) != _answer_rules(new_scorers)
    if has_new_rules:
        old_scorers, new_scorers = _without_rules(old_scorers), _without_rules(new_scorers)
    return Differences(
        settings=_changed_settings(upgrade_agent(before.agent, after.agent), after.agent),
        prompt_diff=diff_lines(before.agent.get("prompt", ""), after.agent.get("prompt", "")),
        code=_changed_files(before, after),
        scorers=_changed_scorers(old_scorers, new_scorers),
        added=[id for id in new if id not in old],
        removed=[id for id in old if id not in new],
        edited=[id for id in new if id in old and old[id] != new[id]],
        has_new_rules=has_new_rules,
    )


def diff_lines(before: str, after: str) -> list[str]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm="")
    return list(lines)[2:]  # without the names of the two sides


def _changed_files(before: Fingerprint, after: Fingerprint) -> list[str]:
    # A file has another name if it has moved, or if the command is given in another folder.
    renamed = {digest for name, digest in before.files.items() if name not in after.files}
    changed = []
    for name, digest in sorted(after.files.items()):
        is_edited = before.files.get(name, digest) != digest
        is_new = name not in before.files and before.has_all_files and digest not in renamed
        if is_edited or is_new:
            changed.append(name)
    return changed


def _answer_rules(scorers: Sequence[JsonObject]) -> set[int]:
    return {scorer["expected"].get("rules", 1) for scorer in scorers if "expected" in scorer}


def _without_rules(scorers: Sequence[JsonObject]) -> list[JsonObject]:
    """Leave out what came with new rules for `expected`, which is no change of the user's."""
    plain = []
    for scorer in scorers:
        if "expected" in scorer:
            options = scorer["expected"].items()
            scorer = {"expected": {k: v for k, v in options if k not in ("rules", "judge")}}
        plain.append(scorer)
    return plain


def _changed_scorers(before: Sequence[JsonObject], after: Sequence[JsonObject]) -> list[str]:
    removed = [f"removed {_show(scorer)}" for scorer in before if scorer not in after]
    added = [f"added {_show(scorer)}" for scorer in after if scorer not in before]
    return removed + added


def _changed_settings(before: JsonObject, after: JsonObject) -> list[str]:
    """Return a line for each value that differs, apart from the prompt."""
    lines = []
    for edit in edits(_comparable(before), _comparable(after), by_item=lambda old, new: False):
        old = None if edit.before is ABSENT else edit.before
        new = None if edit.after is ABSENT else edit.after
        if old != new:  # 300 is 300.0
            lines.append(f"{edit.path}: {_show(old)} → {_show(new)}")
    return lines


def _comparable(agent: JsonObject) -> JsonObject:
    tools = {tool["name"]: tool for tool in agent.get("tools", ())}
    return {**agent, "tools": tools, "prompt": None}


def _show(value: Any) -> str:
    return "(none)" if value is None else clip(jsontext.show(value), 120)
