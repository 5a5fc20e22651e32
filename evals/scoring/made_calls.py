"""Pairing the calls that were made with the expected ones, by the schemas that the model saw."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Literal

from evals.core.events import OUTSIDE_PURPOSES, UNCOUNTED_STRIKES, Strike, ToolCall
from evals.core.request import ToolSchema
from evals.core.task import ExpectedCall, Task
from evals.core.trace import StopReason, Trace
from evals.tools.effects import gives_answer
from evals.tools.matching import assign, mismatches
from evals.traces.roles import is_handoff
from evals.util import jsontext
from evals.util.shapes import Shape
from evals.util.text import clip, words_of

Counted = Literal["all", "not crashed", "confirmed"]
"""Which calls of an agent's own tools can stand for an expected one."""

_CLASS_NAME = re.compile(r"^\w+\(")


class MadeCalls:
    """A trial's tool calls. Scorers and findings both match them here, so that they agree."""

    def __init__(self, task: Task, trace: Trace, counted: Counted = "not crashed") -> None:
        self.calls = trace.tool_calls
        self._counted = counted
        self._task, self._trace = task, trace
        self._shapes: dict[tuple[str, int], Shape] = {}
        if trace.our_tools is not None:
            self._leave_out_answers()
            self._leave_out_handoffs()
        if trace.struck_call:
            self._leave_out_reads_of_fault()

    def shape(self, call: ToolCall) -> Shape:
        """Return the tool's schema as last offered by the call's step. An agent may change it."""
        key = (call.name, call.step)
        if key not in self._shapes:
            offers = [tools for step, tools in reversed(self._offers) if step <= call.step]
            tools = chain(*offers, self._task.tool_schemas)
            schema = next((tool.parameters for tool in tools if tool.name == call.name), None)
            self._shapes[key] = Shape.of(schema)
        return self._shapes[key]

    def problems(self, expected: ExpectedCall, call: ToolCall) -> Iterator[str]:
        """Yield what is wrong with the call's arguments."""
        shape = self.shape(call)
        yield from map(str, mismatches(expected.arguments, call.arguments, shape=shape))
        for path in shape.forbidden(call.arguments):
            yield f"{clip(path)} is not allowed by the tool's schema"

    def fits(self, expected: ExpectedCall, call: ToolCall) -> bool:
        if not (expected.name == call.name and self._counts(call)):
            return False
        return not any(self.problems(expected, call))

    def has_crashed(self, call: ToolCall) -> bool:
        return call.ran and call.error is not None and self._is_agents_own(call)

    def is_unconfirmed(self, call: ToolCall) -> bool:
        """Return whether nothing shows that it ran: no result, no span, and no answer in it."""
        has_outcome = call.result is not None or call.error is not None or call.started_at
        return not has_outcome and self._is_agents_own(call) and not _is_answer(call, self._trace)

    def pair_up(self, expected: Sequence[ExpectedCall]) -> dict[int, int]:
        """Pair as many expected calls as possible with made ones, by position, in any order.

        A call that succeeded is preferred.
        """
        order = sorted(range(len(self.calls)), key=lambda i: self.calls[i].error is not None)
        table = []
        for wanted in expected:
            table.append([self.fits(wanted, self.calls[index]) for index in order])
        return {row: order[column] for row, column in assign(table).items()}

    def unpaired(
        self, expected: Sequence[ExpectedCall]
    ) -> tuple[list[ExpectedCall], list[ToolCall]]:
        """Return the expected calls that are missing, and the made ones that are extra."""
        pairs = self.pair_up(expected)
        taken = set(pairs.values())
        missing = [call for index, call in enumerate(expected) if index not in pairs]
        extra = [call for index, call in enumerate(self.calls) if index not in taken]
        return missing, extra

    def describe_missing(self, expected: ExpectedCall) -> str:
        """Say that a call is missing, or that the one in the trace was struck by a fault."""
        struck = self._trace.struck_call
        if struck and struck.strike is Strike.ERROR and self.fits(expected, struck):
            return f"the fault failed {struck.name} at step {struck.step}, and it was not repeated"
        return f"no call of {expected}"

    def out_of_order(
        self, expected: Sequence[ExpectedCall]
    ) -> tuple[ExpectedCall, ExpectedCall] | None:
        """Find the first expected call that came too early, and the one that it should follow."""
        remaining = iter(self.calls)
        for index, wanted in enumerate(expected):
            if not any(self.fits(wanted, call) for call in remaining):
                return wanted, expected[index - 1]
        return None

    def _counts(self, call: ToolCall) -> bool:
        if not call.ran or (self._counted != "all" and self.has_crashed(call)):
            return False
        return not (self._counted == "confirmed" and self.is_unconfirmed(call))

    def _is_agents_own(self, call: ToolCall) -> bool:
        ours = self._trace.our_tools
        return ours is not None and call.name not in ours and self._task.tools is None

    def _leave_out_answers(self) -> None:
        """Drop the calls such as `final_answer`, which are no action, unless they are expected."""
        named = {wanted.name for wanted in self._task.expected_calls or ()}
        own = {call.name for call in self.calls if self._is_agents_own(call)}
        answers = set(filter(gives_answer, own - named))
        self.calls = [call for call in self.calls if call.name not in answers]

    def _leave_out_handoffs(self) -> None:
        """Drop the handoffs between an agent's roles, unless the task lists one."""
        expected = self._task.expected_calls or ()
        if any(is_handoff(wanted.name, wanted.arguments) for wanted in expected):
            return
        self.calls = [call for call in self.calls if not self._is_handoff(call)]

    def _is_handoff(self, call: ToolCall) -> bool:
        return self._is_agents_own(call) and is_handoff(call.name, call.arguments)

    def _leave_out_reads_of_fault(self) -> None:
        """Drop the read that failed, and one that a fault led to unless the task expects it."""
        expected = self._task.expected_calls or ()

        def agreement() -> tuple[int, bool]:
            return len(self.pair_up(expected)), self.out_of_order(expected) is None

        made = self.calls
        self.calls = [call for call in made if call.strike is not Strike.ERROR]
        in_order_made, before = self.calls, agreement()
        self.calls = _with_retry_in_place(made)
        if agreement() <= before:
            self.calls = in_order_made
        for spare in [call for call in self.calls if call.strike in UNCOUNTED_STRIKES]:
            with_it, before = self.calls, agreement()
            self.calls = [call for call in with_it if call is not spare]
            if agreement() < before:
                self.calls = with_it

    @cached_property
    def _offers(self) -> list[tuple[int, Sequence[ToolSchema]]]:
        """The step and the tools, for each time that the offered tools changed."""
        asked = [call for call in self._trace.model_calls if call.purpose not in OUTSIDE_PURPOSES]
        groups = groupby(asked, key=lambda call: call.frame.tools)
        return [(min(call.step for call in calls), tools) for tools, calls in groups]


