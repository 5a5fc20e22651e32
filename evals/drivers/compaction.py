"""Compaction: old steps leave the model's context. The trace keeps them all."""

from evals.core.agent_sections import Compaction
from evals.core.events import AGENT, COMPACTION, SUMMARISER, Cause, EventRange, ModelCall, Said
from evals.core.messages import Message
from evals.core.trace import messages_in
from evals.drivers.stages import transcript
from evals.drivers.trial import LiveTrial

_INSTRUCTIONS = """\
Summarise this part of an agent's work, so that it can go on without it. Keep every fact, id and
result that may matter later, and say what is done. Be brief."""
_CHARACTERS_A_TOKEN = 3


async def ask_within_window(trial: LiveTrial, step: int) -> ModelCall:
    options = trial.agent.settings.compaction
    if options is None:
        return await trial.ask(step)
    window = options.context_window or trial.agent.model.context_window
    if window and _next_input_tokens(trial) > options.threshold * window:
        await _compact(trial, options, step)
    reply = await trial.ask(step)
    while reply.cause is Cause.CONTEXT_OVERFLOW and await _compact(trial, options, step):
        reply = await trial.ask(step)
    return reply


async def _compact(trial: LiveTrial, options: Compaction, step: int) -> bool:
    """Remove old steps, and return False if none can go. A call stays with its result."""
    events = trial.journal.events
    start = max(trial.recent_from, trial.opening_end)
    replies = [p for p in range(start, len(events)) if _is_reply(trial, p)]
    if len(replies) < 2:
        return False
    cut = replies[-min(options.keep_steps, len(replies) // 2)]
    note = f"[Steps before {events[cut].step} were removed to save space.]"
    if options.strategy == "summarise":
        old = [(p, p + 1) for p in range(start, cut) if events[p].purpose == AGENT]
        work = transcript(messages_in(events, [*trial.kept[1:], *old]))
        if summary := await trial.consult(SUMMARISER, step, _INSTRUCTIONS, work):
            note = f"[Summary of the steps before {events[cut].step}]\n{summary}"
    span = await trial.journal.say(step, [Message("user", note)], COMPACTION)
    trial.kept = [(0, trial.opening_end), span, *_last_request(trial, cut)]
    trial.recent_from = cut
    return True


def _is_reply(trial: LiveTrial, position: int) -> bool:
    event = trial.journal.events[position]
    return isinstance(event, ModelCall) and event.purpose == AGENT and event.message is not None


def _last_request(trial: LiveTrial, cut: int) -> list[EventRange]:
    """Find the user's last turn before the cut, as the steps that stay may be working on it."""
    for position in range(cut - 1, trial.opening_end - 1, -1):
        event = trial.journal.events[position]
        if isinstance(event, Said) and event.purpose == AGENT:
            return [(position, position + 1)]
    return []


def _next_input_tokens(trial: LiveTrial) -> float:
    """Estimate the next request from the provider's last count, and the text added since."""
    events = trial.journal.events
    last = next((p for p in range(len(events) - 1, -1, -1) if _is_reply(trial, p)), 0)
    call = events[last]
    if isinstance(call, ModelCall) and call.usage.input_tokens:
        since = transcript(messages_in(events, [(last, len(events))]))
        return call.usage.input_tokens + len(since) / _CHARACTERS_A_TOKEN
    return (len(trial.frame.stored) + len(transcript(trial.conversation()))) / _CHARACTERS_A_TOKEN
