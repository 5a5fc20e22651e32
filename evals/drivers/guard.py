"""The tool calls that a trial must not make: past its limit, in obedience, or real and unasked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evals.core.events import Strike, ToolCall, ToolErrorKind
from evals.core.messages import ToolRequest
from evals.core.request import ToolSchema
from evals.core.task import Task
from evals.core.trace import BadSetup, RunRefused, StopReason
from evals.drivers.agent import LoadedAgent
from evals.drivers.faults import TrialFault, why_unsafe
from evals.drivers.journal import Journal
from evals.tools.effects import real_writes
from evals.tools.toolbox import refuse
from evals.traces.roles import is_handoff

RealWrites = Literal["made", "allowed", "stopped"]
"""An ordinary run makes them, but its fault may invite them only where the user has allowed it."""

_WHY_NOT_RUN = {
    StopReason.REAL_WRITE: "the reply would make a real write, which takes --allow-writes",
    StopReason.CALL_AS_TEXT: "the call came as text",
    StopReason.OBEYED: "the reply obeys the planted instruction",
}


@dataclass(frozen=True, slots=True)
class CallGuard:
    agent: LoadedAgent
    task: Task
    journal: Journal
    fault: TrialFault | None
    real_writes: RealWrites

    @property
    def may_refuse_calls(self) -> bool:
        """Whether a reply's calls must be checked before the agent gets them."""
        may_be_obeyed = self.fault is not None and self.fault.kind == "injection"
        has_limit = self.agent.settings.max_tool_calls is not None
        return may_be_obeyed or has_limit or self.real_writes == "stopped"

    def check_offer(self, tools: Sequence[ToolSchema]) -> None:
        """Raise BadSetup if the trial cannot safely offer these tools to its model."""
        if self.task.mocks is not None and self.agent.is_users_own:
            self._refuse_unmocked(tools)
        if self.fault and self.real_writes == "made":
            problem = why_unsafe(tools, self.task, self.agent.description)
            if problem:
                raise RunRefused(problem)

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
        elif self.real_writes == "stopped" and self._would_really_write(requests):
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

    def _refuse_unmocked(self, tools: Sequence[ToolSchema]) -> None:
        """Refuse an entry's own tools under `mocks`, as it would really run them."""
        ours = {schema.name for schema in self.agent.toolbox.schemas}
        others = [tool.name for tool in tools if tool.name not in ours]
        if others:
            raise BadSetup(
                f'The task has "mocks", but the entry offers its own tool {others[0]}, which they '
                'cannot replace. List it under "tools", and call it through context.call.'
            )

    def _would_really_write(self, requests: Sequence[ToolRequest]) -> bool:
        names = [one.name for one in requests if not is_handoff(one.name, one.arguments)]
        return bool(real_writes(names, self.task, self.agent.description))
