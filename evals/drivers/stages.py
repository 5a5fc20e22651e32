"""The loop's optional stages: a plan before the work, compaction in it, and a review after it."""

import re
from collections.abc import Iterable

from evals.core.agent_sections import Compaction
from evals.core.events import (
    AGENT,
    COMPACTION,
    PLANNER,
    REFLECTOR,
    SUMMARISER,
    Cause,
    EventRange,
    ModelCall,
    Said,
)
from evals.core.messages import Message
from evals.core.trace import messages_in
from evals.drivers.trial import LiveTrial
from evals.traces.steps import call_text

_PLAN_REQUEST = "Write a short numbered plan for the task. Do not carry it out yet."

_REVIEW_REQUEST = """\
Review the assistant's last answer against these criteria:
{criteria}

If it meets them, reply with the one word APPROVED. If not, say briefly what must change."""
_APPROVAL = re.compile(r"\W*approved\b", re.I)

_SUMMARY_REQUEST = """\
Summarise this part of an agent's work, so that it can go on without it. Keep every fact, id and
result that may matter later, and say what is done. Be brief."""
_CHARACTERS_A_TOKEN = 3


async def write_plan(trial: LiveTrial, step: int) -> None:
    settings = trial.agent.settings
    tools = "\n".join(f"- {tool.name}: {tool.description}" for tool in trial.frame.tools)
    request = settings.plan if isinstance(settings.plan, str) else _PLAN_REQUEST
    parts = [settings.prompt, tools and f"You will have these tools:\n{tools}", request]
    instructions = "\n\n".join(filter(None, parts))
    plan = await trial.consult(PLANNER, step, instructions, transcript(trial.input))
    if plan:
        go_on = Message("user", "Now carry out the plan.")
        await trial.say(step, Message("assistant", plan), go_on)


class Reviewer:
    def __init__(self, trial: LiveTrial) -> None:
        self._trial = trial
        self._rounds = 0

    async def asks_for_revision(self, step: int) -> bool:
        """Review the answer, if a step is left for a revision. Return whether one is needed."""
        trial, settings = self._trial, self._trial.agent.settings
        reflection = settings.reflection
        if reflection and self._rounds < reflection.rounds and step < trial.max_steps:
            work = transcript(trial.conversation()[len(trial.agent.opening) :])
            instructions = _REVIEW_REQUEST.format(criteria=reflection.criteria)
            review = await trial.consult(REFLECTOR, step, instructions, work)
            if review and not _APPROVAL.match(review):
                self._rounds += 1
                note = f"A review of your answer says: {review}\nGive your revised answer."
                await trial.say(step, Message("user", note))
                return True
        self._rounds = 0
        return False


def transcript(messages: Iterable[Message]) -> str:
    lines = []
    for message in messages:
        if message.answer:
            lines.append(f"{message.role}: {message.answer}")
        lines += [f"assistant calls {call_text(request)}" for request in message.requests]
    return "\n".join(lines)


async def ask_within_window(trial: LiveTrial, step: int) -> ModelCall:
    """Ask the model. With compaction, old steps leave its context, but stay in the trace."""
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
        if summary := await trial.consult(SUMMARISER, step, _SUMMARY_REQUEST, work):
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
