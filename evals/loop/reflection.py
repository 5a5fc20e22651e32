"""Reflection: a finished answer is reviewed, and sent back a bounded number of times."""

import re

from evals.core.events import REFLECTOR
from evals.core.messages import Message
from evals.loop.live import LiveTrial
from evals.loop.transcript import transcript

_INSTRUCTIONS = """\
Review the assistant's last answer against these criteria:
{criteria}

If it meets them, reply with the one word APPROVED. If not, say briefly what must change."""
_APPROVAL = re.compile(r"\W*approved\b", re.I)


class Reviewer:
    def __init__(self, trial: LiveTrial) -> None:
        self._trial = trial
        self._rounds = 0

    async def sends_back(self, step: int) -> bool:
        """With no step left for a revision, the answer stands unreviewed."""
        trial, settings = self._trial, self._trial.agent.settings
        reflection = settings.reflection
        if reflection and self._rounds < reflection.rounds and step < settings.max_steps:
            work = transcript(trial.conversation()[len(trial.agent.opening) :])
            instructions = _INSTRUCTIONS.format(criteria=reflection.criteria)
            review = await trial.consult(REFLECTOR, step, instructions, work)
            if review and not _APPROVAL.match(review):
                self._rounds += 1
                note = f"A review of your answer says: {review}\nGive your revised answer."
                await trial.say(step, Message("user", note))
                return True
        self._rounds = 0
        return False
