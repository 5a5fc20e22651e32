"""A model as the loop sees it: one interface over transports, protocols, prices and limits."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from evals.core.events import AGENT, EMBEDDING, Cause, Finish, ModelCall, Usage, total
from evals.core.model_settings import NO_MODEL, ModelSettings, Price
from evals.core.request import Frame, Request, ToolSchema
from evals.models import embeddings
from evals.models.catalog import all_entries, listing_of
from evals.models.failures import ModelError, RetryPolicy
from evals.models.limits import Budget, RequestTimer, Spend, Throttle
from evals.models.pricing import cost_of
from evals.models.protocols import PROTOCOLS, request_body, response_format, schema_in_words
from evals.models.replies import Reply, read_reply, refused_call
from evals.models.transport import Endpoint, OnProgress, Transport, ask, max_tokens_of
from evals.secrets import hide_in_error, request_settings, secrets_in
from evals.util import jsontext
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.waits import waiting_for

if TYPE_CHECKING:
    from evals.models.forwarding import Forwarder

# What is reserved for a reply's length where no `max_tokens` bounds it.
ASSUMED_OUTPUT_TOKENS = 4096

# Params that are addressed to litellm itself, or whose use only litellm can price.
_LITELLM_PARAMS = {
    *("drop_params", "additional_drop_params", "allowed_openai_params", "mock_response"),
    *("organization", "headers", "extra_query", "ssl_verify", "custom_llm_provider", "base_model"),
    *("caching", "fallbacks", "input_cost_per_token", "output_cost_per_token", "reasoning_summary"),
    *("web_search_options", "audio", "modalities"),
}

Attempt = tuple[ModelCall, float | None]
"""A call, and the seconds to wait before trying again; None not to."""


class Model:
    def __init__(
        self, settings: ModelSettings, throttle: Throttle, budget: Budget | None, offline: bool
    ) -> None:
        """Raises InputError for settings that cannot work. Makes no request."""
        self.settings = settings
        self.name = settings.model
        self._endpoint = endpoint = None if offline else Endpoint.of(settings)
        self.secrets = endpoint.secrets if endpoint else []
        self._transport = _transport(settings, endpoint)
        self._forwarder: Forwarder | None = None
        self._listing = listing_of(settings.model)
        self.context_window = self._listing.context_window
        self._throttle, self._budget = throttle, budget
        self._retry_policy = RetryPolicy(settings.retries)
        self._most_tokens: tuple[int, int] | None = None
        """The most input and output tokens of any reply so far."""
        self._is_open = False

    @property
    def stopped(self) -> str | None:
        """Why no further request can succeed, if so."""
        return self._retry_policy.stopped

    @property
    def forwarder(self) -> "Forwarder | None":
        """What sends on the requests of a user's own agent. None where no request may be made."""
        if self._endpoint and not self._forwarder:
            from evals.models.forwarding import Forwarder  # brings aiohttp with it

            self._forwarder = Forwarder(self.settings, self._endpoint, self._transport)
        return self._forwarder

    def price(self, input_tokens: int = 0, name: str | None = None) -> Price | None:
        """Return the price. `name` is the model that a user's own agent asked for, if any."""
        return self.settings.price or listing_of(name or self.name).price(input_tokens)

    @property
    def takes_schema(self) -> bool:
        """Whether it is known to have structured output."""
        return self._listing.takes_schema and self.settings.tool_protocol == "native"

    def takes(self, kind: str) -> bool | None:
        """Return whether it can be sent an image or a PDF; None if nobody knows."""
        settings, listing = self.settings, self._listing
        if settings.provider == "local" or settings.tool_protocol == "completion":
            return False
        if settings.vision is not None or not listing.is_listed:
            return settings.vision
        return listing.takes_pdfs if kind == "PDF" else listing.vision

    def frame(self, tools: Sequence[ToolSchema] = (), schema: JsonObject | None = None) -> Frame:
        """Build the parts that all requests with these tools and this answer schema share."""
        protocol, vision = self.settings.tool_protocol, self.settings.vision
        params = self.settings.request_params
        instructions = PROTOCOLS[protocol].instructions(tools)
        # Structured output leaves no room for a written call.
        writes_calls = protocol == "text" and (tools or self.settings.provider == "local")
        if schema is not None and (writes_calls or protocol == "completion"):
            instructions = f"{instructions}\n\n{schema_in_words(schema)}".lstrip()
        elif schema is not None:
            params = {"response_format": response_format(schema), **params}
        if vision is None:
            vision = self._listing.vision
        return Frame(protocol, tuple(tools), params, vision, instructions)

    async def open(self) -> None:
        try:
            if not self._is_open:
                await self._transport.open()
                self._is_open = True
        except ModelError as error:
            self._retry_policy.stopped = hide_in_error(str(error), self.secrets)

    async def close(self) -> None:
        if self._forwarder:
            await self._forwarder.close()
        if self._is_open:
            self._is_open = False
            await self._transport.close()

    async def attempt(self, request: Request, blank: ModelCall, time_left: float) -> Attempt:
        """Send the request once, and fill in `blank` with what came of it, a failure included."""
        body = request_body(request)
        if self._budget is None:
            return await self._throttled(request, body, blank, time_left)
        if self._budget.usd and self.name == NO_MODEL and not self.price(name=blank.model):
            self._retry_policy.stopped = _no_price(blank.model, blank.purpose)

        def estimate() -> Spend | None:
            return self._worst_case(body, blank.model) if self._most_tokens else None

        with waiting_for("room in the budget, which other calls hold"):
            held = await self._budget.reserve(estimate)
        actual = Spend()
        try:
            call, retry_in = await self._throttled(request, body, blank, time_left)
            if call.finish:
                actual = self._spend_of(call, body)
        finally:
            self._budget.settle(held, actual)
        return call, retry_in

    async def _throttled(
        self, request: Request, body: JsonObject, blank: ModelCall, time_left: float
    ) -> Attempt:
        expected = 0
        if self._throttle.counts_tokens:
            expected = len(jsontext.compact(body)) // 4 + (max_tokens_of(body) or 0)
        with waiting_for(f"the rate limit of {blank.model}"):
            ticket = await self._throttle.enter(expected)
        call = blank
        try:
            with waiting_for(f"a reply of {blank.model}"):
                async with self._transport.turn():
                    call, retry_in = await self._timed(request, body, blank, time_left)
        finally:
            self._throttle.leave(ticket, _tokens(call.usage), call.cause is Cause.RATE_LIMIT)
        return call, retry_in

    async def _timed(
        self, request: Request, body: JsonObject, blank: ModelCall, time_left: float
    ) -> Attempt:
        started_at, start = time.time(), time.perf_counter()
        retry_in = None
        try:
            outcome = await self._send(request, body, blank.model, time_left)
            self._retry_policy.answered(time.time())
        except ModelError as error:
            sent = secrets_in(request_settings(request.raw.body)) if request.raw else []
            text = hide_in_error(str(error), [*self.secrets, *sent])
            outcome = {"error": text, "cause": error.cause}
            hidden = ModelError(error.cause, text, error.retry_after)
            retry_in = self._retry_policy.failed(hidden, blank)
            if request.raw and self._forwarder and self._forwarder.has_begun:
                retry_in = None
            if error.usage:
                cost = self.cost(error.usage, None, blank.model)
                outcome |= {"usage": error.usage, "cost_usd": cost, "finish": Finish.NO_CHOICES}
        milliseconds = (time.perf_counter() - start) * 1000
        return replace(blank, started_at=started_at, duration_ms=milliseconds, **outcome), retry_in

    async def _send(
        self, request: Request, body: JsonObject, name: str, time_left: float
    ) -> JsonObject:
        if self.stopped:  # while this request waited for its turn
            raise ModelError(Cause.FATAL, self.stopped)
        timer = RequestTimer(self.settings.request_timeout, time_left)
        try:
            async with timer.limit:
                reply, reported = await self._exchange(request, body, timer.on_progress)
        except TimeoutError:
            raise timer.failure() from None
        usage = reply.usage
        most_in, most_out = self._most_tokens or (0, 0)
        self._most_tokens = (
            max(most_in, usage.input_tokens or 0),
            max(most_out, usage.output_tokens or 0),
        )
        cost = self.cost(usage, reported, name)
        return {"message": reply.message, "finish": reply.finish, "usage": usage, "cost_usd": cost}

    async def _exchange(
        self, request: Request, body: JsonObject, on_progress: OnProgress
    ) -> tuple[Reply, float | None]:
        if request.raw and self.forwarder:
            if request.frame.protocol in embeddings.FORMATS:
                return await embeddings.embed(self.forwarder, request.frame.protocol, request.raw)
            return await self.forwarder.send(request.frame.protocol, request.raw, on_progress)
        try:
            response = await ask(self._transport, body, on_progress)
            return read_reply(response.body, request.frame), response.cost_usd
        except ModelError as error:
            if error.cause is not Cause.BAD_CALL:
                raise
            return refused_call(error, request.frame), None
        except ValueError as error:
            raise ModelError(Cause.REJECTED, f"The reply cannot be read: {error}.") from error

    def cost(self, usage: Usage, reported: float | None, name: str) -> float | None:
        """Price a call by the agent's own `price`, or else as reported, or else by the list."""
        if reported is not None and not self.settings.price:
            return reported
        return cost_of(usage, listing_of(name or self.name), self.settings.price)

    def least_cost(self, call: ModelCall) -> float:
        """Return a call's cost or, if a charge has no price, that of its tokens."""
        if call.full_cost_usd is not None or not call.usage.charges:
            return call.full_cost_usd or 0
        return self.cost(replace(call.usage, charges={}), None, call.model) or 0

    def _spend_of(self, call: ModelCall, body: JsonObject) -> Spend:
        """Return what a call takes from the budget: the worst case, where it gives no usage."""
        tokens = _tokens(call.usage)
        if tokens and call.cost_usd is not None:
            return Spend(call.cost_usd, tokens)
        worst = self._worst_case(body, call.model)
        usd = worst.usd if call.cost_usd is None else call.cost_usd
        return Spend(usd, tokens or worst.tokens)

    def _worst_case(self, body: JsonObject, name: str) -> Spend:
        """Estimate a token for each byte, or the most seen so far, as providers add their own."""
        most_in, most_out = self._most_tokens or (0, 0)
        tokens_in = max(len(jsontext.compact(body).encode()), most_in)
        tokens_out = max(max_tokens_of(body) or ASSUMED_OUTPUT_TOKENS, most_out)
        price = self.price(tokens_in, name)
        usd = price and price.cost(Usage(tokens_in, tokens_out))
        return Spend(usd or 0, tokens_in + tokens_out)


