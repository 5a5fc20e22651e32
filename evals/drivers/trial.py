"""A trial in progress: its conversation, its state and its clock."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from evals.core.events import AGENT, Cause, Event, EventRange, Finish, ModelCall, Strike, ToolCall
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
from evals.drivers.faults import TrialFault
from evals.drivers.guard import CallGuard, RealWrites
from evals.drivers.journal import Journal
from evals.models.model import Model, price_key
from evals.tools.tool import Environment
from evals.tools.toolbox import Toolbox, record_call
from evals.util.jsondiff import patched
from evals.util.jsontext import JsonObject
from evals.util.waits import waiting_for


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
        fault = agent.settings.fault
        self.fault = TrialFault(fault, task, agent.effects, journal.events) if fault else None
        self.guard = CallGuard(agent, task, journal, self.fault, real_writes)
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
        calls = [event for event in self.journal.events if isinstance(event, ToolCall)]
        # A read whose result the model never got must get the same mock again.
        earlier = [call for call in calls if call.strike is not Strike.ERROR]
        return self.agent.toolbox.mocked(self.task.mocks, earlier)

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
        if self.agent.is_users_own and frame.tools:
            self._offered = frame.tools
            self.guard.check_offer(frame.tools)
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
