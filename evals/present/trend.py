"""A trend as a table, and as a page of charts."""

from collections.abc import Iterator
from pathlib import Path

from evals.comparison.trend import Point, Trend
from evals.present import figures
from evals.present.blocks import Cells, Heading, Line, Screen, Section, Table
from evals.present.documents import trend_document
from evals.present.runs import problem_count, start_time
from evals.util.errors import InputError
from evals.util.files import save
from evals.util.text import count, listed

_BAR_WIDTH = 11


def trend_screen(trend: Trend, written: Path | None) -> Screen:
    wrote = [Line(f"Wrote {written}")] if written else []
    return Screen(lambda: trend_document(trend), [*_sections(trend, bars=True), wrote])


def write_trend(trend: Trend, path: Path) -> None:
    from evals.present.html.templating import render  # Jinja and plotly are slow to import
    from evals.present.html.trend_charts import trend_charts

    if path.suffix.lower() != ".html":
        raise InputError(f"{path}: the charts are a web page, whose name must end in .html.")
    charts = trend_charts(trend.points, [_commit(point) for point in trend.points])
    sections = _sections(trend, bars=False)
    save(path, render("trend.html", trend=trend, charts=charts, sections=sections))


def _sections(trend: Trend, bars: bool) -> list[Section]:
    """Tabulate the runs. `bars` draws each interval in characters, where there is no chart."""
    if not trend.points:
        return [[Line(f"No run of {trend.name} can be shown in a trend.", "warn"), *_notes(trend)]]
    rows: list[Cells] = []
    for point in trend.points:
        commit = _commit(point) + ("*" if point.changes else "")
        row: list[str | Line] = [Line(commit, "strong"), start_time(point.run)]
        if bars:
            row.append(_bar(point))
        row += [figures.percent(point.totals.pass_rate), figures.percent_range(point.interval)]
        row += [figures.money(point.cost_a_trial), problem_count(point.totals.errors)]
        rows.append(row)
    left = ["commit", "started", "0 to 100%"] if bars else ["commit", "started"]
    table = Table(left, ["passed", "interval", "cost", "errors"], rows)
    legend = "The 95% interval allows for tasks that are not in the dataset. Cost is per trial."
    if any(_commit(point).endswith("+") for point in trend.points):
        legend += " A + marks uncommitted changes."
    return [[Heading(trend.name), table, Line(legend, "dim")], list(_notes(trend))]


def _commit(point: Point) -> str:
    """Return a run's short commit, or its id if it ran outside git."""
    commit = point.run.git_commit
    if commit is None:
        return f"run {point.run.id}"
    return commit[:7] + ("+" if commit.endswith("-dirty") else "")


def _bar(point: Point) -> str:
    low, high = point.interval or (0, 1)
    last = _BAR_WIDTH - 1
    bar = ["·"] * _BAR_WIDTH
    for index in range(round(low * last), round(high * last) + 1):
        bar[index] = "─"
    bar[round((point.totals.pass_rate or 0) * last)] = "●"
    return "".join(bar)


def _notes(trend: Trend) -> Iterator[Line]:
    for point in trend.points:
        where = f"{_commit(point)} ({start_time(point.run)})"
        if point.changes:
            changes = ", ".join(point.changes)
            yield Line(
                f"* {where}: {changes}, so it is not comparable with the run before.", "warn"
            )
        if point.totals.unscored:
            unscored = count(point.totals.unscored, "unscored trial")
            yield Line(f"{where}: the pass rate leaves out {unscored}.", "warn")
    if trend.left_out:
        parts = (f"{count(number, 'run')} {reason}" for reason, number in trend.left_out.items())
        yield Line(f"Left out, because they would skew the trend: {'; '.join(parts)}.", "dim")
    if trend.other_names:
        yield Line(f"For another trend, give its name: {listed(trend.other_names)}.", "dim")
