"""Which model calls of a user's own agent have failed, and whether the provider is to blame."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from evals.core.events import Cause, ModelCall
from evals.core.messages import Message
from evals.traces.builder import identity

_SDK_ERRORS = {
    "openai": "APIError",  # litellm's derive from it
    "anthropic": "APIError",
    "groq": "APIError",
    "cerebras.cloud.sdk": "APIError",
    "google.genai.errors": "APIError",
    "cohere.core.api_error": "ApiError",
    "mistralai.models": "SDKError",
    "mistralai.client.errors": "SDKError",
    "ollama": "ResponseError",
    "pydantic_ai.exceptions": "ModelHTTPError",
}
_MOST_CAUSES = 100


@dataclass(frozen=True, slots=True)
class _Failure:
    asked: list[object]
    call: ModelCall
    ended_at: float


class FailedCalls:
    """The failures that are unresolved, whatever the order in which parallel calls end.

    An outage is resolved when the agent asks the same again. A request that was refused for its
    content is resolved when the agent asks anything else.
    """

    def __init__(self) -> None:
        self._unresolved: list[_Failure] = []
        self._refusal: str | None = None
        self._refused_transport: str | None = None

    @property
    def refusal(self) -> str | None:
        """Why the gateway itself refused a request, if it did."""
        return self._refusal or self._refused_transport

    def refuse(self, reason: str, has_fallback: bool) -> None:
        """Note the gateway's own refusal. Only one that has a fallback is resolved, by any call."""
        if has_fallback:
            self._refused_transport = reason
        else:
            self._refusal = self._refusal or reason

    @property
    def worst(self) -> ModelCall | None:
        """A failure that is not the agent's own doing, or else its latest own one."""
        calls = [failure.call for failure in reversed(self._unresolved)]
        return min(calls, key=lambda call: call.is_final, default=None)

    @property
    def outage(self) -> ModelCall | None:
        return next((one.call for one in self._unresolved if _is_outage(one.call)), None)

    def begin(self, messages: Sequence[Message], at: float | None = None) -> None:
        """Note a new request, which takes the place of one failed request that it repeats."""
        self._refused_transport = None
        if not self._unresolved:
            return
        asked = [identity(message) for message in messages]
        earlier = [one for one in self._unresolved if at is None or one.ended_at <= at]
        outages = [one for one in earlier if _is_outage(one.call)]
        repeated = [one for one in outages if asked[: len(one.asked)] == one.asked]
        refused = [one for one in earlier if not _is_outage(one.call)]
        for failure in (*repeated[:1], *refused):
            self._unresolved.remove(failure)

    def add(self, messages: Sequence[Message], call: ModelCall, at: float | None = None) -> None:
        """Note a request that has failed, after all our retries."""
        asked = [identity(message) for message in messages]
        self._unresolved.append(_Failure(asked, call, at or time.time()))

    def clear(self) -> None:
        self._unresolved.clear()


def _is_outage(call: ModelCall) -> bool:
    return not call.is_final and call.cause is not Cause.REJECTED


def provider_error_in(error: BaseException) -> BaseException | None:
    """Find an error of a provider's SDK behind this one. A bad request (400) is the agent's."""
    imported = (getattr(sys.modules.get(sdk), name, None) for sdk, name in _SDK_ERRORS.items())
    classes: tuple[type, ...] = tuple(filter(None, imported))
    pending, seen = [error], 0
    while pending and seen < _MOST_CAUSES:
        current, seen = pending.pop(), seen + 1
        if isinstance(current, classes):
            status = getattr(current, "status_code", None) or getattr(current, "code", None)
            if status != 400:
                return current
            continue
        if isinstance(current, BaseExceptionGroup):
            pending += current.exceptions
        if cause := current.__cause__ or current.__context__:
            pending.append(cause)
    return None
