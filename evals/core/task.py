"""A task: one input, with what is expected of it."""

import re
from string import ascii_uppercase
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from evals.core.matchers import check_matchers
from evals.core.messages import Message, read_chat_message, read_written_chat
from evals.core.request import ToolSchema
from evals.core.settings import Settings, problem_at
from evals.util import jsontext
from evals.util.errors import closest, suggest
from evals.util.jsontext import JsonObject, preview

EXPECTATIONS = ("expected", "expected_calls", "forbidden_tools", "expected_state", "expected_json")

IMPORTED = "imported"
"""In the metadata, what an imported trace said of itself, such as its session and its date."""

_NEAR_MISS = 0.82
_USUAL_METADATA = ("score", "scores", "tool", "turn", "user", "users")
_FILE_NAME = re.compile(r"[^\n]+\.[A-Za-z]\w{0,7}")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _is_unused(key: Any, value: Any) -> bool:
    """Other tools export every kind of expectation, with null where a task has none."""
    return value is None and str(key).lower().startswith("expected")


def _are_choices(value: Any) -> bool:
    return (
        isinstance(value, list)
        and 2 <= len(value) <= len(ascii_uppercase)
        and all(type(choice) in (str, int, float) for choice in value)
    )


def are_attachments(value: Any) -> bool:
    def is_one(item: Any) -> bool:
        if isinstance(item, dict):
            return {"path"} <= item.keys() <= Attachment.model_fields.keys()
        return isinstance(item, Attachment) or bool(_FILE_NAME.fullmatch(str(item)))

    return isinstance(value, str | list) and all(map(is_one, _listed(value)))


# Datasets may have these keys for other things, so they also stay in `metadata`.
_SHAPES = {"choices": _are_choices, "attachments": are_attachments}


def _with_valid_matchers(expected: Any) -> Any:
    check_matchers(expected)
    return expected


TextList = Annotated[list[str], BeforeValidator(_listed)]


CallsMode = Literal["any_order", "in_order", "exact", "subset"]
Expectation = Annotated[dict[str, JsonValue], AfterValidator(_with_valid_matchers)]


class TaskTool(Settings):
    name: str = Field(pattern=r"^[a-zA-Z0-9_-]+$")
    description: str = ""
    parameters: JsonObject = {"type": "object", "properties": {}}


class ExpectedCall(Settings):
    name: str = Field(min_length=1)
    arguments: Expectation = {}
    """The call must have at least these."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    def __str__(self) -> str:
        return f"{self.name} {preview(self.arguments)}" if self.arguments else self.name


class Mock(Settings):
    name: str = Field(min_length=1)
    arguments: Expectation = {}
    """The call must have at least these."""
    result: JsonValue = ""
    """Text, or a value that the model is given as JSON."""
    error: str | None = None
    """The call fails with this text, in place of a result."""
    state_change: list[JsonObject] = []
    """What the call does to the task's state, as a JSON Patch."""


