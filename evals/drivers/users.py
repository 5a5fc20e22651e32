"""Who speaks after the agent has answered: nobody, a script, or a model that plays the user."""

from evals.core.events import USER
from evals.core.messages import Message
from evals.core.trace import StopReason, TrialEnded
from evals.drivers.trial import LiveTrial

DONE = "###DONE###"

_INSTRUCTIONS = """\
You play a person who is talking to an assistant. Your goal:
{goal}

You began with: {opening}

Write your next message and nothing else. Give details only when asked, and invent none. When the
goal is reached or cannot be, reply with {done} alone."""


class TaskUser:
    """Says the task's scripted turns, and then is simulated."""

    def __init__(self, trial: LiveTrial) -> None:
        self._trial = trial
        self._script = iter(trial.task.turns)
        self._turns = 0
        self._start: int | None = None

    async def speak(self, step: int, answer: str) -> str | None:
        if scripted := next(self._script, None):
            return scripted
        task, journal, model = self._trial.task, self._trial.journal, self._trial.agent.user_model
        if task.user is None or self._turns == task.user.max_turns:
            return None
        self._turns += 1
        messages = [Message("user", answer)]
        if self._start is None:
            opening = "\n".join([task.question, *task.turns])
            role = _INSTRUCTIONS.format(goal=task.user.goal, opening=opening, done=DONE)
            self._start = len(journal.events)
            messages.insert(0, Message("system", role))
        _, end = await journal.say(step, messages, USER)
        reply = await journal.ask(model, model.frame(), ((self._start, end),), step, USER)
        if not (reply.message and reply.is_final):
            problem = reply.error or "no reply"
            raise TrialEnded(StopReason.ERROR, f"The simulated user failed: {problem}")
        return None if DONE in reply.message.answer else reply.message.answer.strip()
