"""The Jinja environment. Every value is escaped, and its control characters are spelled out."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evals.present import figures
from evals.present.html import trace_view
from evals.present.runs import shown_status
from evals.traces.steps import call_text, steps_of
from evals.util import jsontext
from evals.util.text import clip, count, visible

_FOLDER = Path(__file__).parent
_IMAGE_STARTS = tuple(f"data:image/{kind};base64," for kind in ("png", "jpeg", "gif", "webp"))


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def macro(template: str, name: str) -> Callable[..., str]:
    found: Callable[..., str] = getattr(_environment().get_template(template).module, name)
    return found


@cache
def asset_names() -> frozenset[str]:
    return frozenset({"plotly.js", *(path.name for path in (_FOLDER / "static").iterdir())})


@cache
def asset(name: str) -> Markup:
    if name == "plotly.js":
        from plotly.offline import get_plotlyjs

        return Markup(get_plotlyjs())
    return Markup((_FOLDER / "static" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_spelled_out,
    )
    environment.globals |= {"figures": figures, "asset": asset, "count": count}
    environment.globals["shown_status"] = shown_status
    environment.globals |= {"steps_of": steps_of, "call_text": call_text, "traces": trace_view}
    environment.filters |= {"json": jsontext.show, "clip": clip, "kind": lambda v: type(v).__name__}
    # An image from a URL would make the page tell a stranger's server that it was opened.
    environment.tests["inline_image"] = lambda url: url.startswith(_IMAGE_STARTS)
    environment.tests["longer_than"] = _is_longer_than
    return environment


def _spelled_out(value: Any) -> Any:
    return visible(value) if type(value) is str and not value.isprintable() else value


def _is_longer_than(text: str, most: int) -> bool:
    """In characters, of which a line counts for 50."""
    return len(text) > most or text.count("\n") > most // 50
