"""The tools that one agent can reach, and the dispatch of a model's requests to them."""

import copy
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from evals.core.events import ToolCall, ToolErrorKind
from evals.core.messages import ToolRequest
from evals.core.request import ToolSchema
from evals.core.task import Mock
from evals.tools.arguments import convert, usage
from evals.tools.mocks import MockedTool
from evals.tools.tool import CallClock, InvalidArguments, Tool, ToolOutput, current_clock
from evals.util.errors import InputError, suggest
from evals.util.jsondiff import patch_between
from evals.util.jsontext import JsonObject
from evals.util.text import clip, encodable
from evals.util.user_calls import time_limit


class Toolbox:
    def __init__(
        self, tools: Sequence[Tool], descriptions: Mapping[str, str], max_output: int
    ) -> None:
        self._tools: dict[str, Tool] = {}
        self._max_output = max_output
        self.tools = tuple(tools)
        self.services = list(dict.fromkeys(tool.service for tool in tools if tool.service))
        for tool in tools:
            if self._tools.setdefault(tool.schema.name, tool) is not tool:
                raise InputError(f'two tools are named "{tool.schema.name}". List each once.')
        self.schemas = _with_descriptions([tool.schema for tool in tools], descriptions)

    def only(self, names: Collection[str]) -> "Toolbox":
        """Return a toolbox with just these of the tools, described as they are here."""
        narrowed = Toolbox([t for t in self.tools if t.schema.name in names], {}, self._max_output)
        narrowed.schemas = tuple(schema for schema in self.schemas if schema.name in names)
        return narrowed

    def mocked(self, mocks: Sequence[Mock], earlier: Sequence[ToolCall]) -> "Toolbox":
        """Return a toolbox with the same schemas, in which the mocks answer."""
        tools = [MockedTool(schema, mocks, earlier) for schema in self.schemas]
        return Toolbox(tools, {}, self._max_output)

    async def call(
        self, request: ToolRequest, step: int, state: JsonObject, timeout: float
    ) -> ToolCall:
        """Answer a request. Whatever goes wrong becomes an error that the model can act on."""
        tool = self._tools.get(request.name)
        if request.problem:
            hint = f" {usage(tool.schema)}" if tool else ""
            return refuse(request, step, ToolErrorKind.MALFORMED_ARGUMENTS, request.problem + hint)
        if tool is None:
            return unknown_tool(request, step, list(self._tools))

        arguments = convert(request.arguments, tool.schema.parameters, tool.schema.parameters)
        started_at, watch = time.time(), CallClock()
        token = current_clock.set(watch)
        try:
            async with time_limit(timeout, watch):
                output = await tool.run(arguments, state)
            fault = None if output.error is None else ToolErrorKind.FAILED
        except InvalidArguments as error:
            fault = ToolErrorKind.INVALID_ARGUMENTS
            output = ToolOutput(error=f"Invalid arguments. {error}")
        except TimeoutError:
            fault = ToolErrorKind.TIMEOUT
            output = ToolOutput(error=f"The tool timed out after {timeout:.3g} s.")
        finally:
            current_clock.reset(token)
        return ToolCall(
            step=step,
            call_id=request.id,
            name=request.name,
            arguments=arguments,
            raw_arguments=request.raw,
            result=None if fault else self._truncated(output.text),
            error=None if output.error is None else self._truncated(output.error),
            fault=fault,
            images=output.images,
            state_change=() if output.state is None else tuple(patch_between(state, output.state)),
            started_at=started_at,
            duration_ms=watch.seconds * 1000,
        )

    def _truncated(self, text: str) -> str:
        if len(text) > self._max_output:
            mark = f"[truncated: {self._max_output:,} of {len(text):,} characters shown]"
            text = f"{text[: self._max_output]}\n{mark}"
        return encodable(text)


def refuse(request: ToolRequest, step: int, fault: ToolErrorKind, error: str) -> ToolCall:
    """Return the result of a request that reaches no tool."""
    call = ToolCall(step, request.id, request.name, request.arguments, request.raw)
    return replace(call, error=error, fault=fault)


def unknown_tool(request: ToolRequest, step: int, names: Sequence[str]) -> ToolCall:
    choices = f"The tools are: {', '.join(names)}." if names else "There are none."
    error = f'There is no tool "{clip(request.name)}". {choices}'
    return refuse(request, step, ToolErrorKind.UNKNOWN_TOOL, error)


def _with_descriptions(
    schemas: list[ToolSchema], descriptions: Mapping[str, str]
) -> tuple[ToolSchema, ...]:
    by_name = {schema.name: copy.deepcopy(schema) for schema in schemas}
    for target, description in descriptions.items():
        name, _, parameter = target.partition(".")
        if name not in by_name:
            raise InputError(f'there is no tool "{name}" to describe. {suggest(name, by_name)}')
        properties = by_name[name].parameters.get("properties", {})
        if not parameter:
            by_name[name] = replace(by_name[name], description=description)
        elif parameter in properties:
            properties[parameter]["description"] = description
        else:
            hint = suggest(parameter, properties)
            raise InputError(f'{name} has no parameter "{parameter}" to describe. {hint}')
    return tuple(by_name.values())


def record_call(request: ToolRequest, step: int, tools: Sequence[ToolSchema]) -> ToolCall:
    """Record a call of a task's own tool, without running it or converting its arguments."""
    names = [tool.name for tool in tools]
    if request.problem:
        return refuse(request, step, ToolErrorKind.MALFORMED_ARGUMENTS, request.problem)
    if request.name not in names:
        return unknown_tool(request, step, names)
    return ToolCall(step, request.id, request.name, request.arguments, request.raw)