class Attachment(Settings):
    path: str
    digest: str = ""
    """Of the file's content, as it was when the dataset was read."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data


class SimulatedUser(Settings):
    goal: str = Field(min_length=1)
    max_turns: int = Field(5, ge=1)


class Task(Settings):
    """One line of a dataset. Keys that are not listed here are kept in `metadata`."""

    id: str = ""
    """Default: the task's position in the dataset, from 1."""
    input: str | list[JsonObject]
    """Text, or chat messages."""
    choices: list[str] = Field(default_factory=list)
    """Shown after the input, lettered from A. `expected` is then a letter or a choice's text."""
    attachments: Annotated[list[Attachment], BeforeValidator(_listed)] = Field(default_factory=list)
    """Images, PDFs and text files, relative to the dataset, that are sent with the input."""
    turns: TextList = Field(default_factory=list)
    """What the user says next, one after each answer."""
    user: SimulatedUser | None = None
    """A model plays the user from there on."""
    expected: str | list[str] | None = None
    """The right answer, or a list of answers of which any will do."""
    expected_json: Annotated[JsonValue, AfterValidator(_with_valid_matchers)] = None
    """The answer is JSON that holds these values."""
    expected_calls: list[ExpectedCall] | None = None
    """Tool calls that must occur. An empty list means that none may."""
    calls_mode: CallsMode | None = None
    """How `expected_calls` are matched. Default: `any_order`."""
    forbidden_tools: TextList = Field(default_factory=list)
    state: dict[str, JsonValue] = Field(default_factory=dict)
    """The world at the start. Tools see a copy; the model never does."""
    expected_state: Expectation = Field(default_factory=dict)
    """Values that the state must hold at the end."""
    tools: list[TaskTool] | None = None
    """Offered in place of the agent's. The first reply's calls are recorded, and end the trial."""
    mocks: list[Mock] | None = None
    """A matching call gets the mock's result, any other an error, and no real tool runs."""
    scorers: list[JsonValue] = Field(default_factory=list)
    """Applied to this task besides the suite's, and written as there."""
    tags: TextList = Field(default_factory=list)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        if isinstance(asked := self.asked, str):
            return [Message("user", asked)]
        return read_written_chat(asked, "input")

    @property
    def asked(self) -> str | list[JsonObject]:
        """The input, followed by the choices."""
        if not self.choices:
            return self.input
        lines = "\n".join(f"{letter}) {text}" for letter, text in self.lettered.items())
        if isinstance(self.input, str):
            return f"{self.input}\n\n{lines}"
        match self.input:
            case [*earlier, {"role": "user", "content": str(text)} as last]:
                return [*earlier, {**last, "content": f"{text}\n\n{lines}"}]
        return [*self.input, {"role": "user", "content": lines}]

    @property
    def lettered(self) -> dict[str, str]:
        return dict(zip(ascii_uppercase, self.choices, strict=False))

    @property
    def tool_schemas(self) -> tuple[ToolSchema, ...]:
        return tuple(ToolSchema(t.name, t.description, t.parameters) for t in self.tools or ())

    @property
    def question(self) -> str:
        """The last thing that the user says in the input."""
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def answers(self) -> list[str]:
        return [self.expected] if isinstance(self.expected, str) else self.expected or []

    @property
    def digest(self) -> str:
        """Equal for tasks that ask and expect the same. Tags only sort tasks."""
        aside = ("id", "tags", "choices", "mocks")  # the metadata has the last two
        data = {key: value for key, value in self.as_json().items() if key not in aside}
        if isinstance(self.metadata.get(IMPORTED), dict):
            rest = {key: value for key, value in data.pop("metadata").items() if key != IMPORTED}
            data |= {"metadata": rest} if rest else {}
        return jsontext.digest(data)

    def as_json(self) -> JsonObject:
        data = self.model_dump(mode="json", exclude_defaults=True)
        if self.mocks:  # as they were written, so that reading them again gives the same metadata
            data["mocks"] = [m.model_dump(mode="json", exclude_unset=True) for m in self.mocks]
        return data

    @model_validator(mode="before")
    @classmethod
    def _keep_other_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        own = cls.model_fields.keys() - ({"user"} if isinstance(data.get("user"), str) else set())
        known = {k: v for k, v in data.items() if k in own and v is not None}
        other = {k: v for k, v in data.items() if k not in own and not _is_unused(k, v)}
        for key in other:
            match = closest(key, cls.model_fields.keys() - {*_SHAPES, "mocks"}, _NEAR_MISS)
            if match and key not in _USUAL_METADATA:
                raise problem_at(key, f'unknown key "{key}". Did you mean "{match}"?')
            if key.lower().startswith("expected"):
                expectations = [name for name in cls.model_fields if name.startswith("expected")]
                raise problem_at(key, f'unknown key "{key}". {suggest(key, expectations)}')
        if not isinstance(metadata := known.get("metadata", {}), dict):
            return known  # for the field's own check to refuse
        for key in _SHAPES.keys() & data.keys():
            if key in known and not _SHAPES[key](known[key]):
                other[key] = known.pop(key)
            elif key != "attachments" or key not in metadata:
                other[key] = to_jsonable_python(data[key])
        if "mocks" in data:  # a task's digest reads them there
            other["mocks"] = to_jsonable_python(data["mocks"])
        if other:
            known["metadata"] = {**metadata, **other}
        return known

    @field_validator("tags", "turns", "forbidden_tools")
    @classmethod
    def _without_spaces(cls, names: list[str]) -> list[str]:
        return [name.strip() for name in names if name.strip()]

    @field_validator("input", mode="before")
    @classmethod
    def _is_text_or_messages(cls, value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, str | int | float | list):
            raise ValueError("must be text or a list of messages")
        if value == [] or not str(value).strip():
            raise ValueError("is empty")
        if isinstance(value, list):
            for message in value:
                read_chat_message(message)
        return jsontext.plain(value)

    @field_validator("expected", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        def text(item: Any) -> str:
            return item if isinstance(item, str) else jsontext.show(item)

        if isinstance(value, list):
            return [text(item) for item in value if item is not None and text(item).strip()] or None
        return text(value) if text(value).strip() else None
