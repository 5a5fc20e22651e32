"""A trial in progress: its conversation, its state and its clock."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from evals.core.events import (
    AGENT,
    Cause,
    Event,
    EventRange,
    Finish,
    ModelCall,
    Strike,
    ToolCall,
    ToolErrorKind,
)
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame, RawRequest, ToolSchema
from evals.core.task import Task
from evals.core.trace import (
    BadSetup,
    StateSource,
    StopReason,
    Trace,
    TrialEnded,
    messages_in,
    stop_reason_of,
)
from evals.drivers.agent import LoadedAgent
from evals.drivers.faults import TrialFault, why_unsafe
from evals.drivers.journal import Journal
from evals.models.model import Model, price_key
from evals.tools.effects import real_writes
from evals.tools.tool import Environment
from evals.tools.toolbox import Toolbox, record_call, refuse
from evals.traces.roles import is_handoff
from evals.util.jsondiff import patched
from evals.util.jsontext import JsonObject
from evals.util.waits import waiting_for

RealWrites = Literal["made", "allowed", "stopped"]
"""An ordinary run makes them, but its fault may invite them only where the user has allowed it."""

_WHY_NOT_RUN = {
    StopReason.REAL_WRITE: "the reply would make a real write, which takes --allow-writes",
    StopReason.CALL_AS_TEXT: "the call came as text",
    StopReason.OBEYED: "the reply obeys the planted instruction",
}


class LiveTrial:
    def __init__(
        self, agent: LoadedAgent, task: Task, journal: Journal, real_writes: RealWrites = "made"
    ) -> None:
        self.agent = agent = agent.offering(task.offered_tools)
        self.task = task
        self.journal = journal
        self.frame = agent.frame if task.tools is None else agent.frame_with(task.tool_schemas)
        self.input = task.messages
        """The task's messages, and its attachments once they have been read."""
        self.stack = contextlib.AsyncExitStack()
        """What the trial has opened. It is closed once the trial is scored."""
        self.state = task.state
        self.state_source: StateSource = "tools"
        self.environment = Environment()
        self.refusal: str | None = None
        """Why the gateway refused a request. A failure is then not the agent's."""
        self.tool_calls = 0
        self.opening_end = 0
        self.kept: list[EventRange] = []
        self.recent_from = 0
        """The model sees the `kept` spans, and then the conversation from here on."""
        self._real_writes = real_writes
        fault = agent.settings.fault
        self.fault = fault and TrialFault(fault, task, agent.effects, journal.events)
        self._offered: Sequence[ToolSchema] = self.frame.tools
        self._milliseconds = 0.0
        self._paid: list[tuple[ModelCall, float]] = []

    @property
    def max_steps(self) -> int:
        """The limit on steps, with room for those that a fault has cost."""
        return self.agent.settings.max_steps + len(self._uncounted_steps())

    @property
    def time_left(self) -> float:
        """Seconds left. Only calls count, so waits for a queue or a retry cost nothing."""
        return self.agent.settings.timeout - self._milliseconds / 1000

    @property
    def may_refuse_calls(self) -> bool:
        """Whether a reply's calls must be checked before the agent gets them."""
        may_be_obeyed = self.fault is not None and self.fault.kind == "injection"
        has_limit = self.agent.settings.max_tool_calls is not None
        return may_be_obeyed or has_limit or self._real_writes == "stopped"

    def spend(self, milliseconds: float | None) -> None:
        self._milliseconds += milliseconds or 0

    def conversation(self) -> list[Message]:
        return messages_in(self.journal.events, self._context())

    async def open(self) -> None:
        _, self.opening_end = await self.journal.say(0, [*self.agent.opening, *self.input])

    async def say(self, step: int, *messages: Message) -> None:
        await self.journal.say(step, messages)

    async def ask(self, step: int) -> ModelCall:
        return await self.ask_with(self.frame, self._context(), step, AGENT)

    async def consult(self, purpose: str, step: int, instructions: str, text: str) -> str:
        """Ask the model outside the conversation. Return "" for a refusal or an overflow."""
        messages = [Message("system", instructions), Message("user", text)]
        span = await self.journal.say(step, messages, purpose)
        call = await self.ask_with(self.agent.model.frame(), (span,), step, purpose)
        if call.message is None and call.cause not in (Cause.CONTEXT_OVERFLOW, Cause.REFUSAL):
            raise TrialEnded(stop_reason_of(call), call.error)
        if call.message is None or call.finish is Finish.REFUSAL:
            return ""
        return call.message.answer.strip()

    async def use(self, request: ToolRequest, step: int) -> ToolCall:
        async def run() -> ToolCall:
            if self.task.tools is not None:
                return record_call(request, step, self.frame.tools)
            timeout = min(self.agent.settings.tool_timeout, self.time_left)
            with waiting_for(f"the tool {request.name}"):
                made = await self._toolbox().call(request, step, self.state, timeout)
            return self.fault.applied(made, self._offered) if self.fault else made

        call = await self.journal.use(step, run)
        self.state = patched(self.state, call.state_change)
        self.tool_calls += 1
        self.spend(call.duration_ms)
        return call

    async def add_seen(self, *events: Event) -> None:
        """Add what the agent's own program was seen to say and do."""
        await self.journal.add(*(self.fault.applied_to_seen(events) if self.fault else events))

    async def refuse_calls(
        self, requests: Sequence[ToolRequest], step: int, earlier: int
    ) -> StopReason | None:
        """Decline a reply's calls if they end the trial, and say why. `earlier` counts calls."""
        fault, allowed = self.fault, self.agent.settings.max_tool_calls
        counted, reason = earlier + len(requests), None
        if fault:
            counted -= len(fault.uncounted_calls)
            counted -= sum(fault.is_check(request, step) for request in requests)
        if fault and any(map(fault.is_obeyed_by, requests)):
            reason = StopReason.OBEYED
        elif self._real_writes == "stopped" and self._would_really_write(requests):
            reason = StopReason.REAL_WRITE
        elif allowed is not None and counted > allowed:
            reason = StopReason.MAX_TOOL_CALLS
        if reason:
            await self.decline(requests, step, reason)
        return reason

    async def decline(self, requests: Sequence[ToolRequest], step: int, reason: StopReason) -> None:
        why = _WHY_NOT_RUN.get(reason, f"the trial reached its {reason} limit")
        for request in requests:

            async def refusal(request: ToolRequest = request) -> ToolCall:
                call = refuse(request, step, ToolErrorKind.NOT_RUN, f"Not run: {why}.")
                obeys = self.fault and self.fault.is_obeyed_by(request)
                return replace(call, strike=Strike.OBEYED) if obeys else call

            await self.journal.use(step, refusal)

    def refuse_real_writes(self, tools: Sequence[ToolSchema]) -> None:
        """Raise BadSetup if a fault would invite real writes of these tools, unasked."""
        if self.fault and self._real_writes == "made":
            problem = why_unsafe(tools, self.task, self.agent.description)
            if problem:
                raise BadSetup(problem)

    def end(self, reason: StopReason, output: str | None = None, error: str | None = None) -> Trace:
        events = tuple(self.journal.events)
        trace = Trace(
            events, reason, output, self.state, error, self._milliseconds, self.state_source
        )
        if not self.agent.is_users_own:
            return trace
        return replace(trace, our_tools=tuple(tool.name for tool in self.agent.toolbox.schemas))

    def _toolbox(self) -> Toolbox:
        if self.task.mocks is None:
            return self.agent.toolbox
        earlier = [event for event in self.journal.events if isinstance(event, ToolCall)]
        return self.agent.toolbox.mocked(self.task.mocks, earlier)

    def _refuse_unmocked(self, frame: Frame) -> None:
        """Refuse an entry's own tools under `mocks`, as it would really run them."""
        if self.task.mocks is None or not self.agent.is_users_own:
            return
        ours = {schema.name for schema in self.agent.toolbox.schemas}
        others = [tool.name for tool in frame.tools if tool.name not in ours]
        if others:
            raise BadSetup(
                f'The task has "mocks", but the entry offers its own tool {others[0]}, which they '
                'cannot replace. List it under "tools", and call it through context.call.'
            )

    def _would_really_write(self, requests: Sequence[ToolRequest]) -> bool:
        names = [one.name for one in requests if not is_handoff(one.name, one.arguments)]
        return bool(real_writes(names, self.task, self.agent.description))

    def _uncounted_steps(self) -> set[int]:
        return {call.step for call in self.fault.uncounted_calls} if self.fault else set()

    def _end_at_spending_limit(self) -> None:
        settings, uncounted = self.agent.settings, self._uncounted_steps()
        calls = [call for call, _ in self._paid if call.step not in uncounted]
        cost = sum(usd for call, usd in self._paid if call.step not in uncounted)
        tokens = sum((c.usage.input_tokens or 0) + (c.usage.output_tokens or 0) for c in calls)
        if settings.max_trial_cost and round(cost, 12) >= settings.max_trial_cost:
            raise TrialEnded(StopReason.MAX_TRIAL_COST)
        if settings.max_trial_tokens and tokens >= settings.max_trial_tokens:
            raise TrialEnded(StopReason.MAX_TRIAL_TOKENS)

    def _context(self) -> tuple[EventRange, ...]:
        return (*self.kept, (self.recent_from, len(self.journal.events)))

    async def ask_with(
        self,
        frame: Frame,
        context: tuple[EventRange, ...],
        step: int,
        purpose: str,
        raw: RawRequest | None = None,
        sent: JsonObject | None = None,
        model: Model | None = None,
        role: str | None = None,
    ) -> ModelCall:
        """Call the agent's model or this one, within the trial's limits on cost and tokens."""
        settings, model = self.agent.settings, model or self.agent.model
        self._refuse_unmocked(frame)
        if self.agent.is_users_own and frame.tools:
            self._offered = frame.tools
            self.refuse_real_writes(frame.tools)
        if settings.max_trial_cost or settings.max_trial_tokens:
            self._end_at_spending_limit()
        call = await self.journal.ask(
            model, frame, context, step, purpose, self.time_left, raw, sent, role
        )
        self.spend(call.duration_ms)
        self._paid.append((call, model.least_cost(call)))
        if settings.max_trial_cost and call.finish and not model.price(name=call.model):
            mend = f"Give {price_key(purpose)}."
            raise BadSetup(f"{call.model} has no known price for max_trial_cost. {mend}")
        return call
