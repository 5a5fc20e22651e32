"""What the terminal views share. Text from users and models reaches rich through `text` alone."""

from typing import IO

from rich.console import Console, Group, RenderableType
from rich.text import Text

from evals.core.results import Status
from evals.core.text import visible

STATUS_STYLES = {
    Status.PASSED: "green",
    Status.FAILED: "red",
    Status.ERROR: "yellow",
    Status.UNSCORED: "magenta",
    Status.RUNNING: "cyan",
}

_WIDTH_IN_A_LOG = 120


def console_on(file: IO[str]) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_IN_A_LOG)
    return console


def text(content: object, style: str = "") -> Text:
    return Text(visible(str(content)), style)


def unwrapped(content: str, style: str = "") -> Text:
    """For commands, which must survive being copied."""
    return Text(visible(content), style, no_wrap=True, overflow="ignore")


def paragraphs(*parts: RenderableType | None) -> Group:
    """The parts that are not empty, with a blank line between them."""
    filled = [p for p in parts if p and not (isinstance(p, Group) and not p.renderables)]
    return Group(*[item for part in filled for item in (part, "")][:-1])
