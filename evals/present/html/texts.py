"""A trace's texts made easy to read: Markdown as safe HTML, and JSON and calls indented."""

import re
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from evals.core.events import ToolCall
from evals.core.messages import ToolRequest
from evals.traces.steps import call_text
from evals.util import jsontext
from evals.util.text import visible

MAX_MARKDOWN = 20_000
"""A longer text is shown as it is, since some texts take the parser more than linear time."""

_ONE_LINE = 72
_SCHEMES = ("http://", "https://", "mailto:")
_PLAIN_TOKENS = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak"}
_MAY_BE_MARKDOWN = re.compile(r"[\n\t*_`~<\[\\]|\A(?:[\s#>+-]|\d++[.)])")
"""A line without these is plain text, which the parser would be slow to find out."""
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\{\s*+\}|\[\s*+\]|[{}\[\],:]|[^\s{}\[\],:"]++')


class _SafeMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_SCHEMES)


@cache
def _parser() -> MarkdownIt:
    parser = _SafeMarkdown("js-default", {"html": False, "breaks": True})
    # An image would tell a stranger's server of the reader, and the other two can hide text.
    return parser.disable(["image", "reference", "entity"])


@lru_cache(maxsize=64)  # every trial of a run has the same prompt
def markdown(text: str) -> Markup | None:
    """Render a text as HTML. Return None if it has no Markdown in it."""
    if len(text) > MAX_MARKDOWN or not _MAY_BE_MARKDOWN.search(text):
        return None
    parser = _parser()
    blocks = parser.parse(visible(text))
    tokens = blocks + [child for block in blocks for child in block.children or ()]
    if all(token.type in _PLAIN_TOKENS for token in tokens):
        return None
    for token in tokens:
        if token.type.startswith("heading"):  # keep them out of the page's outline
            token.tag = "p"
            token.attrs = {"class": "heading"} if token.type == "heading_open" else {}
        elif token.type == "link_open":
            token.attrs |= {"title": token.attrs["href"], "rel": "noreferrer", "target": "_blank"}
        elif token.type == "fence":
            token.info = ""
    return Markup(parser.renderer.render(blocks, parser.options, {}))


def is_json(text: str) -> bool:
    """Tell whether a text is a JSON object or list."""
    return text.lstrip().startswith(("{", "[")) and jsontext.parses(text)


def indented(text: str) -> str:
    """Indent a JSON text without parsing its values, so that 1.10 stays 1.10."""
    if len(text) <= _ONE_LINE or not is_json(text):
        return text
    parts, depth = [], 0
    for token in _JSON_TOKEN.findall(text):
        if token in ("{", "["):
            depth += 1
        if token in ("{", "[", ","):
            parts.append(token + "\n" + "  " * depth)
        elif token in ("}", "]"):
            depth -= 1
            parts.append("\n" + "  " * depth + token)
        else:
            parts.append(": " if token == ":" else token)
    return "".join(parts)


def value_text(value: Any) -> str:
    return indented(jsontext.show(value))


def call_lines(call: ToolCall | ToolRequest) -> str:
    """Write a call, with a line for each argument if it is long."""
    line = call_text(call)
    if len(line) <= _ONE_LINE or not call.arguments:
        return line
    lines = [f"{name}={_argument(value)}" for name, value in call.arguments.items()]
    return f"{call.name}(\n  " + ",\n  ".join(lines) + "\n)"


def _argument(value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return f'"""\n{value}"""'
    return value_text(value).replace("\n", "\n  ")
