"""Finding the tasks that stand, with their answers, in an agent's prompt or its examples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from evals.auditing.problems import Kind, Problem
from evals.auditing.subject import Subject
from evals.core.chat_format import read_written_chat
from evals.core.messages import Message
from evals.core.task import Task
from evals.util import jsontext

_WORD = re.compile(r"\w+|[+*/=<>%]")
_FEWEST_WORDS = 3
"""A shorter input could stand in a longer text by chance."""
_NEARBY = 300
"""Characters after a task's input in which a prompt may give its answer."""
_JUST_BEFORE = 60


@dataclass(frozen=True, slots=True)
class _Passage:
    """A prompt or an example's question, with the replies that follow. Both are `_plain`."""

    where: str
    text: str
    replies: str


def leaked_tasks(subject: Subject) -> Iterator[Problem]:
    passages = list(_passages(subject.opening))
    if not passages:
        return
    for task in subject.spec.dataset:
        question = _plain(_bare_question(task))
        for passage in passages:
            if question in passage.text and _gives_answer(passage, question, task):
                what = f"It stands with its answer in {passage.where} of {subject.spec.name}."
                cure = "Show the agent another case there, or change the task."
                yield Problem(Kind.LEAKED, task.id, what, cure)
                break


def _bare_question(task: Task) -> str:
    """Return the last thing that the user says in the input, without the task's choices."""
    if isinstance(task.input, str):
        return task.input
    for message in reversed(read_written_chat(task.input, "input")):
        if message.role == "user":
            return message.content
    return ""


def _passages(opening: Sequence[Message]) -> Iterator[_Passage]:
    for position, message in enumerate(opening):
        if message.role not in ("system", "user"):
            continue
        replies = []
        for later in opening[position + 1 :]:
            if later.role in ("system", "user"):
                break
            replies.append(later.content)
            replies += [f"{call.name} {call.arguments_text}" for call in later.requests]
        where = "the examples" if replies else "the prompt"
        yield _Passage(where, _plain(message.content), _plain(" ".join(replies)))


def _gives_answer(passage: _Passage, question: str, task: Task) -> bool:
    words = len(question.split())
    if not words or (words < _FEWEST_WORDS and question != passage.text):
        return False
    around = passage.text.split(question)
    for before, after in pairwise(around):
        for parts in _ways_to_answer(task):
            reach = _NEARBY + sum(map(len, parts))
            nearby = f" {before[-_JUST_BEFORE:]} | {after[:reach]} | {passage.replies}"
            if all(part in nearby for part in parts):
                return True
    return False


def _ways_to_answer(task: Task) -> Iterator[list[str]]:
    """Yield each set of texts that, taken together, give away what the task expects."""
    for answer in task.answers:
        yield [_plain(answer)]
        if answer.strip().upper() in task.lettered:
            yield [_plain(task.lettered[answer.strip().upper()])]
    # Where there is more to get right, an example's calls only show how to begin.
    if task.expected_calls and not (task.answers or task.state or task.expected_state):
        yield [_plain(call.name) for call in task.expected_calls]
    if isinstance(task.expected_json, dict) and task.expected_json:
        yield [_plain(jsontext.show(value)) for value in task.expected_json.values()]
    elif task.expected_json:
        yield [_plain(jsontext.show(task.expected_json))]


def _plain(text: str) -> str:
    """Reduce a text to its words, with a space at each end so that only whole words are found."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "
