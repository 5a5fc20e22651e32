"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from evals.present.blocks import Block, Code, Heading, Line, Section, Table
from evals.util.text import visible

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&#$!]|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")
# GitHub turns these into mentions and links even when escaped; a zero-width space stops it.
_AUTOMATIC = re.compile(r"(?<=@)(?=\w{2})|(?<=:)(?=//)|(?<=\bwww)(?=\.)")


def markdown(sections: Iterable[Section]) -> str:
    return "\n\n".join(_block(block) for section in sections for block in section) + "\n"


def _block(block: Block) -> str:
    match block:
        case Line():
            return _line(block)
        case Heading():
            return f"### {_escaped(block.text)}"
        case Code():
            code = visible("\n".join(block.lines))
            longest = max(re.findall("`+", code), key=len, default="")
            fence = "`" * max(3, len(longest) + 1)
            return f"{fence}{block.language}\n{code}\n{fence}"
    return _table(block)


def _table(table: Table) -> str:
    rows = [
        [_escaped(header) for header in (*table.left, *table.right)],
        [":--"] * len(table.left) + ["--:"] * len(table.right),
    ]
    for cells in table.cells:
        rows.append([_line(cell) for cell in cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _line(line: Line) -> str:
    text = _escaped(line.text)
    return f"**{text}**" if text and line.tone in ("strong", "bad") else text


def _escaped(text: str) -> str:
    one_line = " ".join(visible(text).split())
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line)
    escaped = _LIST_NUMBER.sub(r"\g<0>\\", escaped)
    return _AUTOMATIC.sub("&#8203;", escaped)
