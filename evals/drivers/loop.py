"""The loop: ask the model, run the tools that it asks for, and repeat."""

from collections.abc import Sequence

from evals.core.events import Finish, ModelCall
from evals.core.messages import Message, ToolRequest
from evals.core.trace import StopReason, Trace, stop_reason_of
from evals.drivers.driver import Driver, User
from evals.drivers.stages import Reviewer, ask_within_window, write_plan
from evals.drivers.trial import LiveTrial
from evals.models.protocols.written_calls import find_calls


class LoopDriver(Driver):
    async def run(self, trial: LiveTrial, user: User) -> Trace:
        settings = trial.agent.settings
        reviewer = Reviewer(trial)
        await trial.open()
        step = 0
        if settings.plan:
            step += 1
            await write_plan(trial, step)
        while step < trial.max_steps:
            step += 1
            reply = await ask_within_window(trial, step)
            text = reply.message.answer if reply.message else ""
            if reply.message and reply.message.requests:
                if ending := await _run_tools(trial, reply.message.requests, step):
                    return trial.end(ending)
                if trial.task.tools is not None:  # its calls are the answer, and do not run
                    return trial.end(StopReason.ANSWERED, text)
            elif reply.finish is not Finish.COMPLETE or not text.strip():
                return _without_answer(trial, reply)
            elif trial.frame.tools and (written := find_calls(text, trial.frame.tools)):
                await trial.guard.decline(written.requests, step, StopReason.CALL_AS_TEXT)
                return trial.end(StopReason.CALL_AS_TEXT, text)
            elif not await reviewer.asks_for_revision(step):
                turn = await user(step, text)
                if turn is None:
                    return trial.end(StopReason.ANSWERED, text)
                await trial.say(step, Message("user", turn))
        return trial.end(StopReason.MAX_STEPS)


async def _run_tools(
    trial: LiveTrial, requests: Sequence[ToolRequest], step: int
) -> StopReason | None:
    """Give every request a result, in order. Return why the trial ends here, if it does."""
    refusal = await trial.guard.refuse_calls(requests, step, trial.tool_calls)
    if refusal:
        return refusal
    for position, request in enumerate(requests):
        if trial.time_left <= 0:
            await trial.guard.decline(requests[position:], step, StopReason.TIMEOUT)
            break
        await trial.use(request, step)
    return StopReason.TIMEOUT if trial.time_left <= 0 else None


def _without_answer(trial: LiveTrial, reply: ModelCall) -> Trace:
    if reply.message:
        return trial.end(stop_reason_of(reply), reply.message.answer)
    return trial.end(stop_reason_of(reply), error=reply.error or "The reply held no choices.")
