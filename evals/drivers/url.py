"""A service as the agent. It gets a POST of JSON for each turn."""

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from evals.core.agent import Agent
from evals.core.events import Cause, ModelCall
from evals.core.request import Frame
from evals.core.trace import BadSetup, StopReason, TrialEnded
from evals.drivers.output import last_line, value_at
from evals.drivers.own import Conversation, Crashed, Input, OwnAgentDriver, with_values
from evals.drivers.supervisor import Supervisor
from evals.models.failures import (
    LONGEST_RETRY_AFTER,
    ModelError,
    RetryPolicy,
    seconds_to_wait,
    was_turned_away,
)
from evals.models.wire.format import BAD_SHAPE
from evals.secrets import hide_in_error, secrets_in
from evals.traces.messages.chat import read_messages
from evals.util import jsontext
from evals.util.jsontext import preview
from evals.util.origin import Origin
from evals.util.text import clip
from evals.util.waits import waiting_for

if TYPE_CHECKING:
    from aiohttp import ClientSession

_WRONG_SETTINGS = (401, 403, 404, 405)
_CONNECT_SECONDS = 10


class UrlDriver(OwnAgentDriver):
    runs_here = False

    def __init__(self, settings: Agent, origin: Origin) -> None:
        super().__init__(settings, origin)
        self._headers = dict(settings.headers or {})
        name = settings.token_env
        if name:
            token = os.environ.get(name, "").strip()
            if not token:
                problem = f"the token is missing. Set {name} in the environment or in .env."
                raise origin.at("token_env").error(problem)
            self._headers["Authorization"] = f"Bearer {token}"
        self.secrets += secrets_in({"headers": self._headers})
        self.sends_late_spans = "{otlp_url}" in repr((settings.body, settings.headers))
        self._retry_policy = RetryPolicy(settings.retries)
        self._client: ClientSession | None = None

    async def close(self) -> None:
        await super().close()
        if self._client:
            await self._client.close()

    async def take_turn(self, conversation: Conversation, said: Input) -> str:
        template = {"input": "{input}"} if self.settings.body is None else self.settings.body
        values = conversation.values(said)
        body = _with_values(template, values, said)
        text = await self._post(body, values, conversation.supervisor)
        if path := self.settings.messages:
            try:
                document = jsontext.parse(text)
            except ValueError:
                raise BadSetup(f"The service's response is not JSON: {clip(text, 200)}") from None
            await _take_messages(value_at(document, path, "messages"), conversation.supervisor)
        return text

    async def _post(self, body: Any, values: Mapping[str, str], supervisor: Supervisor) -> str:
        """Send a turn, and send it again only if it never reached the agent.

        Retries follow a model's `RetryPolicy`, which needs an attempt's number and start.
        """
        attempt = ModelCall(0, "", Frame(), ())
        while not self._retry_policy.stopped:
            started_at, calls_before = time.time(), len(supervisor.call_times)
            try:
                text = await self._send(body, values)
                self._retry_policy.answered(time.time())
                return text
            except ModelError as error:
                problem = hide_in_error(f"The service failed: {error}", self.secrets)
                if supervisor.failed_calls.worst:
                    raise Crashed(problem) from error
                has_begun = len(supervisor.call_times) > calls_before
                if has_begun or error.cause in (Cause.TRANSIENT, Cause.REJECTED):
                    problem += "\nThe turn was not sent again, as the agent may have acted."
                    raise TrialEnded(StopReason.ERROR, problem) from error
                wait = self._retry_policy.failed(error, attempt)
                if wait is None and not self._retry_policy.stopped:
                    raise TrialEnded(StopReason.ERROR, problem) from error
            supervisor.trial.spend((started_at - time.time()) * 1000)  # it was not the agent's time
            with waiting_for("a retry of the agent's url"):
                await supervisor.track(asyncio.sleep(wait or 0))
            attempt = replace(attempt, attempt=attempt.attempt + 1, started_at=started_at)
        problem = f"The service failed. {self._retry_policy.stopped}"
        raise BadSetup(hide_in_error(problem, self.secrets))

    async def _send(self, body: Any, values: Mapping[str, str]) -> str:
        from yarl import URL

        from evals.models.direct import connection_errors, open_client, read_body

        url = URL(self.settings.url or "")
        if self._client is None:
            # When a kept connection drops, nobody can tell whether the turn had arrived.
            seconds = min(_CONNECT_SECONDS, self.settings.timeout / 2)
            self._client = open_client(url, keep_alive=False, connect_seconds=seconds)
        # A task's text is no header's value.
        safe = {name: value for name, value in values.items() if name not in ("input", "prompt")}
        headers = {"Content-Type": "application/json"}
        headers |= {name: with_values(value, safe) for name, value in self._headers.items()}
        data = jsontext.compact(body).encode()
        with connection_errors():
            async with self._client.post(
                url, data=data, headers=headers, allow_redirects=False
            ) as response:
                text = (await read_body(response)).decode(errors="replace")
        status = response.status
        if 200 <= status < 300:
            return text
        problem = f"HTTP {status}: {clip(text, 300)}"
        if status == 500:  # the agent's own exception; the other 5xx come from what is before it
            self._retry_policy.answered(time.time())
            if last_line(text) not in problem:
                problem += f"\n{last_line(text)}"
            raise Crashed(hide_in_error(f"The service failed: {problem}", self.secrets))
        wait = seconds_to_wait(response.headers.get("Retry-After"))
        if was_turned_away(status, wait):
            raise ModelError(Cause.RATE_LIMIT, problem, wait and min(wait, LONGEST_RETRY_AFTER))
        is_setting = status in _WRONG_SETTINGS or status < 400
        raise ModelError(Cause.FATAL if is_setting else Cause.REJECTED, problem)


def _with_values(template: Any, values: Mapping[str, str], said: Input) -> Any:
    if isinstance(template, dict):
        return {key: _with_values(item, values, said) for key, item in template.items()}
    if isinstance(template, list):
        return [_with_values(item, values, said) for item in template]
    if template == "{input}":  # a list of messages stays one
        return said
    return with_values(template, values) if isinstance(template, str) else template


async def _take_messages(listed: Any, supervisor: Supervisor) -> None:
    """What the gateway has seen, or an earlier turn has listed, counts once."""
    try:
        messages = read_messages(listed)
    except BAD_SHAPE as error:
        problem = "must find a list of messages in OpenAI's or Anthropic's format"
        raise BadSetup(f'"messages" {problem}, not {preview(listed)}.') from error
    new, _ = supervisor.history.place(messages, supervisor.step, replies=True)
    await supervisor.trial.journal.add(*new)
    if supervisor.step > supervisor.trial.agent.settings.max_steps:
        raise TrialEnded(StopReason.MAX_STEPS)
