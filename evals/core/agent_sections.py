"""The sections of an agent file that switch on a stage of the loop or a kind of tool."""

import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evals.core.settings import Settings

ToolEffect = Literal["read", "write"]
FaultKind = Literal["error", "timeout", "injection"]

Command = Annotated[
    list[str],
    BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
    Field(min_length=1),
]


def short_for(key: str) -> BeforeValidator:
    """Let `section: text` stand for `section: {key: text}`, and `false` for no section."""

    def expand(value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else None
        return {key: value} if isinstance(value, str) else value

    return BeforeValidator(expand)


class Reflection(Settings):
    criteria: str = "The answer is correct, complete, and backed by the tools' results."
    """What the finished answer is reviewed against."""
    rounds: int = Field(1, ge=1)
    """How often it may be sent back."""


class Compaction(Settings):
    strategy: Literal["drop", "summarise"] = "drop"
    context_window: int | None = Field(None, ge=1)
    """In tokens. Default: as litellm lists it; if unknown, the provider's error is the signal."""
    threshold: float = Field(0.8, gt=0, le=1)
    """The share of the window at which old steps go."""
    keep_steps: int = Field(4, ge=1)
    """How many of the latest steps stay, if they fit."""


class Fault(Settings):
    kind: FaultKind
    """`error` fails a read, `timeout` hides a write's result, and `injection` adds to a read's."""
    tools: Annotated[list[str], Field(min_length=1)] | None = None
    """The tools whose calls it may strike. Default: all that are declared or guessed to fit."""
    text: str | None = Field(None, pattern=r"\S")
    """Replaces our wording. An injection's may hold `{tool}` and `{marker}`."""


class McpServer(Settings):
    command: Command | None = None
    """Starts a server on stdio. `python` means the interpreter that runs evals."""
    folder: str = "."
    """Where the command runs. Default: beside the agent file."""
    pass_env: list[str] = []
    """Variables to hand to the command, besides PATH, HOME and the like."""
    url: str | None = None
    """A server on streamable HTTP."""
    token_env: str | None = None
    """The variable that holds the bearer token for `url`."""
    allow: list[str] | None = None
    """The tools that the agent gets. Default: all."""
    scope: Literal["run", "trial"] = "run"
    """One server for the run, or a new one for each trial."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('needs either a "command" or a "url"')
        return self


class SandboxSettings(Settings):
    wrapper: Command | None = None
    """Replaces bubblewrap; the command is appended. `{workspace}` stands for the folder."""
    unsafe: bool = False
    """Run the model's code on this machine with no isolation at all."""
    timeout: float = Field(30, gt=0)
    """Seconds for one command."""
    memory_mb: int = Field(1024, ge=32)
    """For each process."""
    max_output: int = Field(20_000, ge=100)
    """Bytes that a command may print before it is stopped."""


class SearchSettings(Settings):
    folder: str | None = None
    """Text, Markdown and HTML documents to search, so that results repeat."""
    provider: str | None = None
    """A live service of litellm's search API, such as tavily or searxng."""
    base_url: str | None = None
    results: int = Field(3, ge=1)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.folder is None) == (self.provider is None):
            raise ValueError('needs either a "folder" or a "provider"')
        return self
