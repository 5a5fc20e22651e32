"""Wrong answers: what the agent said in place of the expected value, and where it got that."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from evals.core.results import Finding
from evals.core.trace import StopReason
from evals.scoring.findings.facts import Candidate, Facts
from evals.scoring.findings.giving_up import Stops
from evals.scoring.findings.passages import finder_of, normalized
from evals.scoring.findings.sources import follow
from evals.scoring.numbers import as_number, numbers_in, stated_numbers
from evals.util.jsontext import preview

_NOT_QUANTITIES = re.compile(r"^[ #*]{0,9}\d\d?[.)] |(?<!\d)\d++(?:[-:/]\d++)+", re.M)
"""The numbers of a list, dates and times."""
_MAX_FACTOR = 3
"""A number that is off by a greater factor is taken to be about something else."""


class _SaidNumber(NamedTuple):
    """Sorts likeliest first: a number that the agent worked out, before one that it copied."""

    is_copied: bool
    factor: Fraction
    position: int
    written: str


def wrong_answers(facts: Facts) -> Iterator[Candidate]:
    """Explain a wrong answer, where the trace has more to tell than the score's own reason."""
    if not facts.missed_answers or facts.trace.stop_reason is not StopReason.ANSWERED:
        return
    right, step = facts.missed_answers[0], facts.trace.steps
    stated = stated_numbers(facts.trace.output or "")[0] if as_number(right) else []
    source = follow(stated[-1].written, right, facts.passages) if stated else None
    if source:
        step = source.step
    if source and source.origin.kind == "result":
        yield _wrong_answer(step, f"the answer is wrong: {source}", right)
    elif given := _where_given(right, facts):
        yield _wrong_answer(step, f"the answer is wrong; {given}", right)


def unsaid_outputs(facts: Facts) -> Iterator[Candidate]:
    """Find each of the task's `outputs` that stands in none of the agent's replies."""
    outputs = facts.task.metadata.get("outputs")
    is_answered = facts.trace.stop_reason is StopReason.ANSWERED
    if not (facts.failed and is_answered and isinstance(outputs, list)):
        return
    replies = [passage.text for passage in facts.passages if passage.kind == "reply"]
    for right in outputs:
        if isinstance(right, str) and not any(normalized(right) in reply for reply in replies):
            yield _unsaid(right, facts)


def _unsaid(right: str, facts: Facts) -> Candidate:
    detail = f"the agent never said {preview(right)}"
    nearest = _nearest(right, facts)
    if nearest:
        step = facts.passages[nearest.position].step
        detail += f"; its nearest number is {nearest.written}, at step {step}"
        source = follow(nearest.written, right, facts.passages[: nearest.position + 1])
        if source:
            step, detail = source.step, f"{detail}: {source}"
        return _wrong_answer(step, detail, right, last_resort=nearest.is_copied)
    stop = Stops(facts).after_work()
    parts = filter(None, [detail, _where_given(right, facts), stop])
    step = stop.step if stop else facts.trace.steps
    return _wrong_answer(step, "; ".join(map(str, parts)), right)


def _nearest(right: str, facts: Facts) -> _SaidNumber | None:
    """Find the number in the agent's replies that most likely stood for the right one."""
    target = as_number(right)
    if not target or not target.value:
        return None
    given: set[Fraction] = set()
    said = []
    for position, passage in enumerate(facts.passages):
        if passage.kind == "call" or passage.is_bare_number:
            continue
        for number in numbers_in(_NOT_QUANTITIES.sub(" ", passage.text)):
            if not number.value or number.value / target.value < 0:
                continue
            factor = max(number.value / target.value, target.value / number.value)
            if passage.kind != "reply":
                given.add(number.value)
            elif factor <= _MAX_FACTOR:
                said.append(_SaidNumber(number.value in given, factor, position, number.written))
    return min(said, default=None)


def _where_given(right: str, facts: Facts) -> str | None:
    """Say which tool gave the right value, if it first appears in a tool's result."""
    if len(right) < 3:
        return None
    has_right = finder_of(right)
    first = next((passage for passage in facts.passages if has_right(passage.text)), None)
    if first and first.kind == "result":
        return f"{first.place} had the expected {preview(right)}"
    return None


def _wrong_answer(step: int, detail: str, right: str, last_resort: bool = True) -> Candidate:
    finding = Finding("wrong_answer", step, detail, None, right)
    return Candidate(finding, decisive=True, last_resort=last_resort)
