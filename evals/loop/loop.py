"""The loop: ask the model, run the tools that it asks for, and repeat."""

from collections.abc import Sequence

from evals.core.events import Cause, Finish, ModelCall
from evals.core.messages import ToolRequest
from evals.core.trace import StopReason, Trace
from evals.loop.live import LiveTrial

_AGENTS_OWN_DOING = {
    Cause.CONTEXT_OVERFLOW: StopReason.CONTEXT_OVERFLOW,
    Cause.REFUSAL: StopReason.REFUSAL,
    Cause.OUT_OF_TIME: StopReason.TIMEOUT,
}


async def run_loop(trial: LiveTrial) -> Trace:
    await trial.open()
    for step in range(1, trial.agent.settings.max_steps + 1):
        reply = await trial.ask(step)
        if reply.message is None or not reply.message.requests:
            return _ending(trial, reply)
        if limit := await _run_tools(trial, reply.message.requests, step):
            return trial.end(limit)
        if trial.task.tools is not None:  # its calls are the answer: there is nothing to run
            return trial.end(StopReason.ANSWERED, reply.message.content)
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


def _ending(trial: LiveTrial, reply: ModelCall) -> Trace:
    if reply.cause:
        return trial.end(_AGENTS_OWN_DOING.get(reply.cause, StopReason.ERROR), error=reply.error)
    if reply.message is None:
        return trial.end(StopReason.NO_CHOICES, error="The provider's reply held no choices.")
    text = reply.message.content
    whole = StopReason.ANSWERED if text.strip() else StopReason.EMPTY_REPLY
    return trial.end(
        whole if reply.finish is Finish.COMPLETE else StopReason(str(reply.finish)), text
    )
