"""Charts of a trend: the pass rate and the cost, run by run."""

import html
import math
from collections.abc import Sequence

from plotly import graph_objects as go

from evals.comparison.trend import Point
from evals.present import figures
from evals.present.html.charts import COLOURS, Chart, chart_of

_MOST_TICKS = 12
_HEIGHT = 320


def trend_charts(points: Sequence[Point], labels: Sequence[str]) -> list[Chart]:
    if not points:
        return []
    labels = [html.escape(label) for label in labels]  # plotly reads tags in labels
    note = ""
    if any(point.changes for point in points):
        note = " A dotted line marks a change of tasks or scorers."
    caption = f"The 95% intervals allow for tasks that are not in the dataset.{note}"
    charts = [chart_of("Pass rate", caption, _pass_rates(points, labels), _HEIGHT)]

    costs = [point.cost_a_trial for point in points]
    if any(cost is not None for cost in costs):
        figure = _over_time(points, labels, costs, list(map(figures.money, costs)), COLOURS[1])
        highest = max(cost or 0 for cost in costs)
        figure.update_yaxes(range=[0, 1.15 * highest or 1], tickformat="$~f")
        charts.append(chart_of("Cost", f"The average per trial, if known.{note}", figure, _HEIGHT))
    return charts


def _pass_rates(points: Sequence[Point], labels: Sequence[str]) -> go.Figure:
    rates, above, below, texts = [], [], [], []
    for point in points:
        rate = point.totals.pass_rate or 0
        low, high = point.interval or (rate, rate)
        rates.append(rate)
        above.append(high - rate)
        below.append(rate - low)
        text = f"{figures.pass_rate(point.totals)}, {figures.percent_range(point.interval)}"
        texts.append(f"{text}, errors: {point.totals.errors:,}" if point.totals.errors else text)
    figure = _over_time(points, labels, rates, texts, COLOURS[0])
    bars = {"array": above, "arrayminus": below, "color": COLOURS[0], "thickness": 1.5}
    figure.update_traces(selector={"name": "points"}, error_y=bars)
    return figure.update_yaxes(range=[-0.03, 1.03], tickformat=".0%")


def _over_time(
    points: Sequence[Point],
    labels: Sequence[str],
    values: Sequence[float | None],
    texts: Sequence[str],
    colour: str,
) -> go.Figure:
    """Plot the values, breaking the line where the tasks or scorers changed."""
    figure = go.Figure()
    starts = [n for n, point in enumerate(points) if point.changes]
    for start, end in zip([0, *starts], [*starts, len(points)], strict=True):
        line = {"x": list(range(start, end)), "y": values[start:end], "line": {"color": colour}}
        figure.add_scatter(**line, mode="lines", hoverinfo="skip")
    for start in starts:
        figure.add_vline(start - 0.5, line={"dash": "dot", "color": COLOURS[-1]}, opacity=1)
    figure.add_scatter(
        y=values,
        name="points",
        mode="markers",
        marker={"color": colour, "size": 9},
        hovertext=[f"{label}: {text}" for label, text in zip(labels, texts, strict=True)],
        hoverinfo="text",
        cliponaxis=False,
    )
    ticks = range(len(points) - 1, -1, -math.ceil(len(points) / _MOST_TICKS))
    return figure.update_xaxes(
        tickvals=list(ticks),
        ticktext=[labels[n] for n in ticks],
        range=[-0.5, len(points) - 0.5],
        showgrid=False,
    )
