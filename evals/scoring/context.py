"""What reached the model from outside the task, and the check of a task's `expected_context`."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from evals.core.events import AGENT, EMBEDDING, JUDGE, RETRIEVAL, ModelCall, Said, ToolCall
from evals.core.messages import Message
from evals.core.results import NOT_SEEN, Metric, Score
from evals.core.task import Task
from evals.core.trace import Trace
from evals.drivers.journal import Journal
from evals.scoring.scorer import Scored, Scorer
from evals.util.jsontext import preview

RECALL = "context_recall"

_ESCAPES = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+|\\+([nrt\"'/])")
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_BEFORE_AN_ECHO = (
    r"(?:query|question|matching|(?:search\w*|results?|match\w*|found|documents?|hits|nothing)"
    r" (?:for|about|on))\W{1,6}"
)
_NOTHING_FOUND = re.compile(
    r"\W*(?:(?:results?|documents|docs|hits|matches|items|data)\W*|none|null)?"
    r"|\W*(?:(?:no|0|found no|found 0) (?:\w+ ){0,2}(?:results?|documents?|match(?:es)?|hits)\b"
    r"|nothing (?:was )?found\b)[^\n]{0,200}",
    re.I,
)
_LONGEST_NOTICE = 300


@dataclass(frozen=True, slots=True)
class Given:
    """A text that the model was given, as `plain_text` leaves it."""

    step: int
    place: str
    text: str
    call: ToolCall | None = None
    is_request: bool = False


class Context:
    """The tools' results, the retrieved documents and the requests of one trial."""

    def __init__(self, task: Task, trace: Trace) -> None:
        self._task, self._trace = task, trace

    def find(self, sought: str) -> Given | None:
        """Find where a text first came from outside. A copy of the task or of a reply is not it."""
        sought = plain_text(sought)
        pattern = _standing_alone(sought)
        for position, given in self._given:
            if sought in given.text and pattern.search(self._from_outside(position, given, sought)):
                return given
        return None

    @cached_property
    def missing(self) -> list[str]:
        return [text for text in self._task.expected_context if not self.find(text)]

    @cached_property
    def unseen(self) -> str | None:
        """Why the model may have been given more than the trace shows, if so."""
        trace = self._trace
        if not trace.shows_steps:
            return "no model call of the agent was seen"
        if trace.gaps:
            return f"the trace is partial: {trace.gaps[0]}"
        replies = [call for call in trace.model_calls if call.purpose == AGENT and call.message]
        for reply in replies:
            if not any(start < end for start, end in reply.context):
                return f"the request of step {reply.step} was not recorded"
        went_on = {reply.step for reply in replies if reply.message and reply.message.answer}
        for call in trace.tool_calls:
            has_no_result = call.result is None and call.error is None and self._task.tools is None
            if has_no_result and (call.step < trace.steps or call.step in went_on):
                return f"the result of {call.name} at step {call.step} was not seen"
        own = {url for message in self._task.messages for url in message.images}
        own.update(url for m in trace.messages if m.attachment for url in m.images)
        if any(url not in own for message in trace.messages for url in message.images):
            return "the model was given an image or a PDF, which cannot be searched"
        return None

    @cached_property
    def _given(self) -> list[tuple[int, Given]]:
        return list(_given_in(self._trace))

    @cached_property
    def _own_words(self) -> list[tuple[int, str]]:
        """What the task, its user and the model said, each with its position in the trace."""
        texts = [message.content for message in self._task.messages]
        words = [(-1, text) for text in (*texts, *self._task.turns)]
        for position, event in enumerate(self._trace.events):
            if isinstance(event, Said) and event.message.attachment:
                words.append((-1, event.message.content))
            elif isinstance(event, ModelCall) and event.purpose not in (EMBEDDING, JUDGE):
                words += [(position, text) for text in _pieces_of(event.message)]
        return [(position, plain_text(text)) for position, text in words]

    def _from_outside(self, position: int, given: Given, sought: str) -> str:
        """Take out of a text what it only repeats: the task, a reply, or a search's own query."""
        text = given.text
        if given.is_request:
            copies = [words for at, words in self._own_words if at < position and sought in words]
            for words in sorted(copies, key=len, reverse=True):
                text = text.replace(words, "\0")
        elif given.call:
            for value in given.call.arguments.values():
                query = plain_text(value) if isinstance(value, str) else ""
                if sought in query:
                    text = re.sub(_BEFORE_AN_ECHO + re.escape(query), "\0", text)
        return text


