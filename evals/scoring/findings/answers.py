"""Wrong answers: what the agent said in place of the expected value, and where it got that."""

import re
from collections.abc import Iterator
from fractions import Fraction

from evals.core.results import Finding
from evals.core.trace import StopReason
from evals.scoring.findings.facts import Facts, Suspect
from evals.scoring.findings.passages import folded, pattern_of
from evals.scoring.findings.sources import follow
from evals.scoring.findings.turning import Turns
from evals.scoring.numbers import as_number, numbers_in, stated_numbers
from evals.util.jsontext import preview

_LABELS = re.compile(r"^[ #*]{0,9}\d\d?[.)] |(?<!\d)\d++(?:[-:/]\d++)+", re.M)
"""The numbers of a list, dates and times, which are no quantities."""
_FARTHEST = 3
"""A number that is off by a greater factor is taken to be about something else."""


def wrong_answers(facts: Facts) -> Iterator[Suspect]:
    """Only where the trace has more to tell than the score's own reason."""
    if not facts.missed_answers or facts.trace.stop_reason is not StopReason.ANSWERED:
        return
    right, step = facts.missed_answers[0], facts.trace.steps
    stated = stated_numbers(facts.trace.output or "")[0] if as_number(right) else []
    source = follow(stated[-1].written, right, facts.passages) if stated else None
    if source and source.origin.voice == "result":
        yield _suspect(source.step, f"the answer is wrong: {source}", right)
    elif offer := _offer(right, facts):
        yield _suspect(source.step if source else step, f"the answer is wrong; {offer}", right)


def unsaid_outputs(facts: Facts) -> Iterator[Suspect]:
    """The task's `outputs` must each stand in one of the agent's replies."""
    outputs = facts.task.metadata.get("outputs")
    if not (facts.failed and facts.trace.stop_reason is StopReason.ANSWERED):
        return
    for right in outputs if isinstance(outputs, list) else ():
        replies = (passage.text for passage in facts.passages if passage.voice == "reply")
        if isinstance(right, str) and not any(folded(right) in reply for reply in replies):
            yield _unsaid(right, facts)


def _unsaid(right: str, facts: Facts) -> Suspect:
    detail = f"never said {preview(right)}"
    if nearest := _nearest(right, facts):
        position, wrong, is_own = nearest
        reply = facts.passages[position]
        source = follow(wrong, right, facts.passages[: position + 1])
        detail += f"; the nearest is {wrong}, at step {reply.step}"
        if source:
            return _suspect(source.step, f"{detail}: {source}", right, not is_own)
        return _suspect(reply.step, detail, right, not is_own)
    turn = Turns(facts).after_work()
    told = [detail, _offer(right, facts), turn]
    step = turn.step if turn else facts.trace.steps
    return _suspect(step, "; ".join(str(part) for part in told if part), right)


def _nearest(right: str, facts: Facts) -> tuple[int, str, bool] | None:
    """The number that most likely stood for the right one: its passage, and if it was worked out.

    A number that the agent worked out is likelier than one that it copied from a record.
    """
    if not (number := as_number(right)) or not (target := number.value):
        return None
    known: set[Fraction] = set()
    candidates = []
    for position, passage in enumerate(facts.passages):
        if passage.voice == "call" or passage.is_bare_number:
            continue
        for found in numbers_in(_LABELS.sub(" ", passage.text)):
            if not found.value or (ratio := found.value / target) <= 0:
                continue
            if passage.voice != "reply":
                known.add(found.value)
            elif (factor := max(ratio, 1 / ratio)) <= _FARTHEST:
                candidates.append((found.value in known, factor, position, found.written))
    if not candidates:
        return None
    is_copied, _, position, written = min(candidates)
    return position, written, not is_copied


def _offer(right: str, facts: Facts) -> str | None:
    if len(right) < 3:
        return None
    has_right = pattern_of(right).search
    first = next((passage for passage in facts.passages if has_right(passage.text)), None)
    is_given = first and first.voice == "result"
    return f"{first.place} had the expected {preview(right)}" if first and is_given else None


def _suspect(step: int, detail: str, right: str, last_resort: bool = True) -> Suspect:
    return Suspect(Finding("wrong_answer", step, detail, None, right), True, last_resort)
