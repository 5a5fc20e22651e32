"""The loop: ask the model, run the tools that it asks for, and repeat."""

from collections.abc import Sequence

from evals.core.events import Finish
from evals.core.messages import ToolRequest
from evals.core.trace import StopReason, Trace
from evals.loop.live import LiveTrial
from evals.models.failures import Cause, ModelError
from evals.models.replies import Reply

_AGENTS_OWN_DOING = {
    Cause.CONTEXT_OVERFLOW: StopReason.CONTEXT_OVERFLOW,
    Cause.REFUSAL: StopReason.REFUSAL,
    Cause.OUT_OF_TIME: StopReason.TIMEOUT,
}


async def run_loop(trial: LiveTrial) -> Trace:
    await trial.open()
    for step in range(1, trial.agent.settings.max_steps + 1):
        reply = await trial.ask(step)
        if isinstance(reply, ModelError):
            return trial.end(_AGENTS_OWN_DOING.get(reply.cause, StopReason.ERROR), error=str(reply))
        if reply.message is None:
            return trial.end(StopReason.NO_CHOICES, error="The provider's reply held no choices.")
        if not reply.message.requests:
            return trial.end(_ending(reply), reply.message.content)
        if limit := await _run_tools(trial, reply.message.requests, step):
            return trial.end(limit)
    return trial.end(StopReason.MAX_STEPS)


async def _run_tools(
    trial: LiveTrial, requests: Sequence[ToolRequest], step: int
) -> StopReason | None:
    """Give every request a result, in order. Returns the limit that was reached, if any."""
    allowed = trial.agent.settings.max_tool_calls
    if allowed is not None and trial.tool_calls + len(requests) > allowed:
        await trial.decline(requests, step, StopReason.MAX_TOOL_CALLS)
        return StopReason.MAX_TOOL_CALLS
    for position, request in enumerate(requests):
        if trial.time_left <= 0:
            await trial.decline(requests[position:], step, StopReason.TIMEOUT)
            break
        await trial.use(request, step)
    return StopReason.TIMEOUT if trial.time_left <= 0 else None


def _ending(reply: Reply) -> StopReason:
    if reply.finish is Finish.REFUSAL:
        return StopReason.REFUSAL
    if reply.finish is Finish.LENGTH:
        return StopReason.LENGTH
    answered = reply.message and reply.message.content.strip()
    return StopReason.ANSWERED if answered else StopReason.EMPTY_REPLY
