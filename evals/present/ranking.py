"""Rankings, in words and tables."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from evals.comparison.differences import Difference
from evals.comparison.pairs import Comparison
from evals.comparison.ranking import Ranking, is_mostly_unscored
from evals.core.results import RunResults
from evals.present import figures
from evals.present.blocks import Cells, Line, Section, Table
from evals.present.runs import mark_if_dropped
from evals.util.text import clip, count, listed

RunNames = Mapping[str, str]
"""The name to show for each run, by its id."""

LARGE_DIFFERENCE = 0.1
"""An interval that reaches further than this leaves a difference that matters undecided."""

_GAP_HEADERS = ["tasks", "points", "95% interval", "p"]


def run_names(comparison: Comparison) -> RunNames:
    """Name each run, adding its id where another run has the same name."""
    runs = [figure.results.summary.run for figure in comparison.runs]
    uses = Counter(run.name for run in runs)
    names = {}
    for run in runs:
        name = run.name if uses[run.name] == 1 else f"{run.name} ({run.id})"
        names[run.id] = mark_if_dropped(run, name)
    return names


def name_of(results: RunResults, names: RunNames) -> str:
    return names[results.summary.run.id]


def ranking_sections(comparison: Comparison) -> list[Section]:
    names = run_names(comparison)
    sections: list[Section] = []
    for ranking in comparison.rankings:
        if len(ranking.places) > 1:
            dataset = ranking.best.results.summary.run.dataset
            where = f" on {dataset}" if len(comparison.rankings) > 1 else ""
            sections.append(list(ranking_summary(ranking, names, where)))
            sections += [_ranking_table(ranking, names), effects_section(ranking)]
    aside = []
    for run in comparison.set_aside:
        name, reason = name_of(run, names), clip(run.why_unscored, 300)
        aside.append(Line(f"{name} has no verdict and is set aside: {reason}", "warn"))
    sections.append([*aside, *not_compared(comparison, names)])
    return [section for section in sections if section]


def ranking_summary(ranking: Ranking, names: RunNames, where: str = "") -> Iterator[Line]:
    """Say which run is best, which may be as good, and which of those is cheapest."""
    best = ranking.best.results
    rate = figures.percent(best.summary.totals.pass_rate)
    interval = f"95% interval {figures.percent_range(ranking.best.interval)}"
    yield Line(f"Best pass rate{where}: {name_of(best, names)}, at {rate} ({interval}).", "strong")
    if ranking.tied:
        yield _may_be_as_good(ranking, names)
    elif all(place.behind for place in ranking.places[1:]):
        yield Line("Every other run is clearly behind it.")
    if len(ranking.contenders) > 1:
        yield _cheapest(ranking, names)
    for place in ranking.places:
        if is_mostly_unscored(place.results) and not place.results.summary.run.dropped:
            name = name_of(place.results, names)
            yield Line(f"{name} has no verdict on most of its tasks.", "warn")


def _may_be_as_good(ranking: Ranking, names: RunNames) -> Line:
    tied = listed([name_of(place.results, names) for place in ranking.tied])
    largest_loss = 0.0
    for place in ranking.tied:
        if place.gap and place.gap.interval:
            largest_loss = max(largest_loss, -place.gap.interval[0])
    points = figures.points(largest_loss, signed=False)
    if points == "0":
        return Line(f"{tied} may be as good.")
    advice = " More tasks would tell." if largest_loss > LARGE_DIFFERENCE else ""
    return Line(f"{tied} may be as good, or up to {points} points worse.{advice}")


def _cheapest(ranking: Ranking, names: RunNames) -> Line:
    cheapest = ranking.cheapest
    if cheapest is None:
        unpriced = [name_of(p.results, names) for p in ranking.contenders if p.cost_usd is None]
        reason = f"there is no cost for {listed(unpriced, 3)}"
        return Line(f"The cheapest of these is unknown: {reason}.", "dim")
    cost = f"{figures.money(cheapest.cost_usd)} per trial"
    if cheapest is not ranking.best:
        cost += f", against {figures.money(ranking.best.cost_usd)} for the best"
    return Line(f"Cheapest of these: {name_of(cheapest.results, names)}, at {cost}.")


def _ranking_table(ranking: Ranking, names: RunNames) -> Section:
    if len(ranking.places) < 3:
        return []  # the verdict on two runs says the same
    rows: list[Cells] = []
    for place in ranking.places:
        name = Line(name_of(place.results, names), "strong")
        rate = figures.percent(place.results.summary.totals.pass_rate)
        gap = ["", "best", "", ""] if place is ranking.best else _gap_cells(place.gap)
        rows.append([name, rate, figures.money(place.cost_usd), *gap])
    legend = (
        "Points are the gap in pass rate to the best run, on the tasks that both scored. "
        f"These p-values are corrected for all {count(math.comb(len(rows), 2), 'pair')} of runs, "
        "so they are stricter than those of the comparisons below."
    )
    table = Table(["ranking"], ["pass rate", "cost per trial", *_GAP_HEADERS], rows)
    return [table, Line(legend, "dim")]


def _gap_cells(gap: Difference | None) -> Cells:
    if gap is None:
        return ["0", figures.UNKNOWN, figures.UNKNOWN, figures.UNKNOWN]
    points = Line(figures.points(gap.size))
    if gap.significant:
        points = Line(points.text, "good" if gap.size > 0 else "bad")
    interval = figures.point_range(gap.interval) if gap.interval else figures.UNKNOWN
    return [f"{gap.tasks:,}", points, interval, figures.bare_p_value(gap.p_value)]


def effects_section(ranking: Ranking) -> Section:
    if not ranking.effects:
        return []
    rows = [(e.factor, e.level, e.against, *_gap_cells(e.difference)) for e in ranking.effects]
    legend = "Each row is the average change in pass rate when only that setting changes."
    return [Table(["setting", "value", "against"], _GAP_HEADERS, rows), Line(legend, "dim")]


def not_compared(comparison: Comparison, names: RunNames) -> Section:
    """Name the runs that are in no pair."""
    paired = set()
    for pair in comparison.pairs:
        paired |= {pair.baseline.summary.run.id, pair.candidate.summary.run.id}
    ranked = []
    for ranking in comparison.rankings:
        ranked += [place.results.summary.run.id for place in ranking.places]
    alone = [names[id] for id in ranked if id not in paired]
    if not alone or len(ranked) == 1:
        return []
    return [
        Line(f"Not compared, because no other run has the same tasks: {listed(alone)}.", "warn")
    ]
