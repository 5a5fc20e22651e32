"""A model as the loop sees it: one interface over transports, protocols and prices."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from evals.core.agent import NO_MODEL, ModelSettings
from evals.core.events import Cause, ModelCall
from evals.core.jsontext import JsonObject
from evals.core.request import Frame, Request, ToolSchema
from evals.core.secrets import hide_in_error
from evals.core.usage import Usage
from evals.models.catalog import Listing
from evals.models.endpoint import Endpoint
from evals.models.failures import ModelError
from evals.models.protocols import PROTOCOLS, request_body
from evals.models.replies import Reply, read_reply
from evals.models.transport import NoTransport, Transport

# After this many requests in a row have used up their retries, the provider counts as down.
MOST_FAILURES_IN_A_ROW = 10


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        """Raises InputError for settings that cannot work. Makes no request."""
        self.settings = settings
        self.name = settings.model
        self.stopped: str | None = None
        """Set, to the reason, once no further request can succeed."""
        endpoint = Endpoint.of(settings)
        self._secrets = endpoint.secrets
        self._transport = _transport(settings, endpoint)
        self._listing = Listing(settings.model)
        self._is_open = False
        self._has_answered = False
        self._failures_in_a_row = 0

    @property
    def priced(self) -> bool:
        return (self.settings.price or self._listing.price()) is not None

    @property
    def context_window(self) -> int | None:
        return self._listing.context_window

    def frame(self, tools: Sequence[ToolSchema] = ()) -> Frame:
        protocol, vision = self.settings.tool_protocol, self.settings.vision
        return Frame(
            protocol=protocol,
            tools=tuple(tools),
            params=self.settings.request_params,
            vision=self._listing.vision if vision is None else vision,
            instructions=PROTOCOLS[protocol].instructions(tools),
        )

    async def open(self) -> None:
        try:
            if not self._is_open:
                await self._transport.open()
                self._is_open = True
        except ModelError as error:
            self.stopped = hide_in_error(str(error), self._secrets)

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            await self._transport.close()

    async def attempt(
        self, request: Request, blank: ModelCall, time_left: float
    ) -> tuple[ModelCall, float | None]:
        """Send the request once, and fill in `blank` with what came of it, a failure included.

        The second value is the seconds to wait before trying again, or None not to.
        """
        async with self._transport.turn():
            started_at, start = time.time(), time.perf_counter()
            try:
                reply, cost = await self._send(request, time_left)
                outcome: JsonObject = {"message": reply.message, "finish": reply.finish}
                outcome |= {"usage": reply.usage, "cost_usd": cost}
                self._has_answered, self._failures_in_a_row, retry_in = True, 0, None
            except ModelError as error:
                text = hide_in_error(str(error), self._secrets)
                outcome = {"error": text, "cause": error.cause}
                retry_in = self._after(
                    ModelError(error.cause, text, error.retry_after), blank.attempt
                )
        milliseconds = (time.perf_counter() - start) * 1000
        return replace(blank, started_at=started_at, duration_ms=milliseconds, **outcome), retry_in

    async def _send(self, request: Request, time_left: float) -> tuple[Reply, float | None]:
        patience = self.settings.request_timeout
        try:
            async with asyncio.timeout(min(time_left, patience)):
                response = await self._transport.send(request_body(request))
        except TimeoutError:
            if time_left <= patience:
                raise ModelError(Cause.OUT_OF_TIME, "The trial's time ran out.") from None
            raise ModelError(Cause.TRANSIENT, f"No reply within {patience:g} s.") from None
        try:
            reply = read_reply(response.body, request.frame)
        except ValueError as error:
            raise ModelError(Cause.REJECTED, f"The reply cannot be read: {error}.") from error
        return reply, self._cost(reply.usage, response.cost_usd)

    def _cost(self, usage: Usage, reported: float | None) -> float | None:
        if self.settings.price:
            return self.settings.price.cost(usage)
        if usage.input_tokens is None:
            return None
        listed = self._listing.price(usage.input_tokens)
        return reported or (listed.cost(usage) if listed else None)

    def _after(self, error: ModelError, number: int) -> float | None:
        """Note a failure, and decide whether to retry."""
        if error.cause is Cause.FATAL:
            self.stopped = str(error)
        if self.stopped or not error.retryable:
            return None
        if number <= self.settings.retries:
            return error.backoff(number)
        self._failures_in_a_row += 1
        if error.cause is Cause.UNREACHABLE and not self._has_answered:
            self.stopped = f"The endpoint cannot be reached ({error})"
        elif self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            self.stopped = f"The provider keeps failing ({error})"
        return None


def _transport(settings: ModelSettings, endpoint: Endpoint) -> Transport:
    """Each transport is imported when chosen, as each brings a heavy library."""
    if settings.model == NO_MODEL:
        return NoTransport()
    if settings.provider == "local":
        from evals.models.embedded import EmbeddedTransport

        return EmbeddedTransport(settings.model, settings.params)
    if settings.provider == "openai" and settings.base_url and not settings.transport:
        from evals.models.direct import DirectTransport

        return DirectTransport(settings.model, endpoint)
    from evals.models.via_litellm import LitellmTransport

    return LitellmTransport(settings.model, endpoint, settings.request_timeout)
