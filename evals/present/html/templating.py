"""The Jinja environment. Every value is escaped, and its control characters are spelled out."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evals.core.messages import is_pdf
from evals.present import diff, figures
from evals.present.corrected import corrected_figure
from evals.present.diagnosis import diagnosis_sections
from evals.present.html import texts, trace_view
from evals.present.html.judge_replies import judge_replies
from evals.present.runs import name_with_state, shown_status, start_time
from evals.traces.steps import asides_of, call_label, call_text, no_result, steps_of, told_text
from evals.util import jsontext
from evals.util.text import clip, count, visible

_FOLDER = Path(__file__).parent
_IMAGE_STARTS = tuple(f"data:image/{kind};base64," for kind in ("png", "jpeg", "gif", "webp"))
_FUNCTIONS = (
    *(asides_of, call_label, call_text, count, diagnosis_sections, is_pdf, no_result, steps_of),
    *(corrected_figure, judge_replies, name_with_state, shown_status, start_time, told_text),
)
"""What the templates can call by name."""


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
    environment.globals |= {"figures": figures, "texts": texts, "traces": trace_view, "diffs": diff}
    environment.globals |= {function.__name__: function for function in (*_FUNCTIONS, asset)}
    environment.filters |= {"json": jsontext.show, "clip": clip, "kind": lambda v: type(v).__name__}
    # An image from a URL would make the page tell a stranger's server that it was opened.
    environment.tests["inline_image"] = lambda url: url.startswith(_IMAGE_STARTS)
    environment.tests["longer_than"] = _is_longer_than
    return environment


def _spelled_out(value: Any) -> Any:
    is_plain_text = type(value) is str  # Markup is a str too, and is safe already
    return visible(value) if is_plain_text and not value.isprintable() else value


def _is_longer_than(text: str, most: int) -> bool:
    """Tell whether a text has more than `most` characters, counting 50 for each line."""
    return len(text) > most or text.count("\n") > most // 50
