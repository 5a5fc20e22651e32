"""Finding the tool calls that a model wrote as text, in the forms of the usual model families.

The families differ in the markers around a call, which are skipped. `call_forms` reads the call.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from evals.core.messages import ToolRequest
from evals.core.request import ToolSchema
from evals.models.protocols.call_forms import CLOSE, OPEN, Tools, malformed, read_call, skip
from evals.util import jsontext
from evals.util.reasoning import thoughts_in

_CALL_WORD = r"tool[_▁-]?(?:call|use|request|code)|function|invoke|python_tag|\|(?:start_)?action"
_MARKER = (
    rf"<(?!/)(?=[^<>\n]{{0,30}}?(?:{_CALL_WORD}))|\[TOOL_(?:CALLS?|REQUEST)\]|```tool_"
    r"|\bfunctools(?=\[)|(?:<\|channel\|>commentary )?\bto=functions\."
)
_OPENING = re.compile(
    rf"(?P<marker>{_MARKER})|`[^`\n]++`|```(?!json|xml)\w.*?(?:```|\Z)"
    r"|^[ \t]*+(?P<bare>[<\[{]|```|Action:|[\w-]++(?=\(|\s*+\{))",
    re.I | re.M | re.S,
)
# What stands between calls. A tag that names a tool or begins a result is none of that.
_SEPARATORS = re.compile(
    r"(?:\s++|[;,]|```\w*+|\[/?(?:END_)?TOOL_(?:CALLS?|REQUEST)\]|functools(?=\[)"
    r"|<\|channel\|>commentary|Action:"
    r"|<(?![^<>]{0,40}(?:result|response|output|im_start))(?:/|[|｜]|(?:\w+:)?(?:tool|function))"
    r"[^<>\s=]{0,40}>)*+",
    re.I,
)
_SPACES = re.compile(r"\s*+")
_PROSE = re.compile(r"[.,;:)\"'`]| [a-z]+[ .,]")
_OUR_END = re.compile(rf"\s*(?:```\s*)?(?:{CLOSE}|\Z)")
_MOST_OPENINGS = 200
_MOST_BROKEN_CALLS = 20
"""Each may cost a search of the rest of the reply."""
_REACH = 300
"""How far into unknown markup the name of a tool, and then one of its parameters, may stand."""


@dataclass(frozen=True, slots=True)
class WrittenCalls:
    start: int
    end: int
    requests: tuple[ToolRequest, ...]


def find_calls(text: str, schemas: Sequence[ToolSchema]) -> WrittenCalls | None:
    """Find a reply's calls. An answer has none, even if it quotes a call or is JSON."""
    tools = {schema.name: schema.parameters for schema in schemas}
    visible = _without_thoughts(text)
    first = len(visible) - len(visible.lstrip())
    openings = (match for match in _OPENING.finditer(visible) if match.lastgroup)
    for opening in islice(openings, _MOST_OPENINGS):
        start = opening.start(opening.lastgroup or 0)
        if text.startswith(OPEN, start):
            found = _in_our_form(text, start, tools)
        elif opening.lastgroup == "marker":
            found = _after_marker(text, start, tools)
        else:
            found = _without_marker(text, start, tools, opens_reply=start == first)
        if found:
            return found
    return None


def _without_thoughts(text: str) -> str:
    """Blank out the model's thoughts, but for an open one that ends in a call."""
    parts, position = [], 0
    for thought in thoughts_in(text):
        if thought.is_closed or not text.endswith(("}", "]", CLOSE, "}\n", "]\n")):
            parts += [text[position : thought.start], "\n" * (thought.end - thought.start)]
            position = thought.end
    return "".join([*parts, text[position:]])


