"""A task's mocks, which answer in place of the agent's tools."""

from collections.abc import Sequence

from evals.core.events import ToolCall
from evals.core.request import ToolSchema
from evals.core.task import Mock
from evals.tools.arguments import convert
from evals.tools.matching import matches
from evals.tools.tool import Tool, ToolOutput
from evals.util import jsontext
from evals.util.jsondiff import patched
from evals.util.jsontext import JsonObject, preview
from evals.util.shapes import Shape

NO_MOCK = "This task has no mock for"
"""Starts the error of a call that no mock answers."""


class MockedTool(Tool):
    """Picks each mock by the trial's `earlier` calls, so a resumed trial keeps its place."""

    def __init__(
        self, schema: ToolSchema, mocks: Sequence[Mock], earlier: Sequence[ToolCall]
    ) -> None:
        self.schema = schema
        self._shape = Shape.of(schema.parameters)
        self._earlier = [call for call in earlier if call.ran and call.name == schema.name]
        self._by_call: dict[str, tuple[JsonObject, list[Mock]]] = {}
        for mock in mocks:
            if mock.name == schema.name:
                arguments = convert(mock.arguments, schema.parameters, schema.parameters)
                _, same_call = self._by_call.setdefault(self._key(arguments), (arguments, []))
                same_call.append(mock)

    async def run(self, arguments: JsonObject, state: JsonObject) -> ToolOutput:
        from evals.tools.json_schema import check_arguments  # slow to import

        is_recorded = arguments and self._key(arguments) in self._by_call
        if not is_recorded:  # a recorded call is accepted even if redaction made it invalid
            check_arguments(arguments, self.schema)  # its own validators are the user's code
        key = self._closest(arguments)
        if key is None:
            call = f"{self.schema.name} {preview(arguments)}"
            return ToolOutput(error=f"{NO_MOCK} {call}, and the real tool was not run.")
        _, mocks = self._by_call[key]
        used = sum(self._closest(call.arguments) == key for call in self._earlier)
        return _output(mocks[min(used, len(mocks) - 1)], state)

    def _key(self, arguments: JsonObject) -> str:
        return jsontext.canonical(self._shape.simplest(arguments))

    def _closest(self, arguments: JsonObject) -> str | None:
        """Find the same call, or else the first that fits and names the most arguments."""
        same = self._key(arguments)
        if same in self._by_call:
            return same
        fitting = {
            key: len(expected)
            for key, (expected, _) in self._by_call.items()
            if matches(expected, arguments, shape=self._shape)
        }
        return max(fitting, key=fitting.__getitem__, default=None)


def _output(mock: Mock, state: JsonObject) -> ToolOutput:
    try:
        after = patched(state, mock.state_change) if mock.state_change else None
    except LookupError:
        return ToolOutput(
            error=f"The state_change of the mock of {mock.name} does not fit the state."
        )
    text = mock.result if isinstance(mock.result, str) else jsontext.show(mock.result)
    error = None if mock.error is None else str(mock.error)
    return ToolOutput(text, error=error, state=after)
