"""What the engine needs of whatever carries a trial out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import ClassVar

from evals.config.agent import FUNCTION_KEYS
from evals.core.agent import Agent
from evals.core.trace import Trace
from evals.drivers.trial import LiveTrial
from evals.secrets import SHOW, listed_variables, secrets_in, secrets_in_variables
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin

User = Callable[[int, str], Awaitable[str | None]]
"""From the step and the agent's answer to the next message; None ends the conversation."""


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
