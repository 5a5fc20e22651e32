"""Running the user's own agent function in place of our loop."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial

from evals.core.agent import Agent
from evals.core.events import Cause, Event, ModelCall
from evals.core.trace import Shortage, StopReason, TrialEnded
from evals.drivers.context import Context, take_state
from evals.drivers.driver import User
from evals.drivers.failed_calls import FailedCalls, provider_error_in
from evals.drivers.own import Conversation, Crashed, Input, OwnAgentDriver
from evals.drivers.supervisor import Supervisor
from evals.drivers.trial import LiveTrial
from evals.models.failures import http_failure
from evals.secrets import hide_in_error
from evals.tools.function import render
from evals.traces.builder import identity
from evals.traces.spans.events import events_of
from evals.traces.spans.span_data import SpanData
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject
from evals.util.modules import load_function
from evals.util.origin import Origin
from evals.util.resources import is_shortage
from evals.util.user_calls import call_user_code, time_limit


class EntryDriver(OwnAgentDriver):
    replaces_prompt = False

    def __init__(self, settings: Agent, origin: Origin) -> None:
        super().__init__(settings, origin)
        with origin.at("entry").blamed():
            source = settings.entry
            self._function = source if callable(source) else load_function(str(source))
            self._arguments = len(inspect.signature(self._function).parameters)
            if self._arguments not in (1, 2):
                raise InputError("the entry must take (input) or (input, context).")
        self._contexts: dict[str, Context] = {}

    def as_json(self) -> JsonObject:
        return {**super().as_json(), "entry": getattr(self._function, "__name__", "entry")}

    async def converse(self, conversation: Conversation, user: User) -> str:
        is_async = inspect.iscoroutinefunction(self._function)
        self._contexts[conversation.id] = Context(conversation, is_async)
        if self._arguments == 2:
            conversation.trial.state_source = "tools"
        try:
            return await super().converse(conversation, user)
        finally:
            del self._contexts[conversation.id]

    async def take_turn(self, conversation: Conversation, said: Input) -> str:
        supervisor, context = conversation.supervisor, self._contexts[conversation.id]
        async with _recording_spans(supervisor), time_limit(None, supervisor.watch):
            arguments = [said, context][: self._arguments]
            outcome = await call_user_code(partial(self._function, *arguments))
        take_state(context, conversation.trial)
        error = outcome.error
        if error is not None:
            if is_shortage(error):
                raise Shortage(describe(error))
            if not supervisor.failed_calls.worst and (cause := provider_error_in(error)):
                raise TrialEnded(StopReason.ERROR, hide_in_error(describe(cause), ()))
            raise Crashed(describe(error))
        try:
            return "" if outcome.value is None else render(outcome.value)[0]
        except Exception:
            return str(outcome.value)


@contextlib.asynccontextmanager
async def _recording_spans(supervisor: Supervisor) -> AsyncIterator[None]:
    from evals.traces.spans.listening import listening  # brings OpenTelemetry with it

    spans: asyncio.Queue[SpanData | None] = asyncio.Queue()
    loop, trial = asyncio.get_running_loop(), supervisor.trial
    recorded: list[float] = []

    def on_span(span: SpanData) -> None:
        with contextlib.suppress(RuntimeError):  # the command is over
            loop.call_soon_threadsafe(spans.put_nowait, span)

    async def record() -> None:
        while span := await spans.get():
            if span.is_model_call:
                if _is_known(span, [*supervisor.call_times, *recorded], trial):
                    continue
                recorded.append(span.started_at)
            events = [_priced(event, trial) for event in events_of(span, supervisor.history)]
            if events and isinstance(events[-1], ModelCall):
                _note_outcome(span, events[-1], supervisor.failed_calls)
            if events:
                await trial.journal.add(*events)

    recording = asyncio.create_task(record())
    try:
        with listening(on_span):
            yield
    finally:
        spans.put_nowait(None)
        await recording


def _is_known(span: SpanData, starts: Sequence[float], trial: LiveTrial) -> bool:
    """Return whether the gateway or an inner span has already recorded this span's call."""
    if not any(0 <= start - span.started_at <= span.duration_ms / 1000 for start in starts):
        return False
    reply = span.reply
    if reply is None:
        return True
    calls = (event for event in trial.journal.events if isinstance(event, ModelCall))
    return any(call.message and identity(call.message) == identity(reply) for call in calls)


def _priced(event: Event, trial: LiveTrial) -> Event:
    if not isinstance(event, ModelCall):
        return event
    if event.error:
        return replace(event, error=hide_in_error(event.error, ()))
    return replace(event, cost_usd=trial.agent.model.cost(event.usage, None, event.model))


def _note_outcome(span: SpanData, call: ModelCall, failed_calls: FailedCalls) -> None:
    """Note a span's request. Its failure is an outage unless the provider blames the request."""
    failed_calls.begin(span.sent, span.started_at)
    if call.error:
        failed = replace(call, cause=http_failure(400, call.error).cause)
        if not failed.is_final:
            failed = replace(call, cause=Cause.TRANSIENT)
        failed_calls.add(span.sent, failed, span.ended_at)
