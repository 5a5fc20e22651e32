"""Telling a program's log from its answer.

An answer is one of the model's replies, a part of one, or the program's own words. A log also
holds the way there: earlier replies, the code and results of steps, the prompt, a logger's lines.
"""

import re
from collections.abc import Iterator
from itertools import islice

from evals.core.events import AGENT, Finish, ModelCall, Said
from evals.core.messages import Message
from evals.core.trace import Trace
from evals.util import jsontext
from evals.util.text import words_of

_SHORTEST_QUOTE = 12
_OPENING = 60
"""A text is known by its first characters, as logs cut long ones short."""
_LABEL = re.compile(r"[\w *#]{1,24}:\s")
_CODE = re.compile(r"(?:```\w*\n|<code>)(.*?)(?:```|</code>|\Z)", re.DOTALL)
_BEFORE_A_NOUN = r"\b(?i:the|a|my|your|our|current|\w+['’]s) "
_FENCED = re.compile(r"```.*?```", re.DOTALL)
_HEADING = re.compile(r"^#+ .*", re.MULTILINE)
_LOGGED_LINE = re.compile(
    r"(?!\s*(?:[-*•]\s|\d+[.)]\s|[|`*#]))"  # an item of a list, or other Markdown
    r"[\d\W]*(?:T[\d\W]+Z?\W*)?(?:[\w.]+ - )?(?:TRACE|DEBUG|INFO|WARNING|WARN|ERROR)\b"
    r"|[━─]{3,} Step \d|\[Step \d+: "
    r'|\{"(?:type|event|level)": ?"'
)


def is_log(output: str, trace: Trace) -> bool:
    """Return whether what a program gave as its answer is plainly its log."""
    steps, others = _replies_in(trace)
    replies = [words_of(_all_of(reply)) for reply in others]
    results = [words_of(call.message.content) for call in trace.tool_calls]
    seen = [*replies, *results, *(words_of(_all_of(reply)) for reply in steps)]
    label = _LABEL.match(output)
    unlabelled = words_of(output[label.end() :] if label else output)
    if any(unlabelled in text for text in seen):
        return False
    if _has_logged_lines(output, seen):
        return True
    printed = words_of(output)
    last = words_of(others[-1].answer) if others else ""
    if not (last.strip() and last in printed):
        return _shows_call(output, printed, trace) or _repeats_steps(printed, trace, steps, replies)
    start = printed.rindex(last)
    before = printed[: start + 1]
    rest = before + printed[start + len(last) :]
    said_on_the_way = [words_of(reply.answer) for reply in steps if words_of(reply.answer).strip()]
    return (
        _shows_call(output, rest, trace)
        or _repeats_steps(rest, trace, steps, replies)
        or any(text in before for text in said_on_the_way)
        or any(_quotes(before, result) for result in results)
        or (any(_quotes(rest, reply) for reply in replies) and not _only_joins(output, replies))
    )


def _replies_in(trace: Trace) -> tuple[list[Message], list[Message]]:
    """Return the replies that a conversation went on from, and the others."""
    repeated: set[int] = set()
    for call in trace.model_calls:
        for start, end in call.context if call.purpose == AGENT else ():
            repeated.update(range(start, end))
    steps, others = [], []
    for position, event in enumerate(trace.events):
        if isinstance(event, ModelCall) and event.purpose == AGENT and event.message:
            went_on = position in repeated or _is_written_into_next(trace, event, position)
            if went_on and event.finish is not Finish.LENGTH:
                steps.append(event.message)
            else:
                others.append(event.message)
    return steps, others


def _is_written_into_next(trace: Trace, call: ModelCall, position: int) -> bool:
    """Return whether the next request has this reply in another form, or added to its prompt."""
    if not (call.message and call.context):
        return False
    last = trace.events[call.context[-1][1] - 1].message
    asked, reply = words_of(last.content if last else ""), words_of(call.message.answer)
    for event in islice(trace.events, position + 1, None):
        if isinstance(event, ModelCall) and event.purpose == AGENT:
            break
        if isinstance(event, Said) and event.purpose == AGENT:
            text = words_of(event.message.content)
            goes_on = event.message.role == "assistant" or text.startswith(asked)
            if goes_on and _quotes(text, reply):
                return True
    return False


def _has_logged_lines(output: str, seen: list[str]) -> bool:
    """Look for two lines in a logger's form, which neither the model nor a tool wrote."""
    found = 0
    for line in _FENCED.sub("", output).splitlines():
        if _LOGGED_LINE.match(line[:200]) and not any(words_of(line) in text for text in seen):
            found += 1
            if found == 2:
                return True
    return False


def _shows_call(output: str, printed: str, trace: Trace) -> bool:
    """Look for a tool's name with its result. A name such as `weather` may be a mere word."""
    for call in trace.tool_calls:
        result = words_of(call.message.content)
        if _quotes(printed, result) and words_of(call.name) in printed.replace(result, " "):
            is_word = call.name.isalpha() and re.search(rf"{_BEFORE_A_NOUN}{call.name}\b", output)
            if not is_word:
                return True
    return False


def _repeats_steps(printed: str, trace: Trace, steps: list[Message], replies: list[str]) -> bool:
    """Look for a prompt or a step that no reply repeats."""
    texts = [message.content for message in trace.messages if message.role == "system"]
    for reply in steps:
        texts += _parts_of(reply)
    for text in map(words_of, texts):
        if _quotes(printed, text) and not any(_quotes(reply, text) for reply in replies):
            return True
    return False


def _only_joins(output: str, replies: list[str]) -> bool:
    """Return whether the output is replies put together, as the sections of a report are."""
    rest = words_of(output)
    for reply in sorted(replies, key=len, reverse=True):
        rest = rest.replace(reply, " ")
    headings = words_of(" ".join(_HEADING.findall(output)))
    return set(rest.split()) <= set(headings.split())


def _quotes(printed: str, text: str) -> bool:
    return len(text.strip()) >= _SHORTEST_QUOTE and text[:_OPENING] in printed


def _parts_of(reply: Message) -> Iterator[str]:
    yield reply.answer
    yield from _CODE.findall(reply.answer)
    for request in reply.requests:
        yield f"{request.name} {request.raw}"


def _all_of(reply: Message) -> str:
    return " ".join([reply.answer, *(jsontext.show(one.arguments) for one in reply.requests)])
