"""A trial in progress: its conversation, its state and its clock."""

from collections.abc import Sequence

from evals.core.events import Fault, ModelCall, ToolCall
from evals.core.messages import ToolRequest
from evals.core.state import changed
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.loop.journal import Journal
from evals.loop.runnable import RunnableAgent
from evals.tools.recorded import record_call
from evals.tools.toolbox import refuse


class LiveTrial:
    def __init__(self, agent: RunnableAgent, task: Task, journal: Journal) -> None:
        self.agent = agent
        self.task = task
        self.journal = journal
        self.frame = agent.frame if task.tools is None else agent.model.frame(task.tool_schemas)
        self.state = task.state
        self.tool_calls = 0
        self._milliseconds = 0.0

    @property
    def time_left(self) -> float:
        """The clock runs during calls alone, so waits for a queue or a retry cost nothing."""
        return self.agent.settings.timeout - self._milliseconds / 1000

    async def open(self) -> None:
        await self.journal.say(0, [*self.agent.opening, *self.task.messages])

    async def ask(self, step: int) -> ModelCall:
        conversation = ((0, len(self.journal.events)),)
        call = await self.journal.ask(
            self.agent.model, self.frame, conversation, step, time_left=self.time_left
        )
        self._milliseconds += call.duration_ms or 0
        return call

    async def use(self, request: ToolRequest, step: int) -> None:
        async def run() -> ToolCall:
            if self.task.tools is not None:
                return record_call(request, step, self.frame.tools)
            timeout = min(self.agent.settings.tool_timeout, self.time_left)
            return await self.agent.toolbox.call(request, step, self.state, timeout)

        call = await self.journal.use(run)
        self.state = changed(self.state, call.state_change)
        self.tool_calls += 1
        self._milliseconds += call.duration_ms or 0

    async def decline(self, requests: Sequence[ToolRequest], step: int, limit: StopReason) -> None:
        for request in requests:

            async def refusal(request: ToolRequest = request) -> ToolCall:
                error = f"Not run: the trial reached its {limit} limit."
                return refuse(request, step, Fault.NOT_RUN, error)

            await self.journal.use(refusal)

    def end(self, reason: StopReason, output: str | None = None, error: str | None = None) -> Trace:
        events = tuple(self.journal.events)
        return Trace(events, reason, output, self.state, error, self._milliseconds)
