"""A model that runs in this process, on mistralrs, from a folder or from Hugging Face."""

import asyncio
import contextlib
import functools
import importlib.util
import json
import os
import re
import threading
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from evals.core.events import Cause
from evals.models.failures import ModelError
from evals.models.hub import model_folder
from evals.models.limits import wait_for_turn
from evals.models.transport import OnProgress, Response, Transport
from evals.util.errors import InputError, describe, suggest
from evals.util.jsontext import JsonObject
from evals.util.threads import start_in_thread

_PARAMS = (
    *("max_tokens", "temperature", "top_p", "top_k", "min_p", "stop"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
    *("enable_thinking", "reasoning_effort"),
)

# The engine uses every core, so requests take turns, whichever model they are for.
_engine_busy = threading.Lock()


class EmbeddedTransport(Transport):
    _engine: Any

    def __init__(self, model: str, params: JsonObject) -> None:
        self._name = model.removeprefix("local/")
        if importlib.util.find_spec("mistralrs") is None:
            raise InputError(
                f"{model} needs mistralrs, which has no build for this platform or is not "
                "installed. Serve the model with Ollama, llama.cpp or vLLM and use openai/NAME "
                "with a base_url, or pass a provider's model with -m."
            )
        if not Path(self._name).is_dir() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", self._name):
            raise InputError(f'"{self._name}" is neither a folder nor a Hugging Face model name.')
        for name in params:
            if name not in _PARAMS:
                raise InputError(
                    f'a local/ model takes no param "{name}". {suggest(name, _PARAMS)}'
                )

    async def open(self) -> None:
        outcome = await start_in_thread(lambda: _load(model_folder(self._name)))
        if isinstance(outcome.error, ModelError):
            raise outcome.error
        if outcome.error:
            raise ModelError(Cause.FATAL, f"Cannot load {self._name}: {describe(outcome.error)}")
        self._engine = outcome.value

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with _queue(asyncio.get_running_loop()):
            await wait_for_turn(_engine_free(), f"{self._name} to end an earlier request")
            yield

    async def send(self, body: JsonObject, on_progress: OnProgress) -> Response:
        outcome = await start_in_thread(lambda: self._generate(body))
        if outcome.error:
            overflow = "sequence length is greater" in str(outcome.error)
            cause = Cause.CONTEXT_OVERFLOW if overflow else Cause.REJECTED
            raise ModelError(cause, describe(outcome.error))
        return Response(outcome.value)

    def _generate(self, body: JsonObject) -> JsonObject:
        import mistralrs

        options = {key: value for key, value in body.items() if not key.startswith("stream")}
        if stop := options.pop("stop", None):
            options["stop_seqs"] = [stop] if isinstance(stop, str) else stop
        if "prompt" in options:
            with _engine_busy:
                done = self._engine.send_completion_request(
                    mistralrs.CompletionRequest(model="default", **options)
                )
            choice = {"text": done.choices[0].text, "finish_reason": done.choices[0].finish_reason}
            return {"choices": [choice], "usage": _usage(done.usage)}
        options["messages"] = [{**m, "content": m["content"] or ""} for m in body["messages"]]
        if tools := options.pop("tools", None):
            options["tool_schemas"] = [json.dumps(tool) for tool in tools]
            options["tool_choice"] = mistralrs.ToolChoice.Auto
        request = mistralrs.ChatCompletionRequest(model="default", **options)
        with _engine_busy:
            return _as_chat_completion(self._engine.send_chat_completion_request(request))


async def _engine_free() -> None:
    while _engine_busy.locked():  # with the request of a trial that timed out
        await asyncio.sleep(0.05)


@functools.lru_cache(maxsize=1)
def _queue(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()


@functools.cache
def _load(folder: Path) -> Any:
    """Load the weights, which then stay for the next run in this process."""
    os.environ.setdefault("RUST_LOG", "off")
    import mistralrs

    which: Any = mistralrs.Which.Plain(model_id=str(folder))
    with _engine_busy:
        return mistralrs.Runner(which=which, token_source="none")


def _as_chat_completion(response: Any) -> JsonObject:
    choice = response.choices[0]
    message = {
        "content": choice.message.content,
        "reasoning_content": choice.message.reasoning_content,
        "tool_calls": [
            {"id": call.id, "name": call.function.name, "arguments": call.function.arguments}
            for call in choice.message.tool_calls or ()
        ],
    }
    choices = [{"message": message, "finish_reason": choice.finish_reason}]
    return {"choices": choices, "usage": _usage(response.usage)}


def _usage(usage: Any) -> JsonObject:
    cached = getattr(usage.prompt_tokens_details, "cached_tokens", None)
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
