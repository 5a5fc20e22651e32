"""Pairing the calls that were made with the expected ones, by the schemas that the model saw."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from evals.core.events import OUTSIDE_PURPOSES, ToolCall
from evals.core.task import ExpectedCall, Task
from evals.core.trace import Trace
from evals.tools.matching import assign, mismatches
from evals.util.shapes import Shape
from evals.util.text import clip


class MadeCalls:
    """Scorers and findings both ask this, so that they agree."""

    def __init__(self, task: Task, trace: Trace) -> None:
        self.calls = trace.tool_calls
        self._task = task
        asked = (call for call in trace.model_calls if call.purpose not in OUTSIDE_PURPOSES)
        runs = groupby(asked, key=lambda call: call.frame.tools)
        self._offers = [(min(call.step for call in calls), tools) for tools, calls in runs]
        """The tools that were offered, each time they changed, with the step."""
        self._shapes: dict[tuple[str, int], Shape] = {}

    def shape(self, call: ToolCall) -> Shape:
        """By the tool's last offer up to the call's step: an agent may change its tools."""
        if (key := (call.name, call.step)) not in self._shapes:
            offers = (tools for step, tools in reversed(self._offers) if step <= call.step)
            tools = (tool for offer in (*offers, self._task.tool_schemas) for tool in offer)
            schema = next((tool.parameters for tool in tools if tool.name == call.name), None)
            self._shapes[key] = Shape.of(schema)
        return self._shapes[key]

    def faults(self, expected: ExpectedCall, call: ToolCall) -> Iterator[str]:
        """What is wrong with the call's arguments."""
        shape = self.shape(call)
        yield from map(str, mismatches(expected.arguments, call.arguments, shape=shape))
        for path in shape.forbidden(call.arguments):
            yield f"{clip(path)} is not allowed by the tool's schema"

    def fits(self, expected: ExpectedCall, call: ToolCall) -> bool:
        return call.ran and expected.name == call.name and not any(self.faults(expected, call))

    def pair_up(self, expected: Sequence[ExpectedCall]) -> dict[int, int]:
        """As many pairs of positions as possible, whatever the order. Successes are preferred."""
        order = sorted(range(len(self.calls)), key=lambda i: self.calls[i].error is not None)
        table = [[self.fits(one, self.calls[index]) for index in order] for one in expected]
        return {row: order[column] for row, column in assign(table).items()}

    def spare(self, pairs: Mapping[int, int]) -> list[ToolCall]:
        taken = set(pairs.values())
        return [call for index, call in enumerate(self.calls) if index not in taken]

    def first_out_of_order(self, expected: Sequence[ExpectedCall]) -> int | None:
        """The position of the first expected call that does not follow the one before it."""
        remaining = iter(self.calls)
        for index, one in enumerate(expected):
            if not any(self.fits(one, call) for call in remaining):
                return index
        return None
