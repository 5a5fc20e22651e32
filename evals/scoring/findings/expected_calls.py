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
from evals.scoring.findings.facts import Candidate, Facts, at_call
from evals.scoring.findings.giving_up import Stops
from evals.scoring.findings.sources import blame_user_or_task, source_of_arguments
from evals.scoring.made_calls import MadeCalls
from evals.traces.roles import is_handoff
from evals.util.jsontext import preview


def forbidden_calls(facts: Facts) -> Iterator[Candidate]:
    for call in facts.trace.tool_calls:
        if call.name in facts.forbidden:
            detail = f"{call.name} is forbidden in this task"
            yield at_call(call, "forbidden_tool", detail, decisive=True)


def unmet_calls(facts: Facts) -> Iterator[Candidate]:
    with contextlib.suppress(TimeoutError):  # of a pattern; the scorer reports it
        if facts.task.expected_calls is not None:
            yield from _unmet_calls(facts.task.expected_calls, facts)


def _unmet_calls(expected: list[ExpectedCall], facts: Facts) -> Iterator[Candidate]:
    all_missing, extra = facts.made.unpaired(expected)
    missing = [one for one in all_missing if facts.failed_mode or facts.effect(one.name) == "write"]
    is_answered = facts.trace.stop_reason is StopReason.ANSWERED
    stops = Stops(facts) if missing and facts.failed and is_answered else None
    if missing and is_answered and not facts.trace.tool_calls:
        yield _no_call_at_all(missing[0], stops, facts)
    # An extra call may have been meant as a missing one. Each such pair is one mistake.
    pairings = (_crashed, _failed_call), (_same_tool, _wrong_argument), (_other_tool, _wrong_tool)
    for find, explain in pairings:
        for wanted in list(missing):
            call = find(wanted, extra, facts)
            if call:
                missing.remove(wanted)
                extra.remove(call)
                yield from explain(wanted, call, facts)
    if "subset" not in (facts.failed_mode, facts.task.calls_mode):
        if missing and stops and all(map(stops.user_left, missing)):
            detail = "the simulated user agreed, and left before the agent could act"
            yield Candidate(Finding("user_fault", facts.trace.steps, detail), decisive=True)
        for wanted in missing:
            yield _missing_call(wanted, stops, facts)
    for call in extra:
        if facts.hands_off(call):
            continue
        if facts.wrote(call) or (call.ran and facts.failed_mode in ("exact", "subset")):
            detail = f"{call.name} {preview(call.arguments)} was not expected"
            yield at_call(call, "needless_call", detail, decisive=True)
    if facts.failed_mode in ("exact", "in_order") and not all_missing:
        yield from _wrong_order(expected, facts.made)


def _no_call_at_all(expected: ExpectedCall, stops: Stops | None, facts: Facts) -> Candidate:
    stop = stops and stops.before_call(expected)
    step = stop.step if stop else facts.trace.steps
    detail = f"answered without calling any tool; expected {expected.name}"
    finding = Finding("answered_without_looking", step, detail, None, expected.name)
    return Candidate(finding, decisive=not (stops and stops.user_left(expected)))


def _crashed(expected: ExpectedCall, extra: list[ToolCall], facts: Facts) -> ToolCall | None:
    """Find the extra call that would be the expected one, had it not crashed."""
    calls = [call for call in extra if call.name == expected.name and facts.made.has_crashed(call)]
    return next((call for call in calls if not any(facts.made.problems(expected, call))), None)


def _failed_call(expected: ExpectedCall, call: ToolCall, facts: Facts) -> Iterator[Candidate]:
    detail = f"{call.name} was called as expected, and failed: {preview(call.error)}"
    yield at_call(call, "missing_call", detail, decisive=True, expected=expected.name)


def _same_tool(expected: ExpectedCall, extra: list[ToolCall], facts: Facts) -> ToolCall | None:
    """Find the extra call of the expected tool that comes closest."""

    def distance(call: ToolCall) -> tuple[bool, int]:
        return call.error is not None, len(list(facts.made.problems(expected, call)))

    calls = [call for call in extra if call.ran and call.name == expected.name]
    return min(calls, key=distance, default=None)


def _wrong_argument(expected: ExpectedCall, call: ToolCall, facts: Facts) -> Iterator[Candidate]:
    problems = list(facts.made.problems(expected, call))
    step, detail = call.step, f"{call.name}: {'; '.join(problems[:3])}"
    source = source_of_arguments(expected, call, facts) if facts.failed else None
    if source:
        step, sentence = source.step, str(source)
        detail += f". {sentence[0].upper()}{sentence[1:]}"
        if step != call.step:
            detail += f". The call is at step {call.step}"
        blame = blame_user_or_task(source, facts)
        if blame:
            kind, why = blame
            finding = Finding(kind, step, why, call.name, preview(source.right))
            yield Candidate(finding, decisive=True)
    finding = Finding("wrong_argument", step, detail, call.name, preview(expected.arguments))
    yield Candidate(finding, decisive=True)


def _other_tool(expected: ExpectedCall, extra: list[ToolCall], facts: Facts) -> ToolCall | None:
    """Find the extra call of another tool that most likely took the expected one's place."""

    def could_replace(call: ToolCall) -> bool:
        if not call.name or call.name == expected.name:
            return False
        if facts.hands_off(call):  # it can only be to the wrong role
            return bool(facts.failed_mode) and is_handoff(expected.name, expected.arguments)
        if facts.wrote(call):
            return True
        is_last = call is facts.trace.tool_calls[-1]
        may_prepare_write = facts.effect(expected.name) == "write" and not is_last
        return bool(facts.failed_mode) and not may_prepare_write

    def likeness(call: ToolCall) -> tuple[bool, int]:
        shared = sum(value in call.arguments.values() for value in expected.arguments.values())
        return facts.wrote(call), shared

    return max(filter(could_replace, extra), key=likeness, default=None)


def _wrong_tool(expected: ExpectedCall, call: ToolCall, facts: Facts) -> Iterator[Candidate]:
    detail = f"called {call.name}, expected {expected.name}"
    yield at_call(call, "wrong_tool", detail, decisive=True, expected=expected.name)


def _missing_call(expected: ExpectedCall, stops: Stops | None, facts: Facts) -> Candidate:
    step, detail = facts.trace.steps, facts.made.describe_missing(expected)
    stop = stops and stops.before_call(expected)
    if stop:
        step, detail = stop.step, f"{detail}; {stop}"
    offered = {tool.name for call in facts.trace.model_calls for tool in call.frame.tools}
    if offered and expected.name not in offered:
        detail += f"; the task expects {expected.name}, but the agent was never offered it"
    finding = Finding("missing_call", step, detail, expected.name, expected.name)
    # If the trial was cut short, that is the cause, and the missing call its effect.
    return Candidate(finding, decisive=facts.trace.stop_reason is StopReason.ANSWERED)


def _wrong_order(expected: list[ExpectedCall], made: MadeCalls) -> Iterator[Candidate]:
    swapped = made.out_of_order(expected)
    if swapped:
        early, late = swapped
        call = next(call for call in made.calls if made.fits(early, call))
        detail = f"{early.name} came before {late.name}"
        yield at_call(call, "wrong_order", detail, decisive=True, expected=late.name)