def _tokens(usage: Usage) -> int | None:
    return total([usage.input_tokens, usage.output_tokens])


def price_key(purpose: str) -> str:
    """Say where the price of a call for this purpose is given."""
    return 'a "price" under "embeddings"' if purpose == EMBEDDING else 'a "price"'


def _no_price(name: str, purpose: str = AGENT) -> str:
    mend = f"Give it {price_key(purpose)}, or use --budget-tokens."
    return f"{name} has no known price, so --budget cannot hold. {mend}"


def _transport(settings: ModelSettings, endpoint: Endpoint | None) -> Transport:
    """Choose a transport. Each is imported only when chosen, as each brings a heavy library."""
    if endpoint is None or settings.model == NO_MODEL:
        return Transport()
    if settings.provider == "local":
        from evals.models.embedded import EmbeddedTransport

        return EmbeddedTransport(settings.model, settings.params)
    if _needs_litellm(settings):
        from evals.models.via_litellm import LitellmTransport

        return LitellmTransport(settings, endpoint)
    from evals.models.direct import DirectTransport
    from evals.models.openai_api import OpenAITransport

    if settings.base_url:
        return DirectTransport(settings, endpoint)
    return OpenAITransport(settings, endpoint)


def _needs_litellm(settings: ModelSettings) -> bool:
    if settings.provider != "openai" or settings.transport:
        return True
    if settings.base_url and settings.api != "responses":
        return False
    if not _LITELLM_PARAMS.isdisjoint(settings.params):
        return True
    name = settings.model.removeprefix("openai/")
    entry = all_entries().get(name, {})
    # Names that only litellm can resolve, and base models, for which it writes the prompt.
    return name.startswith("responses/") or "alias_of" in entry or entry.get("mode") == "completion"


