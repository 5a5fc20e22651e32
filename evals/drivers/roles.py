"""The roles of a user's own agent: which one made a request, and whose prompt is replaced."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evals.core.messages import Message
from evals.core.trace import RunRefused
from evals.models.model import Model
from evals.traces.prompt_marks import without_dates_and_ids
from evals.traces.roles import (
    holds,
    match_for,
    name_for,
    opening_messages,
    sentences_of,
    telling_sentences,
)
from evals.util.text import clip

_ALIKE = 0.5
_LONGEST_MATCH = 60


@dataclass(frozen=True)
class LoadedRole:
    """What a call is sent with. The calls that match no role have one without a name."""

    name: str | None
    match: str
    model: Model
    prompt: str
    tool_descriptions: Mapping[str, str]

    def is_in(self, messages: Sequence[Message]) -> bool:
        return any(holds(message, self.match) for message in opening_messages(messages))

    def prompt_to_replace(self, messages: Sequence[Message]) -> Message:
        """Find the system message that the role's `prompt` replaces."""
        matching = next(one for one in opening_messages(messages) if holds(one, self.match))
        if matching.role != "system":
            raise RunRefused(
                f'The role "{self.name}" sends no system prompt for its "prompt" to replace. '
                "Its first message may hold the task, so change that in the agent's own files."
            )
        return matching


class BarePrompt:
    """An agent's own `prompt`, which may replace the system prompt of one role alone."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._first_in_run: str | None = None

    def check(self, old: str, first_in_trial: str, is_continued: bool) -> None:
        """Raise RunRefused if `old` is another role's prompt than those that it has replaced.

        A role may fill its prompt in anew for each task, and for each step of a conversation.
        """
        self._first_in_run = self._first_in_run or old
        if old == first_in_trial == self._first_in_run:
            return
        old, in_trial, in_run = map(
            without_dates_and_ids, (old, first_in_trial, self._first_in_run)
        )
        if old != in_trial and not (is_continued and _is_alike(old, in_trial)):
            raise RunRefused(_several_roles([in_trial, old]))
        if old != in_run and not _is_alike(old, in_run):
            raise RunRefused(_several_roles([in_run, old]))


def _is_alike(one: str, other: str) -> bool:
    if sentences_of(one)[:1] == sentences_of(other)[:1]:
        return True
    words, others = set(one.split()), set(other.split())
    return len(words & others) > _ALIKE * len(words | others)


def _several_roles(prompts: Sequence[str]) -> str:
    lines = {}
    for sentence in sorted(telling_sentences([[prompt] for prompt in prompts])):
        match = clip(match_for(sentence), _LONGEST_MATCH).removesuffix("…")
        name = name_for(sentence)
        if name in lines:
            name += "-2"
        lines[name] = f"  {name}: {{match: {json.dumps(match, ensure_ascii=False)}}}"
    return "\n".join(
        [
            'The agent has several system prompts, so "prompt" could mean any of them. Paste this '
            'into its file, and give "prompt" or "prompt_file" to the role that you mean:',
            "roles:",
            *lines.values(),
            "A run without a prompt lists all of the agent's roles.",
        ]
    )
