"""Results as plain blocks, which the terminal, Markdown and HTML each draw in their own way.

Text in a block is never markup, so each renderer escapes all of it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["", "good", "bad", "warn", "dim", "strong"]


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    tone: Tone = ""
    trials: Mapping[str, str] | None = None
    """The search filters that find the trials behind a count. A page links to them."""


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    tone: Tone = ""


Cells = Sequence[str | Line]
"""A row of a table."""


@dataclass(frozen=True, slots=True)
class Table:
    """Columns of text, then columns of figures."""

    left: Sequence[str]
    right: Sequence[str] = ()
    rows: Sequence[Cells] = field(default_factory=list)

    @property
    def cells(self) -> list[list[Line]]:
        return [[c if isinstance(c, Line) else Line(c) for c in row] for row in self.rows]


@dataclass(frozen=True, slots=True)
class Code:
    lines: Sequence[str]
    language: Literal["sh", "diff"] = "sh"


Block = Line | Heading | Table | Code
Section = Sequence[Block]
"""Blocks that belong together. An empty section is left out."""


@dataclass(frozen=True)
class Screen:
    """All that a command prints when it ends, and its exit code."""

    document: Callable[[], object]
    """Makes what --json prints in place of the sections."""
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    """For stderr."""
    exit_code: int = 0


def next_commands(commands: Iterable[str]) -> Section:
    lines = list(commands)
    return [Heading("Next:"), Code(lines)] if lines else []
