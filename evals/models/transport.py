"""What all transports have in common: an endpoint, a request and a response."""

import base64
import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import unquote, urlsplit

from evals.core.events import Cause
from evals.core.model_settings import ModelSettings
from evals.models.failures import ModelError, failure_within
from evals.models.replies import reported_cost
from evals.secrets import secrets_in
from evals.traces.usage import usage_in
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject

OnProgress = Callable[[], None]
"""Called when a part of a response has come, which shows that the request is alive."""

TOKEN_LIMIT_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# At 60 tokens a second, a longer reply would outlast the default `request_timeout`.
LONGEST_UNSTREAMED = 16_384


@dataclass(frozen=True, slots=True)
class Response:
    body: JsonObject
    """In OpenAI's chat completion format."""
    cost_usd: float | None = None


class Transport:
    """Carries one request and its response. It never retries, and fails with ModelError.

    A constructor checks its settings and raises InputError; anything slow waits for `open`.
    This base class serves an agent that names no model.
    """

    async def open(self) -> None:
        pass

    async def send(self, body: JsonObject, on_progress: OnProgress) -> Response:
        """Send a request in OpenAI's chat format; the transport adds the model's name."""
        raise ModelError(Cause.FATAL, 'The agent asked our model, but its file names no "model".')

    async def close(self) -> None:
        pass

    def turn(self) -> contextlib.AbstractAsyncContextManager[object]:
        """Return a lock to hold around `send`. The wait for it is not charged to the trial."""
        return contextlib.nullcontext()


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str | None
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)
    """All that must be hidden if the provider echoes it."""

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        url, key = settings.base_url, _key(settings)
        headers = {k: str(v) for k, v in settings.params.get("extra_headers", {}).items()}
        parts = urlsplit(url or "")
        if "@" in parts.netloc:
            login, _, host = parts.netloc.rpartition("@")
            url = parts._replace(netloc=host).geturl()
            if not key:
                encoded = base64.b64encode(unquote(login).encode()).decode()
                headers["Authorization"] = f"Basic {encoded}"
        given = {"url": settings.base_url, "params": settings.params, "api_key": key}
        return cls(url, key, headers, secrets_in({**given, "headers": headers}))


def missing_key(model: str, variables: Sequence[str]) -> InputError:
    return InputError(
        f"{model} needs an API key. Set {' or '.join(variables)} in the environment or in "
        '.env, or name another variable in "api_key_env".'
    )


def _key(settings: ModelSettings) -> str | None:
    if settings.api_key_env is None:
        return str(settings.params.get("api_key") or "") or None
    if key := os.environ.get(settings.api_key_env, "").strip():
        return key
    raise InputError(
        f"the API key is missing. Set {settings.api_key_env} in the environment or in .env."
    )


async def ask(transport: Transport, body: JsonObject, on_progress: OnProgress) -> Response:
    """Send a chat request, streamed if it may be long, and raise a failure in its response."""
    is_long = (max_tokens_of(body) or 0) > LONGEST_UNSTREAMED
    if body.get("stream", is_long) and "prompt" not in body:
        body = {**body, "stream": True, "stream_options": {"include_usage": True}}
    elif "stream" in body:
        body = {**body, "stream": False}
    response = await transport.send(body, on_progress)
    if failure := failure_within(response.body):
        if response.body.get("usage"):
            failure.usage = usage_in(response.body)
        raise failure
    cost = reported_cost(response.body)
    return response if cost is None else replace(response, cost_usd=cost)


def max_tokens_of(body: JsonObject) -> int | None:
    limit = next(filter(None, map(body.get, TOKEN_LIMIT_KEYS)), None)
    if isinstance(body.get("generationConfig"), dict):
        limit = body["generationConfig"].get("maxOutputTokens")
    return limit if isinstance(limit, int) else None
