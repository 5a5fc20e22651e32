"""Blocks, drawn with rich. Text from users and models reaches it through `text` alone."""

from collections.abc import Iterable
from typing import IO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from evals.core.results import Status
from evals.present.blocks import Block, Code, Heading, Line, Section, Table
from evals.util.text import visible

STATUS_STYLES = {
    Status.PASSED: "green",
    Status.FAILED: "red",
    Status.ERROR: "yellow",
    Status.UNSCORED: "magenta",
    Status.RUNNING: "cyan",
}

_WIDTH_IN_A_LOG = 120

_STYLES = {"": "", "good": "green", "bad": "red", "warn": "yellow", "dim": "dim", "strong": "bold"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def console_on(file: IO[str]) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_IN_A_LOG)
    return console


def text(content: object, style: str = "") -> Text:
    return Text(visible(str(content)), style)


def paragraphs(*parts: RenderableType) -> Group:
    """Put a blank line between the parts."""
    spaced: list[RenderableType] = []
    for part in parts:
        spaced += ["", part]
    return Group(*spaced[1:])


def draw(sections: Iterable[Section]) -> RenderableType:
    return paragraphs(*(Group(*map(_block, section)) for section in sections if section))


def _block(block: Block) -> RenderableType:
    match block:
        case Line():
            return text(block.text, _STYLES[block.tone])
        case Heading():
            return text(block.text, f"bold {_STYLES[block.tone]}")
        case Code(language="diff"):
            return Group(
                *(text(f"  {line}", _DIFF_STYLES.get(line[:1], "")) for line in block.lines)
            )
        case Code():
            # A command is never wrapped, so that it can be copied.
            lines = [visible(f"  {line}") for line in block.lines]
            return Group(*(Text(line, "cyan", no_wrap=True, overflow="ignore") for line in lines))
    return _table(block)


def _table(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in table.left:
        grid.add_column(text(header), overflow="fold")
    for header in table.right:
        grid.add_column(text(header), justify="right", overflow="fold")
    for row in table.cells:
        grid.add_row(*map(_block, row))
    return grid
