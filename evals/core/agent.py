"""An agent: a model, a prompt, tools and limits."""

from collections.abc import Callable
from typing import Annotated, Any, Self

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
from evals.core.model_settings import (
    CREDENTIAL_PARAMS,
    KEYS_OF_A_MODEL,
    KEYS_OF_A_PROVIDER,
    NO_MODEL,
    Embeddings,
    ModelSettings,
    provider_of,
)
from evals.core.settings import problem_at
from evals.util import patterns
from evals.util.jsontext import JsonObject

OWN_AGENT_KEYS = ("entry", "command", "url")
_KEYS_OF_DRIVER = {
    "command": ("folder", "env", "answer_file"),
    "url": ("body", "messages", "token_env", "headers"),
}
_KEYS_OF_OWN_AGENTS = ("answer", "answer_pattern", "tool_error_pattern", "embeddings", "roles")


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
        for key in _KEYS_OF_OWN_AGENTS:
            if key in given and not driver:
                owners = 'a "command", a "url" or an "entry"'
                raise problem_at(key, f'"{key}" belongs to an agent with {owners}.')
        for key in ("tools", "mcp", "examples"):
            if key in given and driver in ("command", "url"):
                raise problem_at(key, f'"{key}" cannot reach a "{driver}", which brings its own.')
        for owner, keys in _KEYS_OF_DRIVER.items():
            for key in keys:
                if key in given and driver != owner:
                    raise problem_at(key, f'"{key}" belongs to an agent with a "{owner}".')
        return self
