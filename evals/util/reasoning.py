"""Telling a reply's answer from the reasoning that a model wrote into it, between tags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_NAME = r"(?:\w{1,8}:)?(?:think|thinking|thought|thoughts|reasoning|scratchpad)"
_CHANNEL = r"(?:<\|start\|>assistant)?<\|channel\|>"
_OPEN = (
    rf"<{_NAME}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel>thought"
    rf"|{_CHANNEL}analysis<\|message\|>"
)
_CLOSE = (
    rf"</{_NAME}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    rf"|(?:<\|end\|>)?{_CHANNEL}final<\|message\|>|<\|end\|>(?={_CHANNEL}commentary)"
)
# Code and JSON strings are matched so that the tags in them are not.
_QUOTED = r'```.*?```|`[^`\n]*+`|": ?"(?:[^"\\\n]|\\.)*+"'
_FIRST = r'(?=[`"<\[◁])'  # spares trying each alternative at each letter of a long reply
_TAG = re.compile(rf"{_FIRST}(?:{_QUOTED}|(?P<open>{_OPEN})|(?P<close>{_CLOSE}))", re.I | re.S)
_ANY_TAG = re.compile(f"{_OPEN}|{_CLOSE}", re.I)
_CLOSING_TAG = re.compile(_CLOSE, re.I)
_BEFORE_A_MENTION = re.compile(r"(?:[\w,] |[\"'“‘(])\Z")
_AFTER_A_MENTION = re.compile(r" [a-z]|[.,;:)\"'”’…]")
_AROUND_AN_ANSWER = re.compile(
    r"^(?:<response>|<\|(?:begin_of_solution|start_response)\|>)"
    r"|(?:</response>|<\|(?:end_of_solution|end_response|return)\|>)$",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Thought:
    start: int
    end: int
    is_closed: bool = True


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the answer and the reasoning. Text that has none comes back as it is."""
    answer, reasoning, position = [], [], 0
    for thought in thoughts_in(text):
        answer.append(text[position : thought.start])
        reasoning.append(_ANY_TAG.sub("", text[thought.start : thought.end]).strip())
        position = thought.end
    if not reasoning:
        return text, ""
    said = "".join([*answer, text[position:]]).strip()
    return _AROUND_AN_ANSWER.sub("", said).strip(), "\n".join(filter(None, reasoning))


def thoughts_in(text: str) -> Iterator[Thought]:
    """Yield each stretch of reasoning.

    Either tag may be missing: a chat template can write the first, and a token limit cut the last.
    """
    position = answer_start = 0
    while tag := _TAG.search(text, position):
        position = tag.end()
        if tag.lastgroup is None or _is_mention(text, tag):
            continue
        if tag.lastgroup == "close":
            yield Thought(answer_start, position)
        elif closing := _closing_tag(text, position):
            position = closing.end()
            yield Thought(tag.start(), position)
        else:
            yield Thought(tag.start(), len(text), is_closed=False)
            return
        answer_start = position


def _closing_tag(text: str, start: int) -> re.Match[str] | None:
    """Find the next closing tag. One that reads as a mention serves if there is no other."""
    mention = None
    for tag in _CLOSING_TAG.finditer(text, start):
        if not _is_mention(text, tag):
            return tag
        mention = tag
    return mention


def _is_mention(text: str, tag: re.Match[str]) -> bool:
    """Tell whether the text only talks about a tag, as in "wrap it in <think> tags"."""
    if text.endswith((">...", ">…"), 0, tag.start()):
        return True
    before = text[max(tag.start() - 2, 0) : tag.start()]
    return bool(_BEFORE_A_MENTION.search(before) and _AFTER_A_MENTION.match(text, tag.end()))