def _in_our_form(text: str, start: int, tools: Tools) -> WrittenCalls | None:
    """Read what follows our tag as calls, even broken ones, unless it is part of a sentence."""
    requests: list[ToolRequest] = []
    end, broken = start, 0
    while broken < _MOST_BROKEN_CALLS:
        block = skip(_SPACES, text, end)
        if not text.startswith(OPEN, block):
            break
        inside = block + len(OPEN)
        found, end = _calls_at(text, inside, tools, in_our_tag=True)
        if found and (ending := _OUR_END.match(text, end)):
            requests += found
            end = ending.end()
        elif not requests and _PROSE.match(text, inside) and not _tool_named(text, start, tools):
            return None
        else:
            raw, close, _ = text[inside:].partition(CLOSE)
            name = _tool_named(text, block, tools) or ""
            requests.append(malformed(raw, _problem_with(raw), name))
            end = inside + len(raw + close)
            broken += 1
    return WrittenCalls(start, end, tuple(requests))


def _after_marker(text: str, start: int, tools: Tools) -> WrittenCalls | None:
    requests, end = _calls_at(text, start, tools)
    if any(request.name in tools or request.arguments for request in requests):
        return WrittenCalls(start, skip(_SEPARATORS, text, end), tuple(requests))
    return _unreadable(text, start, _tool_named(text, start, tools))


def _without_marker(text: str, start: int, tools: Tools, opens_reply: bool) -> WrittenCalls | None:
    """Read an unmarked call, which must name an offered tool, and begin or end the reply."""
    requests, end = _calls_at(text, start, tools)
    end = skip(_SEPARATORS, text, end)
    if requests and all(request.name in tools for request in requests):
        is_code = bool(re.match(r"(?:```\s*)?[\w-]+\(", text[start : start + _REACH]))
        ends_line = end == len(text) or "\n" in text[len(text[:end].rstrip()) : end]
        is_react = text.startswith("Action:", start)
        if ((opens_reply or is_react) and ends_line) or (end == len(text) and not is_code):
            return WrittenCalls(start, end, tuple(requests))
        return None
    if opens_reply and not jsontext.parses(jsontext.unfenced(text[start:])):
        return _unreadable(text, start, _tool_named(text, start, tools, needs_parameter=True))
    return None


def _calls_at(
    text: str, position: int, tools: Tools, in_our_tag: bool = False
) -> tuple[list[ToolRequest], int]:
    requests: list[ToolRequest] = []
    while not (in_our_tag and requests and _OUR_END.match(text, position)):
        found = read_call(text, skip(_SEPARATORS, text, position), tools)
        if found is None:
            break
        calls, position = found
        requests += calls
    return requests, position


def _tool_named(text: str, start: int, tools: Tools, needs_parameter: bool = False) -> str | None:
    """Find the offered tool that the markup at `start` names, with no sentence before it."""
    near = text[start : start + 2 * _REACH]
    word = next((w for w in re.finditer(r"[\w-]+", near[:_REACH]) if w[0] in tools), None)
    if word is None:
        return None
    before = re.sub(r"<[^<>]*>?|\[[A-Z_]+\]", "", near[: word.start()])
    after = near[word.end() :].partition(f"</{word[0]}>")[0]
    if re.search(r"[A-Za-z] [A-Za-z]", before) or re.match(r"(</\w+>|\])? [a-z]+ ", after):
        return None
    keys = {key[1] for key in re.finditer(r"(\w+)[\"']?\s?[=:>]", after)}
    has_parameter = not keys.isdisjoint(tools[word[0]].get("properties", ()))
    return word[0] if has_parameter or not needs_parameter else None


def _unreadable(text: str, start: int, name: str | None) -> WrittenCalls | None:
    if name is None:
        return None
    request = malformed(text[start:], "is in a form that cannot be read", name)
    return WrittenCalls(start, len(text), (request,))


def _problem_with(raw: str) -> str:
    try:
        jsontext.parse(jsontext.unfenced(raw))
    except ValueError as error:
        return f"is not valid JSON ({getattr(error, 'msg', error)})"
    return 'needs a "name", and its arguments under "arguments"'
