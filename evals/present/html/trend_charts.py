"""A trend's charts, as plotly figures."""

import html
import json
import math
from collections.abc import Sequence

from plotly import graph_objects as go

from evals.comparison.trend import Point
from evals.present import figures
from evals.present.html.charts import COLOURS, Chart

_MOST_TICKS = 12


def trend_charts(points: Sequence[Point], labels: Sequence[str]) -> list[Chart]:
    if not points:
        return []
    labels = [html.escape(label) for label in labels]  # plotly reads tags in labels
    rates = [point.totals.pass_rate or 0 for point in points]
    bounds = [(rate, *(p.interval or (rate, rate))) for rate, p in zip(rates, points, strict=True)]
    texts = [
        f"{figures.pass_rate(point.totals)}, {figures.percent_range(point.interval)}"
        + (f", errors: {point.totals.errors:,}" if point.totals.errors else "")
        for point in points
    ]
    quality = _over_time(points, labels, rates, texts, COLOURS[0])
    quality.update_traces(
        selector={"name": "points"},
        error_y={
            "array": [high - rate for rate, _, high in bounds],
            "arrayminus": [rate - low for rate, low, _ in bounds],
            "color": COLOURS[0],
            "thickness": 1.5,
        },
    )
    quality.update_yaxes(range=[-0.03, 1.03], tickformat=".0%")
    found = [
        ("Pass rate", "The 95% intervals allow for tasks that are not in the dataset.", quality)
    ]
    costs = [point.cost_a_trial for point in points]
    if any(cost is not None for cost in costs):
        spend = _over_time(points, labels, costs, list(map(figures.money, costs)), COLOURS[1])
        spend.update_yaxes(
            range=[0, 1.15 * max(cost or 0 for cost in costs) or 1], tickformat="$~f"
        )
        found.append(("Cost", "The average per trial, where it is known.", spend))
    changed = any(point.changes for point in points)
    more = " A dotted line marks a change of tasks or scorers." if changed else ""
    return [
        Chart(title, text + more, json.loads(figure.to_json())) for title, text, figure in found
    ]


def _over_time(
    points: Sequence[Point],
    labels: Sequence[str],
    values: Sequence[float | None],
    texts: Sequence[str],
    colour: str,
) -> go.Figure:
    """A line for each stretch of points that measure the same thing."""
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
    figure.update_xaxes(
        tickvals=list(ticks),
        ticktext=[labels[n] for n in ticks],
        range=[-0.5, len(points) - 0.5],
        showgrid=False,
    )
    return figure.update_layout(template="none", height=320, showlegend=False)
