"""Charts of comparisons, in plotly. The page adds its theme and places the labels."""

import html
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from plotly import graph_objects as go

from evals.comparison.pairs import pareto_front
from evals.comparison.ranking import Place
from evals.present import figures
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, listed, visible

# White letters can be read on each. The last is the grey of guide lines.
COLOURS = (
    *("#4a63e7", "#b8560f", "#0f8069", "#a844ad", "#8a6d00"),
    *("#1478a8", "#c93b55", "#55801b", "#7a5cd0", "#6f7580"),
)

Growth = Mapping[str, Sequence[tuple[int, float, int]]]
"""By run id: each step, its mean input tokens, and the trials that reached it."""

_WIDE_SPREAD = 10
"""Costs that lie further apart than this factor get a logarithmic axis."""


@dataclass(frozen=True, slots=True)
class Key:
    """How a page refers to a run: by what sets it apart or, where room is short, by a letter."""

    letter: str
    label: str
    colour: str


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    caption: str
    figure: JsonObject


class _RunPoint(NamedTuple):
    key: Key
    spend: float
    rate: float
    errors: int
    place: Place
    is_chosen: bool


def comparison_charts(
    places: Sequence[Place], keys: Mapping[str, Key], growth: Growth, chosen: str | None
) -> list[Chart]:
    """Draw the charts for which there is data. `chosen` is the id of the recommended run."""
    found = (_quality_against_cost(places, keys, chosen), _input_growth(keys, growth))
    return [chart for chart in found if chart]


def _quality_against_cost(
    places: Sequence[Place], keys: Mapping[str, Key], chosen: str | None
) -> Chart | None:
    """Plot pass rate against cost, or against tokens if fewer than two runs have a cost."""
    priced = sum(place.cost_per_1000 is not None for place in places) > 1
    points, unknown = [], []
    for place in places:
        summary = place.results.summary
        key = keys[summary.run.id]
        spend = place.cost_per_1000 if priced else summary.metrics.get("tokens")
        if spend is None:
            unknown.append(key.label)
        else:
            rate, errors = summary.totals.pass_rate or 0, summary.totals.errors
            points.append(_RunPoint(key, spend, rate, errors, place, summary.run.id == chosen))
    if len(points) < 2 or not any(point.spend for point in points):
        return None

    measure, less = ("cost", "costs less") if priced else ("tokens", "uses fewer tokens")
    caption = f"A diamond marks a run that no other beats on both: none {less} and passes more."
    left_out = [f"{point.errors:,} in {point.key.letter}" for point in points if point.errors]
    if left_out:
        caption += f" The pass rate leaves out errors: {listed(left_out)}."
    if unknown:
        caption += f" Not shown, for unknown {measure}: {listed(unknown)}."
    if not priced:
        caption += " Tokens are shown because too few runs have a known cost."
    return chart_of(f"Quality against {measure}", caption, _scatter(points, priced))


def _scatter(points: Sequence[_RunPoint], priced: bool) -> go.Figure:
    candidates = [(point.spend, point.rate) for point in points if not point.place.exclusion]
    front = [candidates[index] for index in pareto_front(candidates)]
    figure = go.Figure()
    line = {"dash": "dot", "color": COLOURS[-1], "shape": "hv"}
    xs, ys = [x for x, _ in front], [y for _, y in front]
    figure.add_scatter(x=xs, y=ys, mode="lines", line=line, hoverinfo="skip")
    # The recommended run is drawn last, so that no other covers it.
    for key, spend, rate, errors, place, is_chosen in sorted(points, key=lambda p: p.is_chosen):
        note = f" ({count(errors, 'error')})" if errors else ""
        labels = [f"{key.letter}: {_label(key)}{note}"]
        if note:
            labels.append(key.letter + note)
        if is_chosen:
            choice = "Recommended" if place.is_within else "Best guess"
            labels = [f"{choice}: {_label(key)}"]
        spent = figures.money(spend) if priced else f"{figures.tokens(spend)} tokens"
        hover = f"{figures.percent(rate)} for {spent}{note}"
        symbol = "diamond" if (spend, rate) in front and not place.exclusion else "circle"
        _add_point(figure, key, (spend, rate), hover, labels, symbol)
        if is_chosen:
            figure.data[-1].name = "chosen"
    least, most = min(point.spend for point in points), max(point.spend for point in points)
    figure.update_xaxes(title="USD for 1,000 tasks" if priced else "tokens per scored trial")
    if least and most / least > _WIDE_SPREAD:
        ends = [math.log10(least / 1.4), math.log10(most * 1.4)]
        ticks = [step * 10.0**power for power in range(-6, 9) for step in (1, 3)]
        figure.update_xaxes(type="log", range=ends, tickvals=ticks, tickformat=",~g")
    else:
        figure.update_xaxes(range=[0, 1.15 * most])
    rates = [point.rate for point in points]
    shown = [max(min(rates) - 0.15, -0.06), min(max(rates) + 0.15, 1.06)]
    return figure.update_yaxes(title="pass rate", range=shown, tickformat=".0%")


def _input_growth(keys: Mapping[str, Key], growth: Growth) -> Chart | None:
    longest = max(map(len, growth.values()))
    if longest < 3:
        return None
    figure = go.Figure()
    for id, rows in growth.items():
        if rows:
            key, (last, tokens, _) = keys[id], rows[-1]
            figure.add_scatter(
                x=[step for step, _, _ in rows],
                y=[mean for _, mean, _ in rows],
                mode="lines",
                line={"color": key.colour},
                hovertext=[f"{key.letter}: {mean:,.0f} tokens, {n:,} calls" for _, mean, n in rows],
                hoverinfo="text",
            )
            _add_point(figure, key, (last, tokens), f"{tokens:,.0f} tokens")
    figure.update_xaxes(title="step", dtick=1 if longest <= 12 else None)
    figure.update_yaxes(title="input tokens", rangemode="tozero")
    caption = "The mean over the trials that reached each step."
    return chart_of("Input tokens by step", caption, figure)


def _add_point(
    figure: go.Figure,
    key: Key,
    point: tuple[float, float],
    hover: str,
    labels: Sequence[str] = (),
    symbol: str = "circle",
) -> None:
    """Add a run's marker. page.js writes beside it the first of `labels` that has room."""
    figure.add_scatter(
        x=[point[0]],
        y=[point[1]],
        meta=list(labels),
        mode="markers+text",
        text=[key.letter],
        textfont={"color": "#fff", "size": 11},
        marker={"color": key.colour, "size": 19, "symbol": symbol},
        hovertext=f"{_label(key)}: {hover}",
        hoverinfo="text",
        cliponaxis=False,
    )


def _label(key: Key) -> str:
    """Escape a run's label, since plotly reads HTML tags and entities."""
    return html.escape(visible(clip(key.label, 48)), quote=False)


def chart_of(title: str, caption: str, figure: go.Figure, height: int = 340) -> Chart:
    figure.update_layout(template="none", height=height, showlegend=False)
    return Chart(title, caption, json.loads(figure.to_json()))
