"""A task: one input, with what is expected of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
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

from evals.core.chat_format import read_chat_message, read_written_chat
from evals.core.matchers import check_matchers
from evals.core.messages import Message
from evals.core.request import ToolSchema
from evals.core.settings import Settings, problem_at
from evals.util import jsontext
from evals.util.errors import closest, suggest
from evals.util.jsontext import JsonObject, preview

IMPORTED = "imported"
"""In the metadata, what an imported trace said of itself, such as its session and its date."""

NO_ACTION = "no-action"
"""The tag of a task that rightly asks for nothing to be done."""

TYPO_SIMILARITY = 0.82
"""A key that is this similar to one of a task's is taken for a typing mistake."""

_USUAL_METADATA = ("score", "scores", "tool", "turn", "user", "users")
_FILE_NAME = re.compile(r"[^\n]+\.[A-Za-z]\w{0,7}")


@dataclass(frozen=True)
class Key:
    """Annotates a field of Task with what the readers, the warnings and the pages need to know."""

    cell: Literal["text", "list", "json", "text_or_json"] = "text"
    """How a table's cell holds the value. A `list` is JSON, or items between commas."""
    is_expectation: bool = False
    """If so, the scorer whose `kind` is the field's name checks it by default."""
    heading: str = ""
    """Lists the value under these words, among what a trace's page says is expected."""
    is_detail: bool = False
    """Whether a trace's page shows it among the task's details."""
    only_if: Callable[[Any], bool] | None = None
    """For a name that datasets also use for other things: any other value is metadata."""


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _are_choices(value: Any) -> bool:
    if not isinstance(value, list) or not 2 <= len(value) <= len(ascii_uppercase):
        return False
    return all(type(choice) in (str, int, float) for choice in value)


def are_attachments(value: Any) -> bool:
    return isinstance(value, str | list) and all(map(_is_attachment, _as_list(value)))


def _is_attachment(item: Any) -> bool:
    if isinstance(item, dict):
        return "path" in item and item.keys() <= Attachment.model_fields.keys()
    return isinstance(item, Attachment) or bool(_FILE_NAME.fullmatch(str(item)))


def _is_not_a_name(user: Any) -> bool:
    return not isinstance(user, str)


TextList = Annotated[list[str], BeforeValidator(_as_list)]
CallsMode = Literal["any_order", "in_order", "exact", "subset"]
Expectation = Annotated[dict[str, JsonValue], AfterValidator(check_matchers)]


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
    error: str | int | float | None = None
    """The call fails with this text or status code, in place of a result."""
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


_JSON_DETAIL = Key("json", is_detail=True)


