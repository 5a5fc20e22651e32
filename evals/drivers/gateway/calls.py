"""One trial's requests at the gateway: the agent's settings applied, and each made into events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evals.core.events import AGENT, Cause, EventRange, ModelCall, Source, ToolCall
from evals.core.messages import Message
from evals.core.model_settings import NO_MODEL
from evals.core.request import Frame, RawRequest
from evals.core.trace import TrialEnded, stop_reason_of
from evals.drivers.gateway.embeddings import ask_for_embedding
from evals.drivers.gateway.stored_responses import check_fork
from evals.drivers.gateway.stray_calls import add_stray_calls
from evals.drivers.roles import BarePrompt, LoadedRole
from evals.drivers.supervisor import Supervisor
from evals.models.wire import WIRES
from evals.models.wire.format import BAD_SHAPE, Wire
from evals.models.wire.stored import document_of, first_base, sent_json
from evals.traces.tool_schemas import read_tools, tools_added
from evals.util import jsontext
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject

_RECENT_EVENTS = 16
"""A history that was cut may still hold their texts, where equal replies hide which it kept."""


class GatewayCalls:
    def __init__(self, supervisor: Supervisor, prompt: BarePrompt | None = None) -> None:
        self.supervisor, self.model = supervisor, supervisor.trial.agent.model
        self.access = supervisor.trial.journal.access
        self._trial, self._settings = supervisor.trial, supervisor.trial.agent.settings
        self._prompt = prompt
        self._first_replaced: str | None = None
        self._bodies: dict[int, JsonObject] = {}
        self._known_items: dict[str, list[Any]] = {}
        self._frame = Frame()
        self._tools: list[JsonObject] = []
        self._requested = 0

    async def answer(self, wire: str, raw: RawRequest) -> ModelCall:
        """Answer a request. Raises TrialEnded, or InputError for a body that is no request."""
        return await self.supervisor.track(self._ask(wire, raw))

    async def embed(self, format: str, raw: RawRequest) -> ModelCall:
        return await self.supervisor.track(ask_for_embedding(self.supervisor, format, raw))

    async def _ask(self, wire: str, raw: RawRequest) -> ModelCall:
        try:
            role, raw, messages = self._with_settings(WIRES[wire], raw)
            frame = self._frame_of(wire, raw.whole or raw.body)
        except BAD_SHAPE as error:
            problem = f"This is no request in the {wire} format: {describe(error)}"
            raise InputError(problem) from error
        supervisor, journal = self.supervisor, self._trial.journal
        new, context = supervisor.history.place(messages, supervisor.step)
        if new:
            await self._trial.add_seen(*new)
        if self._trial.fault:
            raw = self._with_fault(WIRES[wire], raw, context)
        body, sent = self._as_stored(frame, raw.body, context)
        first, last = (messages[0].content, messages[-1].content) if messages else ("", "")
        sent |= {"first": jsontext.digest(first), "last": jsontext.digest(last)}
        # Calls side by side may come in another order than a fork's parent had them.
        step = supervisor.take_step(journal.step_in_parent(first, last))
        supervisor.failed_calls.begin(messages)
        try:
            call = await self._trial.ask_with(
                frame, context, step, AGENT, raw, sent, role.model, role.name
            )
        finally:
            supervisor.end_step(step)
        if call.message is None:
            supervisor.failed_calls.add(messages, call)
            await add_stray_calls(supervisor, call)
        check_fork(call, raw.body)
        is_not_recorded = call.error and call.source is Source.REPLAY and not call.is_final
        if call.cause in (Cause.OUT_OF_TIME, Cause.UNTRANSLATABLE) or is_not_recorded:
            raise TrialEnded(stop_reason_of(call), call.error)
        if call.message:
            self._remember(call, call.message, body, raw)
            await self._check_tool_calls(call.message, step)
        return call

    def _with_settings(
        self, wire: Wire, raw: RawRequest
    ) -> tuple[LoadedRole, RawRequest, list[Message]]:
        """Return a request's role, the request with that role's settings, and its messages."""
        body = raw.body
        messages = wire.read_history(wire.written_out(body, self._known_items))
        role = self._trial.agent.role_of(messages)
        new_prompt = self._new_prompt(role, messages)
        if new_prompt:
            body = wire.with_system(body, *new_prompt)
            messages = wire.read_history(wire.written_out(body, self._known_items))
        for old, new in self._trial.agent.cuts_in(messages).items():
            body = wire.with_system(body, old, new)
            messages = wire.read_history(wire.written_out(body, self._known_items))
        if role.tool_descriptions and (body.get("tools") or tools_added(body)):
            body = wire.with_descriptions(body, role.tool_descriptions)
        settings = role.model.settings
        if settings.model != NO_MODEL:
            body = {**body, "model": settings.model.partition("/")[2] or settings.model}
        params = {k: v for k, v in settings.request_params.items() if k in settings.params}
        if params:
            body = wire.with_params(body, _in_body(params))
        if settings.prompt_cache:
            body = wire.with_prompt_cache(body, raw.data or b"")
        raw = self._with_body(wire, raw, body)
        return role, replace(raw, holds_calls=self._trial.guard.may_refuse_calls), messages

    def _with_body(self, wire: Wire, raw: RawRequest, body: JsonObject) -> RawRequest:
        whole = wire.written_out(body, self._known_items)
        data = raw.data if body is raw.body else None
        return replace(raw, body=body, whole=None if whole is body else whole, data=data)

    def _with_fault(self, wire: Wire, raw: RawRequest, context: Sequence[EventRange]) -> RawRequest:
        """Put what the fault tells the model in place of the result that it struck."""
        events = self._trial.journal.events
        held = [events[position] for start, end in context for position in range(start, end)]
        # A body that refers to earlier replies by id holds only the end of the history.
        referred_to = len(held) - len(wire.read_history(raw.body)) if raw.whole else 0
        texts = {}
        for index, event in enumerate(held):
            if isinstance(event, ToolCall) and event.told is not None:
                texts[index - referred_to] = event.told
        return self._with_body(wire, raw, wire.with_results(raw.body, texts)) if texts else raw

    def _new_prompt(self, role: LoadedRole, messages: Sequence[Message]) -> tuple[str, str] | None:
        """Return the request's system prompt and the one to send in its place, if there is one."""
        if role.prompt:
            return role.prompt_to_replace(messages).content, role.prompt
        if self._prompt is None:
            return None
        old = next((message.content for message in messages if message.role == "system"), None)
        if not old:
            return None
        self._first_replaced = self._first_replaced or old
        is_continued = any(message.role == "assistant" for message in messages)
        self._prompt.check(old, self._first_replaced, is_continued)
        return old, self._prompt.text

    def _frame_of(self, wire: str, body: JsonObject) -> Frame:
        params = {"tools": body["tools"]} if "tools" in body else {}
        tools = [*(body.get("tools") or ()), *tools_added(body)]
        if (self._frame.protocol, self._frame.params, self._tools) != (wire, params, tools):
            self._frame, self._tools = Frame(wire, read_tools(tools), params), tools
        return self._frame

    def _as_stored(
        self, frame: Frame, body: JsonObject, context: Sequence[EventRange]
    ) -> tuple[JsonObject, JsonObject]:
        """Return the body, sharing objects with an earlier one, and its change to that one."""
        events = self._trial.journal.events
        positions = [position for start, end in context for position in range(start, end)]
        base_at = next((p for p in reversed(positions) if p in self._bodies), None)
        base = first_base(frame) if base_at is None else self._bodies[base_at]
        body = {key: _sharing(base.get(key), value) for key, value in body.items()}
        recent = range(max(len(events) - _RECENT_EVENTS, 0), len(events))
        near = {}
        for position in reversed([*recent, *positions]):
            message = events[position].message
            if message:
                near[position] = message
        return body, sent_json(body, base, base_at, near)

    def _remember(self, call: ModelCall, reply: Message, body: JsonObject, raw: RawRequest) -> None:
        events = self._trial.journal.events
        self._bodies[next(p for p in reversed(range(len(events))) if events[p] is call)] = body
        referable_items = WIRES[call.frame.protocol].referable_items
        if referable_items:
            self._known_items |= referable_items(document_of(reply, body), raw.whole or body)

    async def _check_tool_calls(self, reply: Message, step: int) -> None:
        """End the trial before the agent gets a reply whose calls must not run."""
        refusal = await self._trial.guard.refuse_calls(reply.requests, step, self._requested)
        self._requested += len(reply.requests)
        if refusal:
            raise TrialEnded(refusal)


def _in_body(params: JsonObject) -> JsonObject:
    """Return an agent's parameters as keys of a body. Whether to stream is the client's choice."""
    params = {**params, **params.get("extra_body", {})}
    return {key: value for key, value in params.items() if key not in ("extra_body", "stream")}


def _sharing(old: Any, new: Any) -> Any:
    """Reuse the old list's equal items, which saves memory and later comparisons."""
    if isinstance(old, list) and isinstance(new, list):
        return [*(a if a == b else b for a, b in zip(old, new, strict=False)), *new[len(old) :]]
    return new
