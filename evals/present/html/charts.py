"""The comparison's charts, as plotly figures. The page adds its theme and places the labels."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from plotly import graph_objects as go

from evals.comparison.pairs import pareto_front
from evals.comparison.ranking import Place, is_mostly_unscored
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


def charts(places: Sequence[Place], keys: Mapping[str, Key], growth: Growth) -> list[Chart]:
    found = (_quality_against_cost(places, keys), _input_growth(keys, growth))
    return [chart for chart in found if chart]


def _quality_against_cost(places: Sequence[Place], keys: Mapping[str, Key]) -> Chart | None:
    """Against tokens where fewer than two runs have a cost. A lone point would say nothing."""
    priced = sum(place.cost_usd is not None for place in places) > 1
    spends = [p.cost_usd if priced else p.results.summary.metrics.get("tokens") for p in places]
    known = [(p, spend) for p, spend in zip(places, spends, strict=True) if spend is not None]
    if len(known) < 2 or not any(spend for _, spend in known):
        return None
    points = [(spend, place.results.summary.totals.pass_rate or 0) for place, spend in known]
    sound = [xy for xy, (p, _) in zip(points, known, strict=True) if not _is_partial(p)]
    front = [sound[index] for index in pareto_front(sound)]
    figure = go.Figure()
    line = {"dash": "dot", "color": COLOURS[-1], "shape": "hv"}
    xs, ys = [x for x, _ in front], [y for _, y in front]
    figure.add_scatter(x=xs, y=ys, mode="lines", line=line, hoverinfo="skip")
    for (place, spend), point in zip(known, points, strict=True):
        key, errors = keys[place.results.summary.run.id], place.results.summary.totals.errors
        shown = figures.money(spend) if priced else f"{figures.tokens(spend)} tokens"
        note = f" ({count(errors, 'error')})" if errors else ""
        labels = [f"{key.letter}: {_label(key)}{note}", *([key.letter + note] if note else [])]
        hover = f"{figures.percent(point[1])} for {shown}{note}"
        is_on_front = point in front and not _is_partial(place)
        _add_point(figure, key, point, hover, labels, "diamond" if is_on_front else "circle")
    unit, measure = ("USD", "cost") if priced else ("tokens", "tokens")
    figure.update_xaxes(title=f"{unit} per scored trial", range=[0, 1.15 * max(points)[0]])
    rates = [rate for _, rate in points]
    figure.update_yaxes(
        title="pass rate",
        range=[max(min(rates) - 0.15, -0.06), min(max(rates) + 0.15, 1.06)],
        tickformat=".0%",
    )
    less = "costs less" if priced else "uses fewer tokens"
    caption = f"Diamonds are the Pareto front: no run both {less} and passes more."
    summaries = [place.results.summary for place, _ in known]
    if erred := [s for s in summaries if s.totals.errors]:
        left_out = listed([f"{s.totals.errors:,} in {keys[s.run.id].letter}" for s in erred])
        caption += f" Trials that ended in an error are left out: {left_out}."
    if unknown := [p for p, spend in zip(places, spends, strict=True) if spend is None]:
        missing = listed([keys[place.results.summary.run.id].label for place in unknown])
        caption += f" Not shown, for unknown {measure}: {missing}."
    if not priced:
        caption += " Tokens are shown because too few runs have a known cost."
    return _chart(f"Quality against {measure}", caption, figure)


def _is_partial(place: Place) -> bool:
    return place.results.summary.run.dropped or is_mostly_unscored(place.results)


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
    return _chart("Input tokens by step", caption, figure)


def _add_point(
    figure: go.Figure,
    key: Key,
    point: tuple[float, float],
    hover: str,
    labels: Sequence[str] = (),
    symbol: str = "circle",
) -> None:
    """The page writes beside it the first of the `labels` that has room."""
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
    """plotly reads tags and entities in labels."""
    return html.escape(visible(clip(key.label, 48)), quote=False)


def _chart(title: str, caption: str, figure: go.Figure) -> Chart:
    figure.update_layout(template="none", height=340, showlegend=False)
    return Chart(title, caption, json.loads(figure.to_json()))
