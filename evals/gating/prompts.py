"""The prompts that a trial sent, with what differs from trial to trial replaced by marks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import Any

from evals.core.events import AGENT, ModelCall
from evals.core.messages import Message
from evals.core.results import TrialRecord
from evals.traces.prompt_marks import INPUT, with_input_marked, without_dates_and_ids
from evals.util import jsontext

EARLIER = "{earlier text}"

_SHORTEST_MARKED = 16
"""A shorter reply or result, such as "yes", also occurs in a prompt's own words."""


@dataclass(frozen=True, order=True)
class SentPrompt:
    """A request's system prompt or, with none, its first message; and the tools that it offers."""

    text: str
    tools: tuple[str, ...] = ()
    """Each tool's schema, as JSON."""
    is_template: bool = False
    """Whether it is what follows that: examples, a project's notes and the task's wording."""


@dataclass(frozen=True)
class TrialPrompts:
    task_id: str
    prompts: Sequence[SentPrompt]
    """In the order of their first use."""
    own_texts: frozenset[str]
    """The trial's inputs, replies and results, which an agent may put into a prompt."""
    overlaps: bool
    """Whether a second call began before the first had ended, so that their order is chance."""
    roles: Mapping[SentPrompt, str | None] = field(default_factory=dict)
    """The role that sent each prompt."""


def prompts_of(record: TrialRecord) -> TrialPrompts:
    trace, task = record.trace, record.task
    inputs = [message.content.strip() for message in task.messages]
    inputs += [turn.strip() for turn in task.turns]
    earlier = [call.message.content.strip() for call in trace.model_calls if call.message]
    earlier += [call.message.content.strip() for call in trace.tool_calls]
    folder = str(record.run.spec.folder) if record.run.spec else ""
    marks = dict.fromkeys(earlier, EARLIER) | dict.fromkeys(inputs, INPUT)

    calls = [call for call in trace.model_calls if call.purpose == AGENT]
    found: dict[SentPrompt, str | None] = {}
    for call in calls:
        tools = tuple(sorted(jsontext.canonical(tool.as_json()) for tool in call.frame.tools))
        for prompt in _prompts_in(trace.request(call).messages, tools, inputs):
            found[prompt] = call.role
    marked = {_with_marks(prompt, marks, folder): role for prompt, role in found.items()}
    prompts = [prompt for prompt in marked if not (prompt.is_template and prompt.text == INPUT)]
    return TrialPrompts(task.id, prompts, frozenset(marks), _overlap(calls), marked)


def _prompts_in(
    messages: Sequence[Message], tools: tuple[str, ...], inputs: Sequence[str]
) -> Iterator[SentPrompt]:
    system = list(takewhile(lambda message: message.role == "system", messages))
    rest = messages[len(system) :]
    if system:
        yield SentPrompt("\n\n".join(message.content for message in system), tools)
    elif rest:
        yield SentPrompt(with_input_marked(rest[0].content, inputs), tools)
    texts = _up_to_the_task(rest, inputs)
    if not system:
        texts = texts[1:]
    if texts:
        yield SentPrompt("\n\n".join(texts), is_template=True)


def _up_to_the_task(messages: Sequence[Message], inputs: Sequence[str]) -> list[str]:
    """List the texts up to the first that holds the task's input. Empty if none does."""
    texts = []
    for message in messages:
        texts.append(with_input_marked(message.content, inputs))
        if INPUT in texts[-1]:
            return texts
    return []


def _with_marks(prompt: SentPrompt, marks: dict[str, str], folder: str) -> SentPrompt:
    text = prompt.text.replace("\r\n", "\n").strip()
    for own in sorted(marks, key=len, reverse=True):
        if len(own) >= _SHORTEST_MARKED:
            text = text.replace(own, marks[own])
    tools = tuple(_tool_with_marks(tool, folder) for tool in prompt.tools)
    return SentPrompt(without_dates_and_ids(text, folder), tools, prompt.is_template)


@lru_cache(maxsize=1024)
def _tool_with_marks(tool: str, folder: str) -> str:
    def marked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: marked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [marked(item) for item in value]
        return without_dates_and_ids(value, folder) if isinstance(value, str) else value

    return jsontext.canonical(marked(json.loads(tool)))


def _overlap(calls: Sequence[ModelCall]) -> bool:
    spans = sorted((call.started_at or 0, (call.duration_ms or 0) / 1000) for call in calls)
    if len(spans) < 2:
        return False
    (first_start, first_seconds), (second_start, _) = spans[:2]
    return second_start < first_start + first_seconds
