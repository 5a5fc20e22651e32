"""Every provider that litellm knows. No other module imports it."""

import contextlib
import copy
import functools
import json
import os
import re
import shlex
import sys
import warnings
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from evals.core.agent_sections import SearchSettings
from evals.core.events import Cause, Usage
from evals.core.model_settings import ModelSettings
from evals.core.trace import StopReason, TrialEnded
from evals.models.failures import ModelError, failure_within, http_failure
from evals.models.replies import COMMENTARY, GAPS, for_our_loop
from evals.models.transport import Endpoint, OnProgress, Response, Transport, missing_key
from evals.models.wire.responses import with_all_tools
from evals.secrets import hide_in_error
from evals.traces.messages.chat import message_of
from evals.traces.messages.responses import read_reply_items
from evals.traces.values import as_text, first_of, parsed
from evals.util.errors import InputError, describe, warn
from evals.util.jsontext import JsonObject
from evals.util.text import clip

# Without these, litellm fetches files from the network and loads any .env it finds.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}

# Given no key, litellm would send the provider's own key to whatever base_url names.
_NO_KEY = "no-key"

# The prompt and the tools, which all tasks share, and the conversation so far.
_CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]

# litellm turns a call of this tool into valid calls, which would hide the model's mistake.
_INVENTED_TOOL = "multi_tool_use.parallel"

_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception[\w ]* - )+")


def load_litellm() -> Any:
    """Import litellm. Its variables are set on every call, as it reads them later too."""
    for name, value in _OFFLINE.items():
        os.environ.setdefault(name, value)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|Items? .* `ReadOnly`")
    return _imported_litellm()


@functools.cache
def _imported_litellm() -> Any:
    import litellm

    if not os.path.exists(litellm.__cached__):
        packages = os.path.dirname(litellm.__path__[0])
        warn(
            "litellm has no bytecode, and Python writes none here, so each start is slow. "
            f"To mend it: {shlex.join([sys.executable, '-m', 'compileall', '-q', packages])}"
        )
    litellm.suppress_debug_info = True
    return litellm


async def search(query: str, settings: SearchSettings) -> list[tuple[str, str]]:
    """Search the web, and return each result's address and text. A failure ends the trial."""
    try:
        found = await load_litellm().asearch(
            query, settings.provider, max_results=settings.results, api_base=settings.base_url
        )
    except Exception as error:
        problem = hide_in_error(clip(str(error), 300), ())
        raise TrialEnded(StopReason.ERROR, f"The search service failed: {problem}") from error
    return [(hit.url, f"{hit.title}: {hit.snippet}") for hit in found.results[: settings.results]]


def as_chat(wire: str, body: JsonObject) -> tuple[JsonObject, Callable[[JsonObject], JsonObject]]:
    """Translate a request into Chat's format. Also return what translates its reply back."""
    if wire == "chat":
        return body, lambda completion: completion
    litellm = load_litellm()
    from litellm.llms.anthropic.messages.adapters import transformation as messages
    from litellm.responses.litellm_completion_transformation import transformation as responses

    adapter = messages.LiteLLMAnthropicMessagesAdapter()
    bridge = responses.LiteLLMCompletionResponsesConfig
    if wire == "messages":
        chat, names = adapter.translate_anthropic_to_openai(body)
    else:
        body = with_all_tools(body)
        given = body.get("input", "")
        chat = bridge.transform_responses_api_request_to_chat_completion_request("", given, body)

    def back(completion: JsonObject) -> JsonObject:
        reply = litellm.ModelResponse(**completion)
        if wire == "messages":
            return _plain(adapter.translate_openai_response_to_anthropic(reply, names))
        translate = bridge.transform_chat_completion_response_to_responses_api_response
        return _plain(translate(given, body, reply))

    return _plain(chat), back


def _plain(document: Any) -> JsonObject:
    plain: JsonObject = to_jsonable_python(document, exclude_none=True)
    return plain


class _ResponseLog:
    """A `logger_fn` for litellm, which keeps the response as the provider wrote it."""

    text = ""

    def __call__(self, details: JsonObject) -> None:
        if details.get("log_event_type") == "post_api_call":
            self.text = str(details.get("original_response"))

    def gaps(self, choice: JsonObject) -> list[str]:
        """List the blocks or items of the response that litellm left out of this choice."""
        match parsed(self.text):
            case {"type": "message", "content": list(blocks)}:
                return for_our_loop(message_of("assistant", blocks))[1]
            case {"object": "response", "output": list(items)}:
                return for_our_loop(read_reply_items(items))[1]
        # Of a stream, we get only what litellm keeps.
        kept = (choice.get("message") or {}).get("provider_specific_fields") or {}
        ran = first_of(kept, "web_search_calls", "web_search_results", "tool_results")
        return [f"The provider ran tools itself: {clip(as_text(ran), 300)}"] if ran else []

    def completion_with_calls(self) -> JsonObject | None:
        with contextlib.suppress(ValueError, RecursionError):
            match json.loads(self.text):
                case {"choices": [{"message": {"tool_calls": [_, *_]}}, *_]} as completion:
                    return dict(completion)
        return None


