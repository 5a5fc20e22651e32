"""An agent: a model, a prompt, tools and limits."""

import contextlib
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    PlainValidator,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_serializer,
    model_validator,
)

from evals.core.agent_sections import (
    Command,
    Compaction,
    Fault,
    McpServer,
    Reflection,
    SandboxSettings,
    SearchSettings,
    ToolEffect,
    short_for,
)
from evals.core.chat_format import read_chat_message
from evals.core.events import Usage
from evals.core.settings import Settings, problem_at
from evals.util import jsontext, patterns
from evals.util.jsontext import JsonObject

ProtocolName = Literal["native", "text", "completion"]

# Left to itself, a small model samples nonsense, and may write until its context is full.
_LOCAL_PARAMS: JsonObject = {"temperature": 0, "max_tokens": 512}

NO_MODEL = "none"
"""The model of a user's own agent that brings its own."""
OWN_AGENT_KEYS = ("entry", "command", "url")
_KEYS_OF_DRIVER = {
    "command": ("folder", "env", "answer_file"),
    "url": ("body", "messages", "token_env", "headers"),
}
_KEYS_OF_OWN_AGENTS = ("answer", "answer_pattern", "tool_error_pattern")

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

    def cost(self, usage: Usage) -> float | None:
        if usage.input_tokens is None or usage.output_tokens is None:
            return None
        cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        return (
            max(usage.input_tokens - cached - written, 0) * self.input
            + cached * (self.input if self.cached_input is None else self.cached_input)
            + written * (self.input if self.cache_write is None else self.cache_write)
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
    """For OpenAI's format. Default: the agent's if its model has that format, else OpenAI's."""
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


def _function_or_path(value: Any) -> Any:
    if not (isinstance(value, str) or callable(value)):
        raise ValueError('must be text such as "tools.py:order_status"')
    return value


ToolSource = Annotated[
    str | Callable[..., Any], PlainValidator(_function_or_path), WithJsonSchema({"type": "string"})
]


def _schema_or_path(value: Any) -> Any:
    if not (isinstance(value, str | dict) or callable(value)):
        raise ValueError('must be a JSON Schema, or text such as "answers.py:Invoice"')
    return value


SchemaSource = Annotated[
    str | JsonObject | Callable[..., Any],
    PlainValidator(_schema_or_path),
    WithJsonSchema({"type": ["string", "object"]}),
]


class Role(ModelSettings):
    """One of the callers inside your own agent. A key that it lacks is taken from the agent."""

    match: str = Field(pattern=r"\S")
    """Text that stands in the role's system prompt or, if it has none, in its first message."""
    model: str = Field(NO_MODEL, min_length=1)
    """Default: the agent's. `none` keeps the model that the program asks for, even under `-m`."""
    prompt: str = ""
    """Replaces the role's system prompt."""
    prompt_file: str | None = None
    """A file that holds that prompt."""
    tool_descriptions: dict[str, str] = {}
    """Descriptions to use in place of the role's own, by `tool` or `tool.parameter`."""

    def model_within(self, agent: ModelSettings) -> ModelSettings:
        """Return the role's model, with those of the agent's keys that still apply to it."""
        own = self.model_dump(include=set(ModelSettings.model_fields))
        inherited = agent.model_dump(include=set(ModelSettings.model_fields))
        name = own.get("model", agent.model)
        dropped = set(KEYS_OF_A_MODEL) if name != agent.model else set()
        shares_endpoint = agent.base_url and NO_MODEL in (name, agent.model)
        has_moved = own.get("base_url", agent.base_url) != agent.base_url
        if has_moved or (provider_of(name) != agent.provider and not shares_endpoint):
            dropped.update(KEYS_OF_A_PROVIDER, CREDENTIAL_PARAMS)
        keys = {key: value for key, value in inherited.items() if key not in dropped}
        params = {key: value for key, value in agent.params.items() if key not in dropped}
        return ModelSettings(**{**keys, **own, "params": params | self.params})

    @model_serializer(mode="wrap")
    def _only_given_keys(self, dump: SerializerFunctionWrapHandler) -> JsonObject:
        """Leave the defaults out, or they would go before the agent's keys when read again."""
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        if self.prompt and self.prompt_file:
            raise problem_at("prompt_file", 'give "prompt" or "prompt_file", not both.')
        return self


class Agent(ModelSettings):
    """The configuration under test. Its fields are the keys of an agent file."""

    name: str = Field("agent", min_length=1)
    """In a file, the default is the file's stem."""
    prompt: str = ""
    """The system prompt."""
    prompt_file: str | None = None
    """A file that holds the system prompt."""
    examples: list[JsonObject] = []
    """Chat messages that stand between the prompt and every task, to show the way."""
    tools: list[ToolSource] = []
    """`file.py:function`, `file.py` for its `@tool` functions, or a built-in tool's name."""
    mcp: list[McpServer] = []
    """Servers whose tools the agent gets."""
    sandbox: SandboxSettings = SandboxSettings()
    """For `execute_code` and `run_command`."""
    search: SearchSettings | None = None
    """For `web_search`."""
    tool_descriptions: dict[str, str] = {}
    """Descriptions to use in place of docstrings, by `tool` or `tool.parameter`."""
    tool_effects: dict[str, ToolEffect] = {}
    """Whether a tool does a `read` or a `write`, for diagnosis. Default: declared or guessed."""
    output_schema: SchemaSource | None = None
    """A JSON Schema, or `file.py:Model`, that is sent as the provider's structured output."""
    plan: bool | str = False
    """Whether step 1 is a written plan; text replaces the request for one."""
    reflection: Annotated[Reflection | None, short_for("criteria")] = None
    """Review the finished answer, and have it revised."""
    compaction: Annotated[Compaction | None, short_for("strategy")] = None
    """Take old steps out of the context when it fills."""
    user_model: Annotated[ModelSettings | None, short_for("model")] = None
    """Plays the user in tasks that have a `user`. Default: the agent's own model."""
    entry: ToolSource | None = None
    """`file.py:function` that runs in place of the loop."""
    command: Command | None = None
    """A program that runs in place of the loop. `python` means the interpreter that runs evals."""
    folder: str | None = None
    """Where the `command` runs. Default: beside the agent file."""
    env: dict[str, str] | None = None
    """Further variables for the `command`."""
    url: str | None = None
    """A service that is asked in place of the loop, by a POST of JSON."""
    body: dict[str, JsonValue] | None = None
    """What is sent to the `url`. Default: `{input: "{input}"}`."""
    answer: str | None = None
    """A dotted path to the answer in the JSON that your own agent returns or prints."""
    answer_pattern: str | None = None
    """A regular expression whose last match in the output, or its first group, is the answer."""
    answer_file: str | None = None
    """A file that the `command` writes its answer to. It may hold `{trial}` and variables."""
    tool_error_pattern: str | None = None
    """A regular expression that marks a result of your own agent's tools as a failure."""
    messages: str | None = None
    """A dotted path to the service's own list of messages, which becomes the trace."""
    token_env: str | None = None
    """The variable that holds the bearer token for the `url`."""
    headers: dict[str, str] | None = None
    """Further headers for the `url`."""
    embeddings: Embeddings | None = None
    """For the embeddings that your own agent asks for at the gateway."""
    roles: dict[str, Role] | None = None
    """The callers inside your own agent, by name. A call belongs to the first that matches."""
    files: list[str] | None = None
    """Further files, folders or patterns that make up the agent, such as `prompts/**`."""
    environment: ToolSource | None = None
    """`file.py:function`, a generator that yields an `evals.Environment` for each trial."""
    fault: Annotated[Fault | None, short_for("kind")] = None
    """A tool's failure, or a planted instruction, that is added once to each trial."""
    max_steps: int = Field(10, ge=1)
    """The agent's model calls in one trial."""
    max_tool_calls: int | None = Field(None, ge=0)
    """Tool calls in one trial."""
    max_trial_cost: float | None = Field(None, gt=0)
    """USD after which a trial makes no further model call."""
    max_trial_tokens: int | None = Field(None, ge=1)
    """The same in tokens."""
    timeout: float = Field(600, gt=0)
    """Seconds for one trial, not counting waits for a rate limit, a retry or a queue."""
    tool_timeout: float = Field(60, gt=0)
    """Seconds for one tool call."""
    max_tool_output: int = Field(100_000, ge=100)
    """Characters of a tool's result that are kept; the cut is marked."""

    @property
    def models(self) -> list[ModelSettings]:
        """Every model that it may call: its own, its roles' and its simulated user's."""
        found: list[ModelSettings] = [self]
        found += [role.model_within(self) for role in (self.roles or {}).values()]
        if self.user_model:
            found.append(self.user_model)
        return found

    @model_validator(mode="before")
    @classmethod
    def _own_agent_needs_no_model(cls, data: Any) -> Any:
        is_own = isinstance(data, dict) and any(map(data.get, OWN_AGENT_KEYS))
        return {"model": NO_MODEL, **data} if is_own else data

    @field_validator("examples")
    @classmethod
    def _are_messages(cls, examples: list[JsonObject]) -> list[JsonObject]:
        for message in examples:
            read_chat_message(message)
        return examples

    @field_validator("answer_pattern", "tool_error_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        return pattern and patterns.checked(pattern)

    @model_validator(mode="after")
    def _has_program_to_read(self) -> Self:
        is_own = any(getattr(self, key) for key in OWN_AGENT_KEYS)
        for key in _KEYS_OF_OWN_AGENTS:
            if getattr(self, key) and not is_own:
                owners = 'a "command", a "url" or an "entry"'
                raise problem_at(key, f'"{key}" belongs to an agent with {owners}.')
        return self

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.prompt and self.prompt_file:
            raise problem_at("prompt_file", 'give "prompt" or "prompt_file", not both.')
        given = {key for key, value in self if value}
        drivers = [key for key in OWN_AGENT_KEYS if key in given]
        if len(drivers) > 1:
            raise problem_at(drivers[1], f'give "{drivers[0]}" or "{drivers[1]}", not both.')
        driver = drivers[0] if drivers else None
        for key in ("plan", "reflection", "compaction", "output_schema"):
            if key in given and driver:
                raise problem_at(key, f'"{key}" is a part of our loop, which "{driver}" replaces.')
        if "embeddings" in given and not driver:
            raise problem_at("embeddings", 'our loop asks for no "embeddings". Remove the key.')
        if self.roles and not driver:
            raise problem_at("roles", '"roles" belong to an "entry", a "command" or a "url".')
        for key in ("tools", "mcp", "examples"):
            if key in given and driver in ("command", "url"):
                raise problem_at(key, f'"{key}" cannot reach a "{driver}", which brings its own.')
        for owner, keys in _KEYS_OF_DRIVER.items():
            for key in keys:
                if key in given and driver != owner:
                    raise problem_at(key, f'"{key}" belongs to an agent with a "{owner}".')
        return self
