"""A trend as a table, as JSON, as a frame and as a page of charts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.comparison.trend import Point, Trend
from evals.present import figures
from evals.present.blocks import Heading, Line, Screen, Section, Table
from evals.present.documents import trend_document
from evals.present.runs import flagged, started
from evals.util.errors import InputError
from evals.util.files import save
from evals.util.text import count, listed

_BAR_WIDTH = 11


def trend_sections(trend: Trend, bars: bool = True) -> list[Section]:
    """`bars` draws each interval in characters, where there is no chart."""
    if not trend.points:
        return [[Line(f"No run of {trend.name} is a fair sample.", "warn"), *_notes(trend)]]
    rows: list[Sequence[str | Line]] = [
        (
            Line(_commit(point) + ("*" if point.changes else ""), "strong"),
            started(point.run),
            *([_bar(point)] if bars else []),
            figures.percent(point.totals.pass_rate),
            figures.percent_range(point.interval),
            figures.money(point.cost_a_trial),
            flagged(point.totals.errors),
        )
        for point in trend.points
    ]
    headers = (
        ["commit", "started", *(["0 to 100%"] if bars else [])],
        ["passed", "interval", "cost", "errors"],
    )
    legend = "Intervals are 95%, for tasks like these. Cost is the mean a trial."
    if any(_commit(point).endswith("+") for point in trend.points):
        legend += " A + marks uncommitted changes."
    return [[Heading(trend.name), Table(*headers, rows), Line(legend, "dim")], list(_notes(trend))]


def write_trend(trend: Trend, path: Path) -> None:
    from evals.present.html.templating import render
    from evals.present.html.trend_charts import trend_charts

    if path.suffix.lower() != ".html":
        raise InputError(f"{path}: the charts are a web page, whose name must end in .html.")
    labels, costs = list(map(_commit, trend.points)), [p.cost_a_trial for p in trend.points]
    charts = trend_charts(trend.points, labels, costs)
    sections = trend_sections(trend, bars=False)
    save(path, render("trend.html", trend=trend, charts=charts, sections=sections))


def _commit(point: Point) -> str:
    """A run outside git goes by its id."""
    if (commit := point.run.git_commit) is None:
        return f"run {point.run.id}"
    return commit[:7] + ("+" if commit.endswith("-dirty") else "")


def _bar(point: Point) -> str:
    shares = (*(point.interval or (0, 1)), point.totals.pass_rate or 0)
    low, high, rate = (round(share * (_BAR_WIDTH - 1)) for share in shares)
    return "".join(
        "●" if n == rate else "─" if low <= n <= high else "·" for n in range(_BAR_WIDTH)
    )


def _notes(trend: Trend) -> Iterator[Line]:
    for point in trend.points:
        where = f"{_commit(point)} ({started(point.run)})"
        if point.changes:
            changes = ", ".join(point.changes)
            yield Line(f"* {where}: {changes}, so the step to it is not like for like.", "warn")
        if unscored := point.totals.unscored:
            yield Line(f"{where}: leaves out {count(unscored, 'unscored trial')}.", "warn")
    if trend.left_out:
        parts = (f"{count(number, 'run')} {reason}" for reason, number in trend.left_out.items())
        yield Line(f"Left out, as no fair sample: {'; '.join(parts)}.", "dim")
    if trend.other_names:
        yield Line(f"For another trend, give its name: {listed(trend.other_names)}.", "dim")


def trend_screen(trend: Trend, written: Path | None) -> Screen:
    wrote = [Line(f"Wrote {written}")] if written else []
    return Screen(lambda: trend_document(trend), [*trend_sections(trend), wrote])
