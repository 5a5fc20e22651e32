"""Tracing a program that has no dataset and no agent file. Each conversation is a trial."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evals.core.agent import Agent
from evals.core.events import EMBEDDING, Event, ModelCall
from evals.core.request import RawRequest
from evals.core.results import Run, RunKind, RunStatus
from evals.core.task import Task
from evals.core.trace import StopReason, stop_reason_of
from evals.drivers.agent import LoadedAgent
from evals.drivers.command import client_environment, find_program
from evals.drivers.gateway.calls import GatewayCalls
from evals.drivers.gateway.server import Gateway
from evals.drivers.journal import Journal
from evals.drivers.loop import LoopDriver
from evals.drivers.supervisor import Supervisor
from evals.drivers.trial import LiveTrial
from evals.engine.naming import name_roles_of
from evals.engine.session import Session
from evals.interop.conversations import Sorter
from evals.interop.imported import NOT_RECORDED
from evals.models.access import ModelAccess
from evals.models.embeddings import FORMATS
from evals.models.forwarding import Forwarder
from evals.models.limits import Throttle
from evals.models.model import Model
from evals.models.wire import WIRES
from evals.models.wire.format import BAD_SHAPE
from evals.models.wire.stored import document_of
from evals.scoring.verdict import assess
from evals.secrets import request_settings, secrets_in
from evals.store.changes import Changes, new_id, now
from evals.store.locks import claim_run, release_run
from evals.tools.toolbox import Toolbox
from evals.traces.tool_schemas import read_tools
from evals.traces.values import as_text
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin

# The program decides when to give up, and what to try again.
_NO_LIMITS = {"retries": 0, "max_steps": 10**9, "timeout": 10**9, "request_timeout": 10**9}
_EXIT_SECONDS = 5


def capture(
    session: Session, command: Sequence[str], name: str | None, base_url: str | None
) -> tuple[int, str | None]:
    """Run a program behind the gateway. Return its exit code, and the run's id if any."""
    origin = Origin("capture")
    given = {"command": list(command), "base_url": base_url, **_NO_LIMITS}
    settings = origin.validate(Agent, given)
    program = find_program(command[0], os.getcwd())
    model = _CapturedModel(settings, Throttle(None, None), None, offline=False)
    agent = LoadedAgent(settings, model, Toolbox([], {}, 0), model)
    name = name or "capture"
    run = Run(new_id(), session.batch_id, name, "unknown", "captured", now(), RunKind.CAPTURE)
    conversations = _Conversations(session, agent, run)

    async def work() -> int:
        session.writer.hide_also([*LoopDriver(settings, origin).secrets, *model.secrets])
        session.work_resources.callback(release_run, claim_run(session.db, run.id))
        session.work_resources.push_async_callback(model.close)
        session.work_resources.push_async_callback(conversations.end)
        gateway = Gateway()
        await gateway.start()
        session.work_resources.push_async_callback(gateway.close)
        with gateway.serving(conversations) as url:
            return await _run([program, *command[1:]], client_environment(settings, url, run.id))

    return session.execute(work), run.id if conversations.all else None


class _CapturedModel(Model):
    @property
    def stopped(self) -> None:
        """Every request goes out, whatever became of the last."""

    @property
    def forwarder(self) -> Forwarder | None:
        forwarder = super().forwarder
        if forwarder:
            forwarder.sends_usual_key = True  # as the program would have, to its own endpoint
        return forwarder


@dataclass
class _Conversation:
    key: "asyncio.Future[int]"
    calls: GatewayCalls
    waiting: int = 0
    """How many of its requests are under way."""
    is_stored_as_ended: bool = False
    has_embedding: bool = False


