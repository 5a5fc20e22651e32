"""Following a wrong value back to where it came from, and to the step that first took it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evals.core.events import ToolCall
from evals.core.task import ExpectedCall
from evals.scoring.findings.claims import is_identifier
from evals.scoring.findings.facts import Facts
from evals.scoring.findings.passages import Passage, finder_of, leaves, normalized
from evals.tools.matching import mismatches
from evals.util.jsontext import preview

# A shorter value turns up by chance, and a longer one is prose.
_LENGTHS = range(3, 101)
_MAX_FOLLOWED = 8


@dataclass(frozen=True, slots=True)
class ValueSource:
    wrong: Any
    right: Any
    step: int
    """The step that first took the wrong value."""
    origin: Passage
    """Where the wrong value first appeared."""
    right_origin: Passage | None
    """Where the agent was first given the right one."""
    name: str = ""

    def __str__(self) -> str:
        used, right = f"step {self.step} used {preview(self.wrong)}", preview(self.right)
        if self.origin.is_from_agent:
            used += ", which came from the model itself"
        elif self.origin.step == self.step:
            used = f"{preview(self.wrong)} is the result of {self.origin.place}"
        else:
            used += f", from {self.origin.place}"
        if self.right_origin is self.origin:
            return f"{used}, which also listed the expected {right}"
        if self.right_origin:
            return f"{used}; {self.right_origin.place} had the expected {right}"
        return used


def source_of_arguments(expected: ExpectedCall, call: ToolCall, facts: Facts) -> ValueSource | None:
    """Follow the call's wrong values, and return the source of the one that was taken first."""
    end = next(i for i, passage in enumerate(facts.passages) if passage.call is call)
    passages = facts.passages[: end + 1]
    # A value that is right elsewhere may have been named for that.
    right_values: set[str] = set()
    for wanted in facts.task.expected_calls or ():
        if wanted is expected or facts.effect(wanted.name) == "write":
            right_values.update(normalized(value) for _, value in leaves(wanted.arguments))
    sources: list[ValueSource | None] = []
    for name, wrong, right in _wrong_values(expected, call, facts):
        if normalized(wrong) not in right_values and len(sources) < _MAX_FOLLOWED:
            sources.append(follow(wrong, right, passages, name))
    return min(filter(None, sources), key=lambda source: source.step, default=None)


def follow(
    wrong: Any, right: Any, passages: Sequence[Passage], name: str = ""
) -> ValueSource | None:
    """Find where a wrong value came from. The last passage is the one that shows the mistake.

    The agent took the wrong value when it first named it without the right one, once that was
    available. To list both or look both up is not yet to choose, nor is it to read out a result
    when there is nothing else to choose.
    """
    with_wrong = _mentions(wrong, passages)
    if not with_wrong:
        return None
    with_right = [i for i in _mentions(right, passages) if i < len(passages) - 1]
    origin, right_origin = passages[with_wrong[0]], None
    last_right = -1
    if with_right and not passages[with_right[0]].is_from_agent:
        last_right = with_right[0]
        right_origin = passages[last_right]
    tools_given_right = set()
    for index in with_right:
        passage = passages[index]
        if passage.is_from_agent:
            last_right = index
            if passage.call:
                tools_given_right.add(passage.call.name)

    def is_choice(use: Passage) -> bool:
        if use.call:
            return use.kind == "call" and use.call.name not in tools_given_right
        return use.kind == "reply" and (origin.kind != "result" or bool(with_right))

    later_uses = [passages[i] for i in with_wrong if i > last_right]
    taken = next(filter(is_choice, later_uses), passages[-1])
    if origin.is_bare_number and not with_right:
        taken = origin  # the tool only worked out what it was asked
    return ValueSource(wrong, right, taken.step, origin, right_origin, name)


def blame_user_or_task(source: ValueSource, facts: Facts) -> tuple[str, str] | None:
    """Return a finding's kind and detail, if the agent only used what the user gave it."""
    if source.origin.kind != "user" or source.right_origin or source.right is None:
        return None
    wrong, right = preview(source.wrong), preview(source.right)
    has_wrong = finder_of(source.wrong)(facts.user_text)
    has_right = finder_of(source.right)(facts.user_text)
    if _form(source.wrong) != _form(source.right) or not re.search(r"\d", wrong):
        return None
    if facts.is_simulated(source.origin) and has_right and not has_wrong:
        return "user_fault", f"the simulated user gave {wrong}, where its instructions say {right}"
    if has_wrong and not has_right and is_identifier(source.name, source.wrong):
        return "task_fault", f"the task gives {wrong}, but expects {right}, which appears nowhere"
    return None


def _wrong_values(
    expected: ExpectedCall, call: ToolCall, facts: Facts
) -> Iterator[tuple[str, Any, Any]]:
    """Yield the name of each wrong value, the value, and the right one if that is known."""
    for found in mismatches(expected.arguments, call.arguments, shape=facts.made.shape(call)):
        if found.is_default or not isinstance(found.actual, str | int | float | list | dict):
            continue
        member = re.sub(r"\[\d+\]", "", found.path).rpartition(".")[2]
        wanted = list(leaves(found.expected, member))
        checked = {member, *(name for name, _ in wanted)}
        given = [(name, value) for name, value in leaves(found.actual, member) if name in checked]
        present = {normalized(value) for _, value in given}
        rights = {
            name: value for name, value in reversed(wanted) if normalized(value) not in present
        }
        for name, value in given:
            yield name, value, rights.get(name)


def _mentions(value: Any, passages: Sequence[Passage]) -> list[int]:
    """Find the passages that mention a value, unless it is one that would turn up by chance."""
    if type(value) not in (str, int, float):
        return []
    text = normalized(value).strip()
    if len(text) not in _LENGTHS:
        return []
    is_in = finder_of(value)
    found = [index for index, passage in enumerate(passages) if is_in(passage.text)]
    if not re.search(r"\d", text) and any(passages[index].kind == "prompt" for index in found):
        return []  # a word of the prompt is everyday speech
    return found


def _form(value: Any) -> str:
    return re.sub(r"[^\W_]", "x", normalized(value))