def _with_retry_in_place(calls: Sequence[ToolCall]) -> list[ToolCall]:
    """Put the retry of the read that failed where that stood, before the others of its reply."""
    placed = list(calls)
    for position, struck in enumerate(calls):
        if struck.strike is not Strike.ERROR:
            continue
        del placed[position]
        for index, call in enumerate(placed[position:], position):
            if (call.name, call.arguments) == (struck.name, struck.arguments):
                placed.insert(position, placed.pop(index))
                break
            if call.step != struck.step:  # it went on without the result
                break
    return placed


def _is_answer(call: ToolCall, trace: Trace) -> bool:
    """Return whether the agent gave its answer by this call, so that no result was due.

    The output is then the call's arguments, or one of them, with no words of its own.
    """
    if trace.stop_reason is not StopReason.ANSWERED:
        return False
    if gives_answer(call.name):
        return True
    if trace.log is not None:
        return False
    if not trace.output:  # imported spans that end with the call
        return call.step == trace.steps
    output = words_of(_CLASS_NAME.sub("", trace.output))
    written = words_of(f"{call.name} {jsontext.show(call.arguments)}")
    values = [words_of(jsontext.show(value)) for value in call.arguments.values()]
    has_value = any(value in output for value in values or [words_of(call.name)])
    return has_value and set(output.split()) <= set(written.split())