class ModelPool:
    """Equal settings share a Model, a model at an endpoint shares its limits, and all a budget."""

    def __init__(self, budget: Budget | None = None, offline: bool = False) -> None:
        self.budget = budget
        self._offline = offline
        self._models: dict[str, Model] = {}
        self._throttles: dict[object, Throttle] = {}

    def get(self, settings: ModelSettings) -> Model:
        key = settings.model_dump_json(include=set(ModelSettings.model_fields))
        if key not in self._models:
            limits = (settings.requests_per_minute, settings.tokens_per_minute)
            throttle = self._throttles.setdefault(
                (settings.model, settings.base_url, limits), Throttle(*limits)
            )
            model = Model(settings, throttle, self.budget, self._offline)
            if self.budget and self.budget.usd and settings.model != NO_MODEL and not model.price():
                raise InputError(_no_price(model.name))
            self._models[key] = model
        return self._models[key]

    def all(self) -> list[Model]:
        return list(self._models.values())

    @property
    def stopped(self) -> str | None:
        return next((model.stopped for model in self.all() if model.stopped), None)

    @property
    def used_up(self) -> str | None:
        """Which budget has run out, if one has."""
        return self.budget.used_up if self.budget else None

    @property
    def halted(self) -> str | None:
        """Why no further call should be made, if so."""
        return self.stopped or self.used_up
