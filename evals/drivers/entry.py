"""Running the user's own agent function in place of our loop."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator
from functools import partial

from evals.core.agent import Agent
from evals.core.trace import Shortage, StopReason, TrialEnded
from evals.drivers.context import Context, take_state
from evals.drivers.driver import User
from evals.drivers.failed_calls import provider_error_in
from evals.drivers.own import Conversation, Crashed, Input, OwnAgentDriver
from evals.drivers.spans import TrialSpans
from evals.secrets import hide_in_error
from evals.tools.function import render
from evals.traces.spans.otlp import RawSpan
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
        async with _passing_spans_to(conversation.spans), time_limit(None, supervisor.watch):
            arguments = [said, context][: self._arguments]
            outcome = await call_user_code(partial(self._function, *arguments))
        take_state(context, conversation.trial)
        error = outcome.error
        if error is not None:
            if is_shortage(error):
                raise Shortage(describe(error))
            conversation.spans.note_failures()
            if not supervisor.failed_calls.worst and (cause := provider_error_in(error)):
                raise TrialEnded(StopReason.ERROR, hide_in_error(describe(cause), ()))
            raise Crashed(describe(error))
        try:
            return "" if outcome.value is None else render(outcome.value)[0]
        except Exception:
            return str(outcome.value)


@contextlib.asynccontextmanager
async def _passing_spans_to(spans: TrialSpans) -> AsyncIterator[None]:
    from evals.traces.spans.listening import listening  # brings OpenTelemetry with it

    ended: asyncio.Queue[RawSpan | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def on_span(span: RawSpan) -> None:
        with contextlib.suppress(RuntimeError):  # the command is over
            loop.call_soon_threadsafe(ended.put_nowait, span)

    async def pass_on() -> None:
        while span := await ended.get():
            await spans.take([span])

    passing = asyncio.create_task(pass_on())
    try:
        with listening(on_span):
            yield
    finally:
        ended.put_nowait(None)
        await passing
