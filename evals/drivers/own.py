"""What the drivers of users' own agents share: the gateway, the user's turns, and the ending."""

import re
import secrets
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from evals.core.agent import Agent
from evals.core.events import Said
from evals.core.messages import Message
from evals.core.request import Frame, Request
from evals.core.trace import LIMITS, BadSetup, StopReason, Trace, TrialEnded, stop_reason_of
from evals.drivers.answers import is_call
from evals.drivers.driver import Driver, User
from evals.drivers.logs import is_log
from evals.drivers.output import answer_in
from evals.drivers.roles import BarePrompt
from evals.drivers.spans import TrialSpans
from evals.drivers.supervisor import Supervisor
from evals.drivers.trial import LiveTrial
from evals.models.protocols import native
from evals.models.variables import parts_of
from evals.secrets import hide_in_error
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin
from evals.util.text import encodable
from evals.util.waits import waiting_for

_PLACEHOLDER = re.compile(r"\{(\w+)\}")

Input = str | list[JsonObject]
"""A turn of the user: text, or at the start the task's messages."""


class Crashed(Exception):
    """The agent gave no answer. Whether that is its own fault depends on its model calls."""


@dataclass(frozen=True)
class Conversation:
    """One trial, as the agent's side knows it."""

    id: str
    base_url: str
    supervisor: Supervisor
    spans: TrialSpans

    @property
    def otlp_url(self) -> str:
        return self.base_url.removesuffix("/v1")

    @property
    def trial(self) -> LiveTrial:
        return self.supervisor.trial

    def values(self, said: Input) -> dict[str, str]:
        """Return the value of each placeholder."""
        variables = {name: str(value) for name, value in self.trial.environment.variables.items()}
        ours = {"trial": self.id, "base_url": self.base_url, "otlp_url": self.otlp_url}
        texts = {"input": _as_text(said), "prompt": self.trial.agent.settings.prompt}
        return variables | ours | texts


class OwnAgentDriver(Driver):
    can_replay = False
    is_users_own = True
    replaces_prompt: ClassVar[bool] = True
    sends_late_spans = False
    """Whether its spans may come after its answer."""

    def __init__(self, settings: Agent, origin: Origin) -> None:
        from evals.drivers.gateway.server import Gateway  # brings aiohttp's server with it

        super().__init__(settings, origin)
        self._gateway = Gateway()
        self._prompt = None
        places_it_itself = "{prompt}" in repr((settings.command, settings.env, settings.body))
        if settings.prompt and self.replaces_prompt and not places_it_itself:
            self._prompt = BarePrompt(settings.prompt)

    @property
    def has_answer_key(self) -> bool:
        settings = self.settings
        return bool(settings.answer or settings.answer_pattern or settings.answer_file)

    @abstractmethod
    async def take_turn(self, conversation: Conversation, said: Input) -> str:
        """Return the output that holds the agent's answer. Raises Crashed or TrialEnded."""

    async def run(self, trial: LiveTrial, user: User) -> Trace:
        from evals.drivers.gateway.calls import GatewayCalls

        await self._gateway.start()
        await trial.journal.say(0, trial.input)
        supervisor = Supervisor(trial)
        calls = GatewayCalls(supervisor, self._prompt)
        spans = TrialSpans(supervisor)
        trial.state_source = "unseen"
        with self._gateway.serving(calls, supervisor.failed_calls, spans) as url:
            conversation = Conversation(secrets.token_hex(16), url, supervisor, spans)
            trial.journal.variables.update(parts_of("EVALS_TRIAL", conversation.id))
            trial.journal.variables.update(parts_of("EVALS_BASE_URL", url))
            try:
                try:
                    answer = await self.converse(conversation, user)
                finally:  # a thread that is left over must not go on spending
                    supervisor.ended = supervisor.ended or TrialEnded(StopReason.TIMEOUT)
                    trial.refusal = supervisor.failed_calls.refusal
            except TrialEnded as ending:
                await spans.finish(self.sends_late_spans and not isinstance(ending, BadSetup))
                raise
            await spans.finish(self.sends_late_spans)
        if not answer.strip():
            return trial.end(StopReason.EMPTY_REPLY, answer)
        trace = trial.end(StopReason.ANSWERED, answer)
        if not self.has_answer_key and is_log(answer, trace):
            return replace(trace, output=None, log=answer)
        return trace

    async def converse(self, conversation: Conversation, user: User) -> str:
        """Take turns with the user, and return the last answer."""
        trial, supervisor = conversation.trial, conversation.supervisor
        said = _first_turn(trial)
        while True:
            reply = Message("assistant", await self._answer(conversation, said))
            step, turn = supervisor.step, None
            if reply.answer.strip() and not is_call(reply.answer, trial.end(StopReason.ANSWERED)):
                turn = await user(step, reply.answer)
            if turn is not None or reply.answer != reply.content:  # the trace keeps the reasoning
                await trial.journal.add(*supervisor.history.place([reply], step)[0])
            if turn is None:
                return reply.answer
            await trial.journal.add(Said(step, Message("user", turn)))
            said = turn

    async def close(self) -> None:
        await self._gateway.close()

    def as_json(self) -> JsonObject:
        descriptions = self.settings.tool_descriptions
        return {"tool_descriptions": descriptions} if descriptions else {}

    async def _output(self, conversation: Conversation, said: Input) -> str:
        try:
            with waiting_for("the agent's own program"):
                return await conversation.supervisor.wait_for(self.take_turn(conversation, said))
        finally:
            conversation.spans.note_failures()

    async def _answer(self, conversation: Conversation, said: Input) -> str:
        """Take a turn. After a provider's failure, no ending of it is blamed on the agent."""
        supervisor, failed_calls = conversation.supervisor, conversation.supervisor.failed_calls
        failed_calls.clear()
        try:
            output = await self._output(conversation, said)
        except Crashed as crash:
            if failed := failed_calls.worst:
                raise TrialEnded(stop_reason_of(failed), failed.error) from crash
            problem = hide_in_error(str(crash), ())
            if supervisor.gave_up_on_retry:
                problem = f"The agent ended while its provider's failure was retried. {problem}"
                raise TrialEnded(StopReason.ERROR, problem) from crash
            raise TrialEnded(StopReason.CRASHED, problem) from crash
        except TrialEnded as ending:
            may_be_its_effect = ending.stop_reason in (*LIMITS, StopReason.EMPTY_REPLY)
            if may_be_its_effect and (failed := failed_calls.outage):
                raise TrialEnded(stop_reason_of(failed), failed.error) from ending
            raise
        failed = failed_calls.worst
        if failed and not failed.is_final:
            raise TrialEnded(stop_reason_of(failed), failed.error)
        try:
            return encodable(answer_in(output, self.settings))
        except TrialEnded as ending:
            ending.error = hide_in_error(ending.error or "", self.secrets)
            raise


def with_values(template: str, values: Mapping[str, str]) -> str:
    """Fill in placeholders, in one pass, so that braces in a value stay as they are."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def _first_turn(trial: LiveTrial) -> Input:
    """Return the task's input with its text files, or chat messages if it has images or PDFs."""
    if not trial.task.attachments:
        return trial.task.model_copy(deep=True).asked
    messages: list[JsonObject] = native.encode(Request(Frame(), trial.input))["messages"]
    is_text = isinstance(trial.task.input, str) and isinstance(messages[0]["content"], str)
    return messages[0]["content"] if is_text else messages


def _as_text(said: Input) -> str:
    match said:
        case str(text) | [{"role": "user", "content": str(text)}]:
            return text
    return jsontext.show(said)
