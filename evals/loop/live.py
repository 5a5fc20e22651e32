"""A trial in progress: its conversation, its state and its clock."""

from collections.abc import Sequence

from evals.core.events import Fault
from evals.core.messages import ToolRequest
from evals.core.state import changed
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.loop.journal import Journal
from evals.loop.runnable import RunnableAgent
from evals.models.failures import ModelError
from evals.models.replies import Reply
from evals.tools.toolbox import refuse


class LiveTrial:
    def __init__(self, agent: RunnableAgent, task: Task, journal: Journal) -> None:
        self.agent = agent
        self.task = task
        self.journal = journal
        self.state = task.state
        self.tool_calls = 0
        self._seconds_used = 0.0

    @property
    def time_left(self) -> float:
        """The clock runs during calls alone, so waits for a queue or a retry cost nothing."""
        return self.agent.settings.timeout - self._seconds_used

    async def open(self) -> None:
        await self.journal.say(0, [*self.agent.opening, *self.task.messages])

    async def ask(self, step: int) -> Reply | ModelError:
        conversation = ((0, len(self.journal.events)),)
        attempt = await self.journal.ask(
            self.agent.model, self.agent.frame, conversation, step, time_left=self.time_left
        )
        self._seconds_used += attempt.seconds
        return attempt.outcome

    async def use(self, request: ToolRequest, step: int) -> None:
        timeout = min(self.agent.settings.tool_timeout, self.time_left)
        call = await self.agent.toolbox.call(request, step, self.state, timeout)
        await self.journal.add(call)
        self.state = changed(self.state, call.state_change)
        self.tool_calls += 1
        self._seconds_used += (call.duration_ms or 0) / 1000

    async def decline(self, requests: Sequence[ToolRequest], step: int, limit: StopReason) -> None:
        error = f"Not run: the trial reached its {limit} limit."
        await self.journal.add(*(refuse(r, step, Fault.NOT_RUN, error) for r in requests))

    def end(self, reason: StopReason, output: str | None = None, error: str | None = None) -> Trace:
        events = tuple(self.journal.events)
        return Trace(events, reason, output, self.state, error, self._seconds_used * 1000)
