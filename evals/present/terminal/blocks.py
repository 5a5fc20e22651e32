"""Blocks, drawn with rich."""

from collections.abc import Iterable

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as Grid

from evals.present.blocks import Block, Code, Heading, Line, Section, Table
from evals.present.terminal.parts import paragraphs, text, unwrapped

_STYLES = {"": "", "good": "green", "bad": "red", "warn": "yellow", "dim": "dim", "strong": "bold"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def draw(sections: Iterable[Section]) -> RenderableType:
    return paragraphs(*(Group(*map(_block, section)) for section in sections))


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
            return Group(*(unwrapped(f"  {line}", "cyan") for line in block.lines))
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
