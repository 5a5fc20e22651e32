"""What the user's own agent function is handed: a model and tools whose calls are traced."""

import asyncio
import copy
import json
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evals.core.chat_format import read_chat_message
from evals.core.events import AGENT, Strike
from evals.core.messages import Message, ToolRequest
from evals.core.trace import StopReason, TrialEnded, stop_reason_of
from evals.drivers.own import Conversation
from evals.drivers.trial import LiveTrial
from evals.tools.tool import ToolError
from evals.util import jsontext
from evals.util.jsontext import JsonObject


class Context:
    """In an async function, await `ask` and `call`; in a plain one, they block."""

    def __init__(self, conversation: Conversation, is_async: bool) -> None:
        self._trial, self._supervisor = conversation.trial, conversation.supervisor
        self._is_async = is_async
        self._loop = asyncio.get_running_loop()
        self._tool_lock = asyncio.Lock()
        self.trial = conversation.id
        """An id that is the same through the trial's turns."""
        self.base_url = conversation.base_url
        """The trial's gateway, for a client of your own."""
        self.prompt = self._trial.agent.settings.prompt
        """The agent's prompt, so that `--prompt` can vary it."""
        self.variables: Mapping[str, Any] = self._trial.environment.variables
        """Those of the agent's `environment`."""
        self.state: JsonObject = copy.deepcopy(self._trial.state)
        """The trial's state, which the agent's tools share. What is left in it must be JSON."""

    def ask(self, messages: str | Sequence[JsonObject], system: str | None = None) -> Any:
        """Ask the model, and return its reply as text. Each ask is a step."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        conversation = [Message("system", system)] if system else []
        conversation += map(read_chat_message, messages)
        return self._submit(self._ask(conversation))

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Call one of the agent's tools, and return its result. Raises ToolError if it fails."""
        return self._submit(self._call(tool, arguments))

    async def _ask(self, messages: list[Message]) -> str:
        trial, supervisor = self._trial, self._supervisor
        role = trial.agent.role_of(messages)
        if role.prompt:
            position = messages.index(role.prompt_to_replace(messages))
            messages[position] = Message("system", role.prompt)
        cuts = trial.agent.cuts_in(messages)
        for position, message in enumerate(messages):
            if message.role == "system" and message.content in cuts:
                messages[position] = replace(message, content=cuts[message.content])
        step = supervisor.take_step()
        try:
            new, spans = supervisor.history.place(messages, step - 1)
            await trial.journal.add(*new)
            reply = await trial.ask_with(
                role.model.frame(), spans, step, AGENT, model=role.model, role=role.name
            )
        finally:
            supervisor.end_step(step)
        if reply.message is None:
            raise TrialEnded(stop_reason_of(reply), reply.error)
        return reply.message.answer

    async def _call(self, tool: str, arguments: JsonObject) -> str:
        trial = self._trial
        async with self._tool_lock:  # each must see the state that the last one left
            request = ToolRequest.read(f"call_{trial.tool_calls + 1}", tool, arguments)
            step = max(self._supervisor.step, 1)
            refusal = await trial.guard.refuse_calls([request], step, trial.tool_calls)
            if refusal:
                raise TrialEnded(refusal)
            take_state(self, trial)
            made = await trial.use(request, step)
            if made.state_change:
                self.state.clear()
                self.state.update(copy.deepcopy(trial.state))
        if made.error is not None:
            raise ToolError(made.error)
        if made.strike in (Strike.ERROR, Strike.TIMEOUT):
            raise ToolError(made.message.content.removeprefix("Error: "))
        return made.message.content

    def _submit(self, work: Coroutine[Any, Any, str]) -> Any:
        future = asyncio.run_coroutine_threadsafe(self._supervisor.track(work), self._loop)
        return asyncio.wrap_future(future) if self._is_async else future.result()


def take_state(context: Context, trial: LiveTrial) -> None:
    """Make what the function has written to `context.state` the trial's state."""
    try:
        state = jsontext.parse(json.dumps(dict(context.state)))
    except (TypeError, ValueError, RecursionError) as error:
        raise TrialEnded(StopReason.CRASHED, f"context.state is not JSON: {error}.") from error
    if state != trial.state:
        trial.state, trial.state_source = state, "snapshot"