class LitellmTransport(Transport):
    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        model, base_url, key = settings.model, endpoint.url, endpoint.key
        if settings.provider == "openai" and settings.api == "responses":
            model = model.replace("openai/", "openai/responses/", 1)
        self._litellm = load_litellm()
        self._options: JsonObject = {
            "model": model,
            "api_base": base_url,
            "api_key": key or (_NO_KEY if base_url else None),
            "timeout": 2 * settings.request_timeout,  # ours comes first
            "num_retries": 0,
            "max_retries": 0,
        }
        if endpoint.headers:
            self._options["extra_headers"] = endpoint.headers
        if settings.prompt_cache and (settings.provider == "anthropic" or "claude" in model):
            self._options["cache_control_injection_points"] = _CACHE_POINTS
        self._check_provider(model, base_url)
        if not self._options["api_key"]:
            self._check_key(model)

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()

    async def send(self, body: JsonObject, on_progress: OnProgress) -> Response:
        call = self._litellm.acompletion
        request = {**body, **copy.deepcopy(self._options)}
        if "prompt" in body:  # under its usual prefix, OpenAI would get the text as a chat message
            call = self._litellm.atext_completion
            request["model"] = re.sub("^openai/", "text-completion-openai/", request["model"])
        log = _ResponseLog()
        try:
            response = await call(**request, logger_fn=log)
            if body.get("stream"):
                response = await self._gathered(response, on_progress)
        except ModelError:
            raise
        except Exception as error:
            if original := log.completion_with_calls():  # whose arguments litellm could not parse
                return Response(original)
            raise self._failure(error) from error
        # litellm gives 0 for a model whose price it does not know.
        cost = response._hidden_params.get("response_cost") or None
        if _INVENTED_TOOL in log.text and (original := log.completion_with_calls()):
            return Response(original, cost)
        completion = _with_commentary(response.model_dump(warnings=False))
        for choice in completion.get("choices") or ():
            gaps = log.gaps(choice)
            if gaps:
                choice[GAPS] = gaps
        if request["model"].startswith("anthropic/") and completion.get("usage"):
            completion["usage"]["completion_tokens_details"] = None  # litellm's own estimate
        return Response(completion, cost)

    async def _gathered(self, stream: Any, on_progress: OnProgress) -> Any:
        chunks = []
        try:
            async for chunk in stream:
                on_progress()
                chunks.append(chunk)
        except Exception as error:
            failure = self._failure(error)
        else:
            if chunks and (stream.received_finish_reason or stream.intermittent_finish_reason):
                return self._litellm.stream_chunk_builder(chunks)
            failure = ModelError(Cause.TRANSIENT, "The stream was cut off.")
        failure.usage = Usage() if chunks else None  # litellm keeps no counts of a broken stream
        raise failure

    def _failure(self, error: Exception) -> ModelError:
        text = _LITELLM_PREFIX.sub("", str(error))
        if isinstance(error, self._litellm.UnsupportedParamsError):
            return ModelError(Cause.FATAL, str(http_failure(400, text.partition(" To drop")[0])))
        if failure := _original_failure(error):
            return failure
        if isinstance(error, self._litellm.ContextWindowExceededError):
            return ModelError(Cause.CONTEXT_OVERFLOW, f"HTTP 400: {text}")
        if re.search("Cannot connect to host|Connection error", text):
            return ModelError(Cause.UNREACHABLE, text)
        status = getattr(error, "status_code", None)
        if not isinstance(status, int):
            failure = http_failure(400, text)  # litellm trips over Groq's code for a bad call
            is_known = failure.cause is Cause.BAD_CALL
            return failure if is_known else ModelError(Cause.REJECTED, describe(error))
        headers = getattr(getattr(error, "response", None), "headers", {})
        headers = getattr(error, "litellm_response_headers", None) or headers
        return http_failure(status if status >= 400 else 502, text, headers.get("retry-after"))

    def _check_provider(self, model: str, base_url: str | None) -> None:
        try:
            self._litellm.get_llm_provider(model, api_base=base_url)
        except Exception:
            raise InputError(
                f'no provider is known for the model "{model}". Name one, as in '
                "anthropic/claude-sonnet-5-5, or openai/NAME with a base_url, or local/HUB_NAME."
            ) from None

    def _check_key(self, model: str) -> None:
        """Check for plain API keys only, as cloud credentials can come from files and roles."""
        missing = self._litellm.validate_environment(model)["missing_keys"]
        if missing and all(name.endswith("_API_KEY") for name in missing):
            raise missing_key(model, missing)


def _original_failure(error: BaseException | None) -> ModelError | None:
    """Find the provider's response behind an error, as litellm rewrites statuses and codes."""
    found = None
    for _ in range(10):
        if error is None:
            break
        body = vars(error).get("body")
        if type(error).__name__ == "APIError" and isinstance(body, dict):
            found = failure_within({"error": body})  # the OpenAI SDK's, from inside a stream
        response: Any = getattr(error, "response", None)
        status = getattr(response, "status_code", None)
        if isinstance(status, int) and status >= 400:
            with contextlib.suppress(RuntimeError):  # a stream's body has not been read
                if response.text:
                    found = http_failure(status, response.text, response.headers.get("retry-after"))
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__
    return found


def _with_commentary(completion: JsonObject) -> JsonObject:
    """Mark where the commentary ends, which litellm joins to the answer of a Responses reply."""
    from litellm.completion_extras.litellm_responses_transformation import history

    match completion.get("choices"):
        case [{"message": {"provider_specific_fields": dict(fields), "content": str(text)}} as one]:
            parts = history.phased_message_texts(fields, text) or [(text, fields.get("phase"))]
            end = one[COMMENTARY] = 0
            for part, phase in parts:
                end += len(part)
                if phase == "commentary":
                    one[COMMENTARY] = end
    return completion
