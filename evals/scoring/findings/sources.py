"""Following a wrong value back to where it came from, and to the step that first took it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evals.core.events import ToolCall
from evals.core.task import ExpectedCall
from evals.scoring.findings.claims import is_identifier
from evals.scoring.findings.facts import Facts
from evals.scoring.findings.passages import Passage, folded, leaves, pattern_of
from evals.tools.matching import mismatches
from evals.util.jsontext import preview

# A shorter value turns up by chance, and a longer one is prose.
_LENGTHS = range(3, 101)
_MOST_FOLLOWED = 8


@dataclass(frozen=True, slots=True)
class Source:
    wrong: Any
    right: Any
    step: int
    """The one that first took the wrong value."""
    origin: Passage
    """Where the wrong value first appeared."""
    offer: Passage | None
    """Where the agent was first given the right one."""
    name: str = ""

    def __str__(self) -> str:
        used, right = f"step {self.step} used {preview(self.wrong)}", preview(self.right)
        if self.origin.is_agents:
            used += ", which the model itself brought in"
        elif self.origin.step == self.step:
            used = f"{preview(self.wrong)} is the result of {self.origin.place}"
        else:
            used += f", from {self.origin.place}"
        if self.offer is self.origin:
            return f"{used}, which also listed the expected {right}"
        return f"{used}; {self.offer.place} had the expected {right}" if self.offer else used


def source_of_arguments(expected: ExpectedCall, call: ToolCall, facts: Facts) -> Source | None:
    """Of the call's wrong values, the one that was taken first."""
    end = next(i for i, passage in enumerate(facts.passages) if passage.call is call)
    passages = facts.passages[: end + 1]
    writes = [one for one in facts.task.expected_calls or () if facts.effect(one.name) == "write"]
    # A value that is right elsewhere may have been named for that.
    wanted = {folded(v) for one in (expected, *writes) for _, v in leaves(one.arguments)}
    swaps = [swap for swap in _swaps(expected, call, facts) if folded(swap[1]) not in wanted]
    found = (follow(wrong, right, passages, name) for name, wrong, right in swaps[:_MOST_FOLLOWED])
    return min(filter(None, found), key=lambda source: source.step, default=None)


def follow(wrong: Any, right: Any, passages: Sequence[Passage], name: str = "") -> Source | None:
    """The last passage is the one that shows the mistake.

    The agent took the wrong value when it first named it without the right one, once that was on
    offer. To list both or look both up is not yet to choose, nor is it to read out a result when
    there is nothing else to choose.
    """
    if not _is_telling(wrong, passages):
        return None
    has_wrong = pattern_of(wrong).search
    with_wrong = [i for i, passage in enumerate(passages) if has_wrong(passage.text)]
    if not with_wrong:
        return None
    has_right = pattern_of(right).search if _is_telling(right, passages) else lambda text: None
    with_right = [i for i, passage in enumerate(passages[:-1]) if has_right(passage.text)]
    offered = [i for i in with_right[:1] if not passages[i].is_agents]
    named = [i for i in with_right if passages[i].is_agents]
    tried = {call.name for i in named if (call := passages[i].call)}
    start = max([-1, *offered, *named])
    origin, offer = passages[with_wrong[0]], passages[offered[0]] if offered else None

    def is_choice(use: Passage) -> bool:
        if use.call:
            return use.voice == "call" and use.call.name not in tried
        return use.voice == "reply" and (origin.voice != "result" or bool(with_right))

    taken = next(filter(is_choice, (passages[i] for i in with_wrong if i > start)), passages[-1])
    if origin.is_bare_number and not with_right:
        taken = origin  # the tool only worked out what it was asked
    return Source(wrong, right, taken.step, origin, offer, name)


def other_fault(source: Source, facts: Facts) -> tuple[str, str] | None:
    """The kind and the detail, where the agent only used what the user gave it."""
    if source.origin.voice != "user" or source.offer or source.right is None:
        return None
    wrong, right = preview(source.wrong), preview(source.right)
    has_wrong, has_right = (pattern_of(v).search(facts.brief) for v in (source.wrong, source.right))
    if _form(source.wrong) != _form(source.right) or not re.search(r"\d", wrong):
        return None
    if facts.is_simulated(source.origin) and has_right and not has_wrong:
        return "user_fault", f"the simulated user gave {wrong}, where its instructions say {right}"
    if has_wrong and not has_right and is_identifier(source.name, source.wrong):
        return "task_fault", f"the task gives {wrong}, but expects {right}, which nothing gave"
    return None


def _swaps(expected: ExpectedCall, call: ToolCall, facts: Facts) -> Iterator[tuple[str, Any, Any]]:
    """Each wrong value with its name, and the value that should stand there, if one is known."""
    for found in mismatches(expected.arguments, call.arguments, shape=facts.made.shape(call)):
        if found.is_default or not isinstance(found.actual, str | int | float | list | dict):
            continue
        member = re.sub(r"\[\d+\]", "", found.path).rpartition(".")[2]
        wanted = list(leaves(found.expected, member))
        checked = {member, *(name for name, _ in wanted)}
        given = [(name, value) for name, value in leaves(found.actual, member) if name in checked]
        present = {folded(value) for _, value in given}
        rights = {name: value for name, value in reversed(wanted) if folded(value) not in present}
        yield from ((name, value, rights.get(name)) for name, value in given)


def _is_telling(value: Any, passages: Sequence[Passage]) -> bool:
    """Whether a mention is likely to mean this value. A word of the prompt is everyday speech."""
    if type(value) not in (str, int, float) or len(text := folded(value).strip()) not in _LENGTHS:
        return False
    prompts = (passage.text for passage in passages if passage.voice == "prompt")
    return bool(re.search(r"\d", text)) or not any(map(pattern_of(value).search, prompts))


def _form(value: Any) -> str:
    return re.sub(r"[^\W_]", "x", folded(value))
