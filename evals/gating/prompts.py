"""The prompts that a trial sent, with what differs from trial to trial replaced by marks."""

import json
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any

from evals.core.events import AGENT, ModelCall
from evals.core.messages import Message
from evals.core.results import TrialRecord
from evals.secrets import without_secrets
from evals.util import jsontext

INPUT, EARLIER = "{input}", "{earlier text}"

_SHORTEST_MARKED = 16
"""A shorter reply or result, such as "yes", also occurs in a prompt's own words."""

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:day|sday|nesday|rsday|urday)?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_ZONE = r"(?: ?(?:Z|[A-Z]{2,3}T|UTC))?(?: ?[+-]\d\d:?\d\d)?"
_TIME = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?{_ZONE}"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d",
    rf"{_MONTH} +{_DAY} {_TIME} \d{{4}}",
    rf"{_MONTH} +{_DAY}(?:,? \d{{4}})?",
    rf"{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?",
    rf"{_MONTH} \d{{4}}",
)
_MARKS = {
    r"(?:/private)?(?:/tmp|/var/tmp|/var/folders/\w+/\w+/T)/[\w.-]+": "{folder}",
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b": "{id}",
    r"(?<=127\.0\.0\.1:)\d+": "{id}",
    rf"\b(?:{_WEEKDAY},? )?(?:{'|'.join(_DATES)})(?:(?:T|,? | at ){_TIME})?(?!\d)": "{date}",
    # Opening hours are a part of a prompt, and the time of day is not.
    rf"(?i:\b(now|time|today|it is)\b)([ :=]+(?:is )?)(?:{_TIME}|{_WEEKDAY}\b)": r"\1\2{date}",
    r"(?<![^\W_])(?:\d{10,}(?:\.\d+)?|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,})(?![^\W_])": "{id}",
    r"(?<![^\W_])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}(?![^\W_])": "{id}",
}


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


def prompts_of(record: TrialRecord) -> TrialPrompts:
    trace, task = record.trace, record.task
    inputs = [message.content.strip() for message in task.messages]
    inputs += [turn.strip() for turn in task.turns]
    earlier = [call.message.content.strip() for call in trace.model_calls if call.message]
    earlier += [call.message.content.strip() for call in trace.tool_calls]
    folder = str(record.run.spec.folder) if record.run.spec else ""
    marks = dict.fromkeys(earlier, EARLIER) | dict.fromkeys(inputs, INPUT)

    calls = [call for call in trace.model_calls if call.purpose == AGENT]
    found: dict[SentPrompt, None] = {}
    for call in calls:
        tools = tuple(sorted(jsontext.canonical(tool.as_json()) for tool in call.frame.tools))
        found |= dict.fromkeys(_prompts_in(trace.request(call).messages, tools, inputs))
    marked = dict.fromkeys(_with_marks(prompt, marks, folder) for prompt in found)
    prompts = [prompt for prompt in marked if not (prompt.is_template and prompt.text == INPUT)]
    return TrialPrompts(task.id, prompts, frozenset(marks), _overlap(calls))


def _prompts_in(
    messages: Sequence[Message], tools: tuple[str, ...], inputs: Sequence[str]
) -> Iterator[SentPrompt]:
    system = list(takewhile(lambda message: message.role == "system", messages))
    rest = messages[len(system) :]
    if system:
        yield SentPrompt("\n\n".join(message.content for message in system), tools)
    elif rest:
        yield SentPrompt(_with_input_marked(rest[0].content, inputs), tools)
    texts = _up_to_the_task(rest, inputs)
    if not system:
        texts = texts[1:]
    if texts:
        yield SentPrompt("\n\n".join(texts), is_template=True)


def _up_to_the_task(messages: Sequence[Message], inputs: Sequence[str]) -> list[str]:
    """List the texts up to the first that holds the task's input. Empty if none does."""
    texts = []
    for message in messages:
        texts.append(_with_input_marked(message.content, inputs))
        if INPUT in texts[-1]:
            return texts
    return []


def _with_input_marked(text: str, inputs: Iterable[str]) -> str:
    """Mark the last place where the text holds an input, however short that is."""
    for said in filter(None, inputs):
        places = list(re.finditer(rf"(?<!\w){re.escape(said)}(?!\w)", text))
        if places:
            return text[: places[-1].start()] + INPUT + text[places[-1].end() :]
    return text


def _with_marks(prompt: SentPrompt, marks: dict[str, str], folder: str) -> SentPrompt:
    text = prompt.text.replace("\r\n", "\n").strip()
    for own in sorted(marks, key=len, reverse=True):
        if len(own) >= _SHORTEST_MARKED:
            text = text.replace(own, marks[own])
    tools = tuple(_tool_with_marks(tool, folder) for tool in prompt.tools)
    return SentPrompt(_without_dates_and_ids(text, folder), tools, prompt.is_template)


@lru_cache(maxsize=1024)
def _tool_with_marks(tool: str, folder: str) -> str:
    def marked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: marked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [marked(item) for item in value]
        return _without_dates_and_ids(value, folder) if isinstance(value, str) else value

    return jsontext.canonical(marked(json.loads(tool)))


def _without_dates_and_ids(text: str, folder: str) -> str:
    text = without_secrets(text)
    for name in _machine_names():
        text = text.replace(name, "{machine}")
    if len(folder) > 1:
        text = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w-])", "{folder}", text)
    for pattern, mark in _MARKS.items():
        text = re.sub(pattern, mark, text)
    return text


@cache
def _machine_names() -> list[str]:
    """List this machine's names. Coding agents send them, and CI runs on another machine."""
    it = platform.uname()
    names = [f"{it.system} {it.release} {it.version} {it.machine}", platform.platform(), it.release]
    return [name for name in names if len(name) > 5]


def _overlap(calls: Sequence[ModelCall]) -> bool:
    spans = sorted((call.started_at or 0, (call.duration_ms or 0) / 1000) for call in calls)
    if len(spans) < 2:
        return False
    (first_start, first_seconds), (second_start, _) = spans[:2]
    return second_start < first_start + first_seconds
