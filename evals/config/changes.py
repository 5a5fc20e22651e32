"""What differs between a run or a baseline and what is about to be run."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evals.config.spec import Fingerprint
from evals.util import jsontext
from evals.util.jsondiff import ABSENT, edits
from evals.util.jsontext import JsonObject
from evals.util.old_marks import without_old_marks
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


def differences_between(
    before: Fingerprint,
    after: Fingerprint,
    old_tasks: Mapping[str, str] | None = None,
    new_tasks: Mapping[str, str] | None = None,
) -> Differences:
    """Tasks are given as digests by id."""
    old, new = old_tasks or {}, new_tasks or {}
    return Differences(
        settings=list(_settings(without_old_marks(before.agent, after.agent), after.agent)),
        prompt_diff=diff_lines(before.agent.get("prompt", ""), after.agent.get("prompt", "")),
        code=[] if before.files is None else _changed_files(before.files, after.files or {}),
        scorers=_scorers(before.scorers, after.scorers),
        added=[id for id in new if id not in old],
        removed=[id for id in old if id not in new],
        edited=[id for id in new if old.get(id, new[id]) != new[id]],
    )


def diff_lines(before: str, after: str) -> list[str]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm="")
    return list(lines)[2:]  # without the names of the two sides


def _changed_files(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A file has another name when the command is given in another folder, or if it has moved."""
    moved = {digest for name, digest in before.items() if name not in after}
    edited = [name for name in after if name in before and before[name] != after[name]]
    added = [name for name in after if name not in before and after[name] not in moved]
    return sorted(edited + added)


def _scorers(before: Sequence[JsonObject], after: Sequence[JsonObject]) -> list[str]:
    return [
        f"{verb} {clip(jsontext.show(scorer), 120)}"
        for verb, these, those in (("removed", before, after), ("added", after, before))
        for scorer in these
        if scorer not in those
    ]


def _settings(before: JsonObject, after: JsonObject) -> Iterator[str]:
    """All but the prompt, a line for each value that differs."""

    def comparable(agent: JsonObject) -> JsonObject:
        tools = {tool["name"]: tool for tool in agent.get("tools", ())}
        return {**agent, "tools": tools, "prompt": None}

    for edit in edits(comparable(before), comparable(after), by_item=lambda old, new: False):
        old, new = (None if value is ABSENT else value for value in (edit.before, edit.after))
        if old != new:  # 300 is 300.0
            shown = ("(none)" if v is None else clip(jsontext.show(v), 120) for v in (old, new))
            yield f"{edit.path}: {' → '.join(shown)}"
