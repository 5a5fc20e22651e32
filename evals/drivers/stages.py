"""The loop's optional stages: a plan before the work, and a review after it."""

import re
from collections.abc import Iterable

from evals.core.events import PLANNER, REFLECTOR
from evals.core.messages import Message
from evals.drivers.trial import LiveTrial
from evals.traces.steps import call_text

_PLAN_REQUEST = "Write a short numbered plan for the task. Do not carry it out yet."

_REVIEW_REQUEST = """\
Review the assistant's last answer against these criteria:
{criteria}

If it meets them, reply with the one word APPROVED. If not, say briefly what must change."""
_APPROVAL = re.compile(r"\W*approved\b", re.I)


async def write_plan(trial: LiveTrial, step: int) -> None:
    settings = trial.agent.settings
    tools = "\n".join(f"- {tool.name}: {tool.description}" for tool in trial.frame.tools)
    request = settings.plan if isinstance(settings.plan, str) else _PLAN_REQUEST
    parts = [settings.prompt, tools and f"You will have these tools:\n{tools}", request]
    instructions = "\n\n".join(filter(None, parts))
    plan = await trial.consult(PLANNER, step, instructions, transcript(trial.input))
    if plan:
        await trial.say(
            step, Message("assistant", plan), Message("user", "Now carry out the plan.")
        )


class Reviewer:
    def __init__(self, trial: LiveTrial) -> None:
        self._trial = trial
        self._rounds = 0

    async def asks_for_revision(self, step: int) -> bool:
        """Review the answer, if a step is left for a revision. Return whether one is needed."""
        trial, settings = self._trial, self._trial.agent.settings
        reflection = settings.reflection
        if reflection and self._rounds < reflection.rounds and step < settings.max_steps:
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
