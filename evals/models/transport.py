"""What the three ways to a model have in common."""

import contextlib
from abc import ABC, abstractmethod
from dataclasses import dataclass

from evals.core.events import Cause
from evals.core.jsontext import JsonObject
from evals.models.failures import ModelError


@dataclass(frozen=True, slots=True)
class Response:
    body: JsonObject
    """In OpenAI's chat completion format."""
    cost_usd: float | None = None


class Transport(ABC):
    """Carries one request and its response. It never retries, and fails with ModelError.

    A constructor checks its settings and raises InputError; anything slow waits for `open`.
    """

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def send(self, body: JsonObject) -> Response:
        """Send a request in OpenAI's chat format; the transport adds the model's name."""

    @abstractmethod
    async def close(self) -> None: ...

    def turn(self) -> contextlib.AbstractAsyncContextManager[object]:
        """Held around `send`. The wait for it is not charged to the trial."""
        return contextlib.nullcontext()


class NoTransport(Transport):
    """For an agent that names no model."""

    async def open(self) -> None:
        return

    async def send(self, body: JsonObject) -> Response:
        raise ModelError(Cause.FATAL, 'The agent asked our model, but its file names no "model".')

    async def close(self) -> None:
        return