class Task(Settings):
    """One line of a dataset. Keys that are not listed here are kept in `metadata`."""

    id: str = ""
    """Default: the task's position in the dataset, from 1."""
    input: str | list[JsonObject]
    """Text, or chat messages."""
    choices: Annotated[list[str], Key(only_if=_are_choices)] = Field(default_factory=list)
    """Shown after the input, lettered from A. `expected` is then a letter or a choice's text."""
    attachments: Annotated[
        list[Attachment], BeforeValidator(_as_list), Key(only_if=are_attachments)
    ] = Field(default_factory=list)
    """Images, PDFs and text files, relative to the dataset, that are sent with the input."""
    turns: Annotated[TextList, Key("text_or_json", is_detail=True)] = Field(default_factory=list)
    """What the user says next, one after each answer."""
    user: Annotated[
        SimulatedUser | None, Key("text_or_json", is_detail=True, only_if=_is_not_a_name)
    ] = None
    """A model plays the user from there on."""
    expected: Annotated[str | list[str] | None, Key(is_expectation=True)] = None
    """The right answer, or a list of answers of which any will do."""
    expected_calls: Annotated[list[ExpectedCall] | None, Key("list", is_expectation=True)] = None
    """Tool calls that must occur. An empty list means that none may."""
    calls_mode: CallsMode | None = None
    """How `expected_calls` are matched. Default: `any_order`."""
    forbidden_tools: Annotated[TextList, Key("list", is_expectation=True, heading="No call of")] = (
        Field(default_factory=list)
    )
    """Tools that must not be called."""
    state: Annotated[dict[str, JsonValue], _JSON_DETAIL] = Field(default_factory=dict)
    """The world at the start. Tools see a copy; the model never does."""
    expected_state: Annotated[
        Expectation, Key("json", is_expectation=True, heading="State at the end")
    ] = Field(default_factory=dict)
    """Values that the state must hold at the end."""
    expected_json: Annotated[
        JsonValue,
        AfterValidator(check_matchers),
        Key("json", is_expectation=True, heading="JSON that holds"),
    ] = None
    """The answer is JSON that holds these values."""
    expected_context: Annotated[
        TextList, Key("list", is_expectation=True, heading="Given to the model")
    ] = Field(default_factory=list)
    """Texts, such as a document's id or a phrase of it, that must reach the model from outside."""
    tools: Annotated[list[TaskTool] | None, _JSON_DETAIL] = None
    """Offered in place of the agent's. The first reply's calls are recorded, and end the trial."""
    offered_tools: Annotated[TextList | None, Key("list", is_detail=True)] = None
    """The names of those of the agent's tools that this task offers. Default: all."""
    mocks: Annotated[list[Mock] | None, Key(is_detail=True)] = None
    """A matching call gets the mock's result, any other an error, and no real tool runs."""
    scorers: Annotated[list[JsonValue], Key("text_or_json")] = Field(default_factory=list)
    """Applied to this task besides the suite's, and written as there."""
    tags: Annotated[TextList, Key("list", is_detail=True)] = Field(default_factory=list)
    metadata: Annotated[dict[str, JsonValue], _JSON_DETAIL] = Field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        asked = self.asked
        if isinstance(asked, str):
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
        """The choices by their letters."""
        return dict(zip(ascii_uppercase, self.choices, strict=False))

    @property
    def tool_schemas(self) -> tuple[ToolSchema, ...]:
        return tuple(ToolSchema(t.name, t.description, t.parameters) for t in self.tools or ())

    @property
    def question(self) -> str:
        """The last thing that the user says in the input."""
        for message in reversed(self.messages):
            if message.role == "user":
                return message.content
        return ""

    @property
    def answers(self) -> list[str]:
        if isinstance(self.expected, str):
            return [self.expected]
        return self.expected or []

    @property
    def digest(self) -> str:
        """Equal for tasks that ask and expect the same. Baselines hold it, so it never changes."""
        data = self.as_json()
        data.pop("id", None)
        data.pop("tags", None)
        metadata = data.pop("metadata", {})
        if isinstance(metadata.get(IMPORTED), dict):
            del metadata[IMPORTED]
        for key in ("choices", "mocks"):
            if key in data:
                metadata[key] = data.pop(key)
        if metadata:
            data["metadata"] = metadata
        return jsontext.digest(data)

    def as_json(self) -> JsonObject:
        data = self.model_dump(mode="json", exclude_defaults=True)
        if self.mocks:  # the digest takes them as they were written, defaults included
            data["mocks"] = [m.model_dump(mode="json", exclude_unset=True) for m in self.mocks]
        return data

    @model_validator(mode="before")
    @classmethod
    def _move_other_keys_to_metadata(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        own: JsonObject = {}
        other: JsonObject = {}
        for name, value in data.items():
            if name not in KEYS:
                if not _is_unused_expectation(name, value):
                    _refuse_typo(name)
                    other[name] = value
            elif _is_metadata(name, value):
                other[name] = to_jsonable_python(value)
            elif value is not None:
                own[name] = value
        metadata = own.get("metadata", {})
        if not isinstance(metadata, dict):
            return own  # for the field's own check to refuse
        if "attachments" in own:  # the digest takes them as they were written, too
            metadata = {"attachments": to_jsonable_python(own["attachments"]), **metadata}
        if metadata or other:
            own["metadata"] = metadata | other
        return own

    @field_validator("tags", "turns", "forbidden_tools", "expected_context")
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
    def _without_blank_answers(cls, value: Any) -> Any:
        if isinstance(value, list):
            answers = [_as_text(item) for item in value if item is not None]
            return [answer for answer in answers if answer.strip()] or None
        answer = _as_text(value)
        return answer if answer.strip() else None


def _declared_keys() -> dict[str, Key]:
    keys = dict.fromkeys(Task.model_fields, Key())
    for name, field in Task.model_fields.items():
        for annotation in field.metadata:
            if isinstance(annotation, Key):
                keys[name] = annotation
    return keys


KEYS = _declared_keys()
EXPECTATIONS = tuple(name for name, key in KEYS.items() if key.is_expectation)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.show(value)


def _is_metadata(name: str, value: Any) -> bool:
    """Tell whether a value that stands under one of a task's keys means something else."""
    if name == "mocks":
        return value is None
    fits = KEYS[name].only_if
    return fits is not None and not fits(value)


def _is_unused_expectation(name: Any, value: Any) -> bool:
    """Other tools export every kind of expectation, with null where a task has none."""
    return value is None and str(name).lower().startswith("expected")


def _refuse_typo(name: str) -> None:
    # The dataset's reader checks the names that resemble these three.
    candidates = KEYS.keys() - {"choices", "attachments", "mocks"}
    if not closest(name, ["expected_context"], 0.9):  # such as "selected_context"
        candidates.remove("expected_context")
    match = closest(name, candidates, TYPO_SIMILARITY)
    if match and name not in _USUAL_METADATA:
        raise problem_at(name, f'unknown key "{name}". Did you mean "{match}"?')
    if name.lower().startswith("expected"):
        expectations = [key for key in KEYS if key.startswith("expected")]
        raise problem_at(name, f'unknown key "{name}". {suggest(name, expectations)}')