class _Conversations:
    def __init__(self, session: Session, agent: LoadedAgent, run: Run) -> None:
        self.model = agent.model
        self.access = ModelAccess()
        self.all: list[_Conversation] = []
        self._session, self._agent, self._run = session, agent, run
        self._sorter = Sorter()
        self._by_number: dict[int, _Conversation] = {}
        self._running_tools: _Conversation | None = None
        """The conversation of the latest reply, if that asked for tools."""
        self._unopened: _Conversation | None = None
        """Holds the embeddings that came before the next conversation's first request."""

    async def embed(self, format: str, raw: RawRequest) -> ModelCall:
        self._session.writer.hide_also(secrets_in(request_settings(raw.body)))
        found = self._running_tools or self._searching(format, raw)
        if found is None:
            found = self._unopened = self._unopened or self._begin("", raw)
        found.has_embedding = True
        call = await found.calls.embed(format, raw)
        if found is self._unopened and not found.is_stored_as_ended:
            await self._end(found)
        return call

    def _searching(self, format: str, raw: RawRequest) -> _Conversation | None:
        """Find the conversation whose question or reply a later stage embeds, to search by it."""
        try:
            inputs = FORMATS[format].read_inputs(raw.body)
        except BAD_SHAPE:  # the gateway's own check says what is wrong
            return None
        last = self._sorter.last
        if last is None or self._unopened or inputs not in ([last.question], [last.answer]):
            return None
        found = self._by_number[last.conversation]
        return None if found.has_embedding else found

    async def answer(self, wire: str, raw: RawRequest) -> ModelCall:
        try:
            messages = WIRES[wire].read_history(raw.body)
            tools = [tool.name for tool in read_tools(raw.body.get("tools"))]
        except BAD_SHAPE as error:
            raise InputError(f"This is no request: {describe(error)}") from error
        self._session.writer.hide_also(secrets_in(request_settings(raw.body)))
        exchange = self._sorter.place(messages, tools, _followed_id(raw.body))
        if exchange.conversation not in self._by_number:
            self._by_number[exchange.conversation] = self._begin(exchange.question, raw)
        found = self._by_number[exchange.conversation]
        found.waiting += 1
        reply, id = None, ""
        try:
            await self._reopen(found)
            call = await found.calls.answer(wire, raw)
            reply = call.message
            if reply:
                id = as_text(raw.body.get("conversation") or document_of(reply, raw.body).get("id"))
        finally:
            found.waiting -= 1
            self._sorter.answer(exchange, reply, id)
        has_calls = reply is not None and len(reply.requests) > len(reply.results)
        self._running_tools = found if has_calls else None
        if not (has_calls or found.waiting):  # it may be over, and we may be killed before we know
            await self._end(found)
        return call

    async def end(self) -> None:
        for conversation in self.all:
            supervisor = conversation.calls.supervisor
            await conversation.key
            unanswered = supervisor.history.unanswered()
            if unanswered or not conversation.is_stored_as_ended or conversation.has_embedding:
                await supervisor.trial.journal.add(*unanswered)
                await self._end(conversation)
        if self.all:
            await name_roles_of(self._session, self._run)
            await self._session.writer.commit(
                lambda db: db.end_run(self._run.id, RunStatus.COMPLETE, now(), None)
            )

    def _begin(self, asked: str, raw: RawRequest) -> _Conversation:
        run, position = self._run, len(self.all)
        task = Task(id=str(position + 1), input=asked if asked.strip() else NOT_RECORDED)
        if self._unopened:
            return self._open(self._unopened, task.input, raw)

        def add(db: Changes) -> int:
            if not position:
                db.add_run(replace(run, model=str(raw.body.get("model"))), ())
            db.add_task(run.id, task, position)
            return db.add_trial(run.id, task.id, 1)

        async def commit(position: int, events: tuple[Event, ...]) -> None:
            trial = await key
            await self._session.writer.commit(lambda db: db.add_events(trial, position, events))

        key = self._session.writer.commit(add)
        calls = GatewayCalls(Supervisor(LiveTrial(self._agent, task, Journal(commit))))
        self.all.append(_Conversation(key, calls))
        return self.all[-1]

    def _open(self, unopened: _Conversation, asked: object, raw: RawRequest) -> _Conversation:
        """Give the trial that began with embeddings its first request's question and model."""
        run, trial = self._run, unopened.calls.supervisor.trial
        trial.task = trial.task.model_copy(update={"input": asked})
        self._unopened = None

        def update(db: Changes) -> None:
            db.replace_scoring(run.id, run.scorers, [trial.task])
            if unopened is self.all[0]:
                db.relabel_run(run.id, run.name, str(raw.body.get("model")))

        self._session.writer.commit(update)
        return unopened

    async def _reopen(self, conversation: _Conversation) -> None:
        if conversation.is_stored_as_ended:
            conversation.is_stored_as_ended = False
            key = await conversation.key
            await self._session.writer.commit(lambda db: db.reopen_trial(key, restart=False))

    async def _end(self, conversation: _Conversation) -> None:
        """Store the conversation as ended by its last call. A later request reopens it."""
        trial, key = conversation.calls.supervisor.trial, await conversation.key
        conversation.is_stored_as_ended = True
        trial.state_source = "unseen"
        calls = [e for e in reversed(trial.journal.events) if isinstance(e, ModelCall)]
        last = min(calls, key=lambda call: call.purpose == EMBEDDING, default=None)
        if last and last.message and last.purpose == EMBEDDING:
            trace = trial.end(StopReason.ANSWERED)
        elif last and last.message:
            trace = trial.end(StopReason.ANSWERED, last.message.content)
        elif last:
            trace = trial.end(stop_reason_of(last), error=last.error)
        else:
            trace = trial.end(StopReason.ERROR, error="The program ended before the reply came.")
        verdict = await assess(trial.task, trace, [], trial.journal, {})
        await self._session.writer.commit(lambda db: db.replace_verdict(key, trace, verdict, now()))


def _followed_id(body: JsonObject) -> str:
    """Return the id of the response or the conversation that the provider keeps for a request."""
    return as_text(body.get("conversation") or body.get("previous_response_id"))


async def _run(command: Sequence[str], env: dict[str, str]) -> int:
    """Run the program in our terminal, and end it if we are interrupted."""
    try:
        process = await asyncio.create_subprocess_exec(*command, env=env)
    except OSError as error:
        raise InputError(f"cannot start {command[0]}: {error.strerror}.") from error
    try:
        code = await process.wait()
    finally:
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    return code if code >= 0 else 128 - code
