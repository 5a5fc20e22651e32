"""Mistakes that show against a task's expected calls.

An extra read is harmless, and a wrong write is a cause. Reads count only where a scorer has
failed the trial for its calls.
"""

import contextlib
from collections.abc import Iterator

from evals.core.events import ToolCall
from evals.core.results import Finding
from evals.core.task import ExpectedCall
from evals.core.trace import StopReason
from evals.scoring.findings.facts import Facts, Suspect, at
from evals.scoring.findings.sources import other_fault, source_of_arguments
from evals.scoring.findings.turning import Turns
from evals.scoring.made_calls import MadeCalls
from evals.util.jsontext import preview

Explained = tuple[ToolCall, list[Suspect]]
"""The call that stands in for an expected one, and what is wrong with it."""


def forbidden_calls(facts: Facts) -> Iterator[Suspect]:
    for call in facts.trace.tool_calls:
        if call.name in facts.forbidden:
            yield at(call, "forbidden_tool", f"{call.name} is forbidden in this task", True)


def unmet_calls(facts: Facts) -> Iterator[Suspect]:
    with contextlib.suppress(TimeoutError):  # of a pattern; the scorer reports it
        yield from _unmet_calls(facts)


def _unmet_calls(facts: Facts) -> Iterator[Suspect]:
    expected, calls = facts.task.expected_calls, facts.trace.tool_calls
    if expected is None:
        return
    pairs = facts.made.pair_up(expected)
    spare = facts.made.spare(pairs)
    missing = [
        one
        for index, one in enumerate(expected)
        if index not in pairs and (facts.failed_mode or facts.effect(one.name) == "write")
    ]
    is_answered = facts.trace.stop_reason is StopReason.ANSWERED
    turns = Turns(facts) if missing and facts.failed and is_answered else None
    if missing and not calls and is_answered:
        name = missing[0].name
        turn = turns and turns.away_from(missing[0])
        detail = f"answered without calling any tool; expected {name}"
        step = turn.step if turn else facts.trace.steps
        finding = Finding("answered_without_looking", step, detail, None, name)
        yield Suspect(finding, not (turns and turns.user_left(missing[0])))
    for explain in (_wrong_argument, _wrong_tool):
        for one in list(missing):
            if found := explain(one, spare, facts):
                call, suspects = found
                missing.remove(one)
                spare.remove(call)
                yield from suspects
    if facts.failed_mode != "subset" and facts.task.calls_mode != "subset":
        if missing and turns and all(map(turns.user_left, missing)):
            detail = "the simulated user agreed, and left before the agent could act"
            yield Suspect(Finding("user_fault", facts.trace.steps, detail), True)
        yield from (_missing_call(one, turns, facts) for one in missing)
    for call in spare:
        if facts.wrote(call) or (call.ran and facts.failed_mode in ("exact", "subset")):
            yield at(
                call,
                "needless_call",
                f"{call.name} {preview(call.arguments)} was not expected",
                True,
            )
    if facts.failed_mode in ("exact", "in_order") and len(pairs) == len(expected):
        yield from _wrong_order(expected, facts.made)


def _wrong_argument(
    expected: ExpectedCall, spare: list[ToolCall], facts: Facts
) -> Explained | None:
    def faults(call: ToolCall) -> list[str]:
        return list(facts.made.faults(expected, call))

    if not (candidates := [call for call in spare if call.ran and call.name == expected.name]):
        return None
    call = min(candidates, key=lambda call: (call.error is not None, len(faults(call))))
    detail = f"{call.name}: {'; '.join(faults(call)[:3])}"
    source = source_of_arguments(expected, call, facts) if facts.failed else None
    step, others = call.step, []
    if source:
        step = source.step
        detail += f". {str(source)[0].upper()}{str(source)[1:]}"
        detail += f". The call is at step {call.step}" if step != call.step else ""
        if fault := other_fault(source, facts):
            others = [Finding(fault[0], step, fault[1], call.name, preview(source.right))]
    finding = Finding("wrong_argument", step, detail, call.name, preview(expected.arguments))
    return call, [Suspect(one, True) for one in (*others, finding)]


def _wrong_tool(expected: ExpectedCall, spare: list[ToolCall], facts: Facts) -> Explained | None:
    def could_stand_in(call: ToolCall) -> bool:
        if not call.name or call.name == expected.name or facts.wrote(call):
            return bool(call.name) and call.name != expected.name
        prepares = facts.effect(expected.name) == "write" and call is not facts.trace.tool_calls[-1]
        return bool(facts.failed_mode) and not prepares

    def likeness(call: ToolCall) -> tuple[bool, int]:
        shared = sum(value in call.arguments.values() for value in expected.arguments.values())
        return facts.wrote(call), shared

    if not (candidates := [call for call in spare if could_stand_in(call)]):
        return None
    call = max(candidates, key=likeness)
    detail = f"called {call.name}, expected {expected.name}"
    return call, [at(call, "wrong_tool", detail, True, expected.name)]


def _missing_call(expected: ExpectedCall, turns: Turns | None, facts: Facts) -> Suspect:
    """If the trial was cut short, that is the cause, and the missing call its effect."""
    step, detail = facts.trace.steps, f"no call of {expected}"
    if turns and (turn := turns.away_from(expected)):
        step, detail = turn.step, f"{detail}; {turn}"
    offered = {tool.name for call in facts.trace.model_calls for tool in call.frame.tools}
    if offered and expected.name not in offered:
        detail += f"; the task expects {expected.name}, but the agent was never offered it"
    finding = Finding("missing_call", step, detail, expected.name, expected.name)
    return Suspect(finding, facts.trace.stop_reason is StopReason.ANSWERED)


def _wrong_order(expected: list[ExpectedCall], made: MadeCalls) -> Iterator[Suspect]:
    if (index := made.first_out_of_order(expected)) is not None:
        early, late = expected[index], expected[index - 1]
        call = next(call for call in made.calls if made.fits(early, call))
        yield at(call, "wrong_order", f"{early.name} came before {late.name}", True, late.name)
