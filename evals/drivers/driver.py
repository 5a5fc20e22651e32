"""What the engine needs of whatever carries a trial out, and the user whom the agent answers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import ClassVar

from evals.config.agent import FUNCTION_KEYS
from evals.core.agent import Agent
from evals.core.events import USER
from evals.core.messages import Message
from evals.core.trace import StopReason, Trace, TrialEnded
from evals.drivers.sign_off import DONE, last_words, may_be_thanks, must_be_heard
from evals.drivers.trial import LiveTrial
from evals.secrets import SHOW, listed_variables, secrets_in, secrets_in_variables
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin

User = Callable[[int, str], Awaitable[str | None]]
"""From the step and the agent's answer to the next message; None ends the conversation."""

_AFTER_A_GOODBYE = (StopReason.ANSWERED, StopReason.EMPTY_REPLY, StopReason.MAX_STEPS)

_USER_ROLE = """\
You play a person who is talking to an assistant. Your goal:
{goal}

You began with: {opening}

Write your next message and nothing else. Give details only when asked, and invent none. When the
goal is reached or cannot be, reply with {done} alone."""


class Driver(ABC):
    can_replay: ClassVar[bool] = True
    """Whether a trial can be taken up in the middle. If not, it starts again."""
    is_users_own: ClassVar[bool] = False
    """Whether it has tools of its own, and may call a model where we cannot see it."""
    runs_here: ClassVar[bool] = True
    """Whether we start its code, and so can start an earlier version of it."""

    def __init__(self, settings: Agent, origin: Origin) -> None:
        """Raises InputError for settings that cannot work."""
        self.settings = settings
        self.secrets = _secrets_of(settings)
        """What must be hidden if the agent echoes it."""

    @abstractmethod
    async def run(self, trial: LiveTrial, user: User) -> Trace:
        """Run a trial, or raise TrialEnded. What scoring still needs goes on `trial.stack`."""

    async def close(self) -> None:
        """Clean up after the run's last trial."""
        return

    def as_json(self) -> JsonObject:
        """Return the driver's part of the agent's description."""
        return {}


def _secrets_of(agent: Agent) -> list[str]:
    """List the credentials that an agent's settings hold, or name for its servers."""
    settings = agent.model_dump(exclude=set(FUNCTION_KEYS))
    exempt = listed_variables(SHOW)
    env = {name: value for name, value in (agent.env or {}).items() if name not in exempt}
    names = [server.token_env for server in agent.mcp if server.token_env]
    tokens = [os.environ.get(name, "") for name in names]
    return [*secrets_in(settings | {"env": env}), *secrets_in_variables(env), *tokens]


class TaskUser:
    """Says the task's scripted turns, and then is simulated."""

    def __init__(self, trial: LiveTrial) -> None:
        self._trial = trial
        self._script = iter(trial.task.turns)
        self._turns = 0
        self._start: int | None = None
        self._has_left = False
        self._before_thanks: tuple[int, str] | None = None
        """The step and the answer before last words that may have been mere thanks."""

    async def speak(self, step: int, answer: str) -> str | None:
        if scripted := next(self._script, None):
            return scripted
        task, journal, model = self._trial.task, self._trial.journal, self._trial.agent.user_model
        if task.user is None or self._has_left or self._turns == task.user.max_turns:
            return None
        self._turns += 1
        messages = [Message("user", answer)]
        if self._start is None:
            opening = "\n".join([task.question, *task.turns])
            role = _USER_ROLE.format(goal=task.user.goal, opening=opening, done=DONE)
            self._start = len(journal.events)
            messages.insert(0, Message("system", role))
        _, end = await journal.say(step, messages, USER)
        reply = await journal.ask(model, model.frame(), ((self._start, end),), step, USER)
        if not (reply.message and reply.is_final):
            problem = reply.error or "no reply"
            raise TrialEnded(StopReason.ERROR, f"The simulated user failed: {problem}")
        words = last_words(reply.message.answer)
        if words is None:
            return reply.message.answer.strip()
        self._has_left = True
        if not must_be_heard(words, answer):
            return None
        if may_be_thanks(words, answer):
            self._before_thanks = (step, answer)
        return words

    def without_goodbye(self, trace: Trace) -> Trace:
        """Keep the earlier answer, if the agent did nothing on what may have been mere thanks."""
        if self._before_thanks is None or trace.stop_reason not in _AFTER_A_GOODBYE:
            return trace
        step, answer = self._before_thanks
        if any(call.step > step for call in trace.tool_calls):
            return trace
        return replace(trace, stop_reason=StopReason.ANSWERED, output=answer)
