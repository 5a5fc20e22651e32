"""Finding the answer in what a user's own agent gives back, by the agent's answer keys."""

import contextlib
import re
from typing import Any

from evals.core.agent import Agent
from evals.core.trace import BadSetup, StopReason, TrialEnded
from evals.util import jsontext, patterns
from evals.util.errors import suggest
from evals.util.jsontext import preview
from evals.util.text import clip

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# An indented document, from its first bracket to its last, or else one on a single line.
_JSON_AMONG_LINES = re.compile(r"^[\[{]\r?\n(?:[ \t].*\n)*+[\]}]|^[\[{].*", re.MULTILINE)
# Node.js ends its report of an exception with the stack and its own version.
_SAYS_NOTHING = re.compile(r"\s+at .*|Node\.js v.*|\W*")


def answer_in(output: str, settings: Agent) -> str:
    """Apply `answer`, and then `answer_pattern`. Raises TrialEnded if either finds nothing."""
    output = _COLOURS.sub("", output)
    if settings.answer:
        value = _last_value(output, settings.answer)
        if value is None:
            return ""
        output = value if isinstance(value, str) else jsontext.show(value)
    if settings.answer_pattern:
        output = _last_match(output, settings.answer_pattern)
    return output


def value_at(document: Any, path: str, setting: str) -> Any:
    """Follow a dotted path, which the key `setting` gives. Raises BadSetup."""
    for key in filter(None, path.split(".")):
        try:
            document = document[int(key) if isinstance(document, list) else key]
        except (LookupError, TypeError, ValueError):
            if isinstance(document, dict):
                hint = suggest(key, document)
            else:
                hint = f"It has {preview(document)}."
            raise BadSetup(
                f'"{setting}: {path}" finds no "{key}" in the response. {hint}'
            ) from None
    return document


def last_line(output: str) -> str:
    """Return the line at the end of a program's output that says what happened."""
    for line in reversed(_COLOURS.sub("", output).splitlines()):
        if not _SAYS_NOTHING.fullmatch(line):
            return clip(line, 300)
    return ""


def _last_value(output: str, path: str) -> Any:
    """Follow the path in the last document that has it, as a program may print many events."""
    documents = _documents_in(output)
    if not documents:
        raise BadSetup(f"The agent's response is not JSON: {clip(output, 200)}")
    for document in reversed(documents):
        with contextlib.suppress(BadSetup):
            return value_at(document, path, "answer")
    return value_at(documents[-1], path, "answer")


def _documents_in(output: str) -> list[Any]:
    with contextlib.suppress(ValueError):
        return [jsontext.parse(output)]
    documents = []
    for text in _JSON_AMONG_LINES.findall(output):
        with contextlib.suppress(ValueError):
            documents.append(jsontext.parse(text))
    return documents


def _last_match(output: str, pattern: str) -> str:
    """Return the last match's first group that took part, or else all of that match."""
    plain = output.replace("\r\n", "\n")
    try:
        match = patterns.last_match(pattern, plain)
    except TimeoutError as error:
        raise BadSetup(f'In "answer_pattern", {error}.') from None
    if match is None:
        problem = f'"answer_pattern" matches nothing in the output, which ends: {last_line(output)}'
        raise TrialEnded(StopReason.EMPTY_REPLY, problem)
    groups = [group for group in match.groups() if group is not None]
    answer: str = groups[0] if groups else match[0]
    return answer.strip()