def _pieces_of(reply: Message | None) -> list[str]:
    """List the parts of a reply that a program may copy: its lines, and what it has in quotes."""
    if reply is None:
        return []
    text = "\n".join([reply.content, *(request.raw for request in reply.requests)])
    return [reply.answer, *re.split(r'["`\n]', text)]


def _given_in(trace: Trace) -> Iterator[tuple[int, Given]]:
    for position, event in enumerate(trace.events):
        if isinstance(event, ToolCall):
            result = event.result if event.told is None else event.told  # a fault may hide it
            if result and not says_nothing_found(result):
                place = f"{event.name} at step {event.step}"
                yield position, Given(event.step, place, plain_text(result), event)
        elif isinstance(event, Said) and event.purpose in (AGENT, RETRIEVAL):
            is_request = event.purpose == AGENT
            kind = "request of" if is_request else "retrieval before"
            place, text = f"the {kind} step {event.step + 1}", plain_text(event.message.content)
            yield position, Given(event.step, place, text, is_request=is_request)


def says_nothing_found(result: str) -> bool:
    """Return whether a result is empty, or only says that it is."""
    return len(result) < _LONGEST_NOTICE and bool(_NOTHING_FOUND.fullmatch(result.strip()))


def plain_text(text: str) -> str:
    """Write a text without JSON's escapes, and in one case, spacing and spelling of its letters."""
    text = unicodedata.normalize("NFKC", _ESCAPES.sub(_unescaped, text))
    return " ".join(text.translate(_QUOTES).casefold().split())


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return " " if escape[1] in "nrt" else escape[1]
    once = re.sub(r"\\+", r"\\", escape[0])
    return str(json.loads(f'"{once}"'))


def _standing_alone(text: str) -> re.Pattern[str]:
    """Make a pattern that finds `doc-1`, but not in `doc-12` or `doc-1.2`."""
    pattern = re.escape(text)
    if re.match(r"[a-z0-9]", text):
        pattern = rf"(?<![a-z0-9]){pattern}"
    if re.match(r"\d", text):
        pattern = rf"(?<!\d[.,]){pattern}"
    if re.search(r"[a-z0-9]$", text):
        pattern = rf"{pattern}(?![a-z0-9])"
    if re.search(r"\d$", text):
        pattern = rf"{pattern}(?!\.\d|,\d{{3}})"
    return re.compile(pattern)


class ExpectedContext(Scorer):
    """Each text of the task's `expected_context` reached the model from outside the task."""

    kind = "expected_context"
    reads = ("expected_context",)

    def score(self, task: Task, trace: Trace) -> Score | None:
        if not task.expected_context:
            return None
        context = Context(task, trace)
        missing = ", ".join(map(preview, context.missing[:3]))
        if missing and context.unseen:
            return Score(None, f"{NOT_SEEN} {missing} was not found, but {context.unseen}")
        whole = len(task.expected_context)
        found = whole - len(context.missing)
        reason = f"{found} of {whole} expected texts reached the model"
        if missing:
            reason += f", and not {missing}"
        return Score(not missing, reason, found / whole)

    async def apply(self, task: Task, trace: Trace, journal: Journal) -> Scored:
        """Give the score's share as a metric of its own."""
        score = self.score(task, trace)
        if score is None or score.value is None:
            return score
        return [replace(score, value=None, name=self.label), Metric(value=score.value, name=RECALL)]

    def is_settled_by(self, score: Score) -> bool:
        return False  # its metric is not among the stored scores
