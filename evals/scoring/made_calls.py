"""Pairing the calls that were made with the expected ones, by the schemas that the model saw."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby

from evals.core.events import OUTSIDE_PURPOSES, ToolCall
from evals.core.request import ToolSchema
from evals.core.task import ExpectedCall, Task
from evals.core.trace import Trace
from evals.tools.matching import assign, mismatches
from evals.util.shapes import Shape
from evals.util.text import clip


class MadeCalls:
    """A trial's tool calls. Scorers and findings both match them here, so that they agree."""

    def __init__(self, task: Task, trace: Trace) -> None:
        self.calls = trace.tool_calls
        self._task, self._trace = task, trace
        self._shapes: dict[tuple[str, int], Shape] = {}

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
        return call.ran and expected.name == call.name and not any(self.problems(expected, call))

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

    def out_of_order(
        self, expected: Sequence[ExpectedCall]
    ) -> tuple[ExpectedCall, ExpectedCall] | None:
        """Find the first expected call that came too early, and the one that it should follow."""
        remaining = iter(self.calls)
        for index, wanted in enumerate(expected):
            if not any(self.fits(wanted, call) for call in remaining):
                return wanted, expected[index - 1]
        return None

    @cached_property
    def _offers(self) -> list[tuple[int, Sequence[ToolSchema]]]:
        """The step and the tools, for each time that the offered tools changed."""
        asked = [call for call in self._trace.model_calls if call.purpose not in OUTSIDE_PURPOSES]
        groups = groupby(asked, key=lambda call: call.frame.tools)
        return [(min(call.step for call in calls), tools) for tools, calls in groups]
