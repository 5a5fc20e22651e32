"""A model, its price, and the way to reach it."""

import contextlib
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from evals.core.events import Usage
from evals.core.settings import Settings, problem_at
from evals.util import jsontext
from evals.util.jsontext import JsonObject

ProtocolName = Literal["native", "text", "completion"]

# Left to itself, a small model samples nonsense, and may write until its context is full.
_LOCAL_PARAMS: JsonObject = {"temperature": 0, "max_tokens": 512}

NO_MODEL = "none"
"""The model of a user's own agent that brings its own."""

KEYS_OF_A_MODEL = ("price", "vision")
KEYS_OF_A_PROVIDER = (*KEYS_OF_A_MODEL, "base_url", "api", "api_key_env", "protocol", "transport")
"""The keys that stop applying when the model, or its provider, is changed."""

CREDENTIAL_PARAMS = ("api_key", "extra_headers")
_NUMERIC_PARAMS = (
    *("temperature", "top_p", "top_k", "min_p", "seed", "n"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)
_RESERVED_PARAMS = {
    "model": 'use the "model" key',
    "messages": "the loop writes them",
    "tools": 'use the "tools" key',
    "api_base": 'use the "base_url" key',
    "base_url": 'use the "base_url" key',
    "timeout": 'use the "request_timeout" key',
    "num_retries": 'use the "retries" key',
    "max_retries": 'use the "retries" key',
}


class Price(Settings):
    """USD a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(None, ge=0)
    """For input read from the provider's cache. Default: `input`."""
    cache_write: float | None = Field(None, ge=0)
    """For input written to the provider's cache. Default: `input`."""

    def rate(self, name: str) -> float:
        """Return one of its rates, or that of `input` in place of one that is not given."""
        rate: float | None = getattr(self, name)
        return self.input if rate is None else rate

    def cost(self, usage: Usage) -> float | None:
        if usage.input_tokens is None or usage.output_tokens is None:
            return None
        cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        return (
            max(usage.input_tokens - cached - written, 0) * self.input
            + cached * self.rate("cached_input")
            + written * self.rate("cache_write")
            + usage.output_tokens * self.output
        ) / 1e6


class _WithEndpoint(Settings):
    """Checks the keys that name an address, or the variable that holds its key."""

    @field_validator("base_url", "url", check_fields=False)
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("must be a URL such as http://127.0.0.1:8000/v1")
        return url

    @field_validator("api_key_env", "token_env", check_fields=False)
    @classmethod
    def _is_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name


class Embeddings(_WithEndpoint):
    """Where the embeddings of a user's own agent go, and what they cost."""

    base_url: str | None = None
    """Default: the agent's, if its model has their format, or else their provider's."""
    format: Literal["openai", "gemini"] | None = None
    """The one format that goes to this `base_url` and gets this key. Default: both."""
    api_key_env: str | None = None
    """The variable that holds the key for them."""
    price: Price | None = None
    """Default: litellm's price list."""


class ModelSettings(_WithEndpoint):
    """A model and the way to reach it."""

    model: str = Field(min_length=1)
    """Any litellm name, or `local/<hub name or folder>`."""
    params: JsonObject = {}
    """Passed to the model as they are. `local/` models default to temperature 0 and 512 tokens."""
    protocol: ProtocolName | None = None
    """How tools are offered. Default: `text` for `local/` models, else `native`."""
    base_url: str | None = None
    """The endpoint, in place of the provider's own."""
    api: Literal["chat", "responses"] | None = None
    """What an `openai/` model speaks. Default: as litellm lists it; with a `base_url`, `chat`."""
    transport: Literal["litellm"] | None = None
    """Call an `openai/` model through litellm. By default it is called directly."""
    api_key_env: str | None = None
    """The variable that holds the key. With a `base_url`, no other key is sent."""
    price: Price | None = None
    """Default: litellm's price list."""
    vision: bool | None = None
    """Whether the model takes images and PDFs. Default: as litellm lists it."""
    prompt_cache: bool | None = None
    """Whether to ask for Anthropic's prompt cache. Other providers cache unasked."""
    request_timeout: float = Field(300, gt=0)
    """Seconds after which one request is given up and retried."""
    retries: int = Field(6, ge=0)
    """Further attempts after a rate limit, a server error or a lost connection."""
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)

    @property
    def provider(self) -> str:
        return provider_of(self.model)

    @property
    def tool_protocol(self) -> ProtocolName:
        return self.protocol or ("text" if self.provider == "local" else "native")

    @property
    def request_params(self) -> JsonObject:
        """The params that belong in a request's body."""
        defaults = _LOCAL_PARAMS if self.provider == "local" else {}
        return defaults | {k: v for k, v in self.params.items() if k not in CREDENTIAL_PARAMS}

    @field_validator("params")
    @classmethod
    def _check_params(cls, params: JsonObject) -> JsonObject:
        for name, reason in _RESERVED_PARAMS.items():
            if name in params:
                raise problem_at(name, f'"{name}" cannot be set in params: {reason}.')
        if not isinstance(params.get("extra_headers", {}), dict):
            raise problem_at("extra_headers", '"extra_headers" must map names to values.')
        return {name: _as_number(name, value) for name, value in params.items()}


def _as_number(name: str, value: Any) -> Any:
    """Convert a number in quotes, which some servers would silently ignore."""
    if name not in _NUMERIC_PARAMS or not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        number = jsontext.parse(value)
        if type(number) in (int, float):
            return number
    raise problem_at(name, f'"{name}" must be a number, not "{value}".')


def provider_of(model: str) -> str:
    """Return the part before the slash, or nothing if the name has none."""
    return model.partition("/")[0] if "/" in model else ""
