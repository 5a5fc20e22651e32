"""What every comparison starts with: the recommendation, the ranking and the tables after it."""

from collections import Counter

from evals.comparison.differences import Difference
from evals.comparison.pairs import Comparison, OnDataset
from evals.comparison.ranking import Place, Ranking
from evals.present import figures
from evals.present.blocks import Cells, Heading, Line, Section, Table
from evals.present.corrected import with_corrected
from evals.present.faults import faults_section
from evals.present.recommendation import (
    exclusion_lines,
    margin_text,
    points_text,
    recommendation_of,
)
from evals.present.runs import RunNames, mark_if_dropped, name_of, problem_count
from evals.util.text import clip, listed

DIFFERENCE_HEADERS = ("tasks", "points", "95% interval", "p")


def run_names(comparison: Comparison) -> RunNames:
    """Name each run, adding its id where another run has the same name."""
    runs = [figure.results.summary.run for figure in comparison.runs]
    uses = Counter(run.name for run in runs)
    names = {}
    for run in runs:
        name = run.name if uses[run.name] == 1 else f"{run.name} ({run.id})"
        names[run.id] = mark_if_dropped(run, name)
    return names


def further_sections(dataset: OnDataset, names: RunNames) -> list[Section]:
    """List what follows a dataset's ranking in the terminal, Markdown, the report and the viewer.

    A section that is added here shows in all four. An empty one is left out.
    """
    sections = [faults_section(dataset.faults, names), _effects_section(dataset)]
    return [section for section in sections if section]


def ranking_sections(comparison: Comparison) -> list[Section]:
    names = run_names(comparison)
    sections: list[Section] = []
    for dataset in comparison.datasets:
        own = [*_choice_sections(dataset, names), *further_sections(dataset, names)]
        if own and len(comparison.datasets) > 1:
            own[0] = [Heading(f"On {dataset.name}"), *own[0]]
        sections += own
    aside = []
    for run in comparison.set_aside:
        name, reason = name_of(run, names), clip(run.why_unscored, 300)
        aside.append(Line(f"{name} has no verdict and is set aside: {reason}", "warn"))
    sections.append([*aside, *not_compared(comparison, names)])
    return [section for section in sections if section]


def _choice_sections(dataset: OnDataset, names: RunNames) -> list[Section]:
    recommendation = recommendation_of(dataset, names)
    if recommendation is None:
        return []
    if dataset.ranking is None:
        return [recommendation.section]
    return [recommendation.section, _ranking_table(dataset.ranking, names)]


def _ranking_table(ranking: Ranking, names: RunNames) -> Section:
    rows: list[Cells] = []
    for place in ranking.places:
        totals = place.results.summary.totals
        rows.append(
            [
                Line(name_of(place.results, names), "strong"),
                standing_of(place, ranking),
                figures.percent(totals.pass_rate),
                worst_case(place),
                figures.money(place.cost_per_1000),
                problem_count(totals.errors),
            ]
        )
    headers = ["pass rate", "may be behind by", "cost for 1,000", "errors"]
    summaries = [place.results.summary for place in ranking.places]
    table = with_corrected(Table(["ranking", "standing"], headers, rows), summaries)
    return [table, *exclusion_lines(ranking, names)]


def standing_of(place: Place, ranking: Ranking) -> Line:
    if place.exclusion:
        return Line(place.exclusion, "warn")
    if place is ranking.recommended:
        return Line("recommended", "good") if place.is_within else Line("best guess", "warn")
    if place is ranking.best:
        return Line("best")
    if place.is_within:
        return Line(f"within {margin_text(ranking)}")
    if place.is_open:
        return Line("not settled")
    return Line("too far behind", "dim")


def worst_case(place: Place) -> str:
    if place.standing is None:
        return figures.UNKNOWN
    return points_text(place.standing.shortfall)


def methods_section(comparison: Comparison) -> Section:
    methods = [
        f"The recommended run is the cheapest that is shown to be within the margin "
        f"({comparison.margin:g} points; --margin sets it) of every other run, or else the best. "
        '"May be behind by" is the far end of its gap to the strongest other run. A choice '
        "that is not called a guess lies beyond the margin at most about 5% of the time.",
        "The cost for 1,000 tasks counts all that the agent spent, even in trials that ended in an "
        "error. Judges and simulated users are no part of it. The pass rate leaves errors out. A "
        "run with over 5% errors, or with verdicts on under half of the tasks, ranks last.",
        "Intervals and p-values allow for similar tasks that are not in the dataset. "
        "To test only the dataset's own tasks, use evals gate.",
    ]
    if not any(dataset.has_choice for dataset in comparison.datasets):
        del methods[0]
    return [Line(text, "dim") for text in methods]


def _effects_section(dataset: OnDataset) -> Section:
    if not (dataset.ranking and dataset.ranking.effects):
        return []
    rows = []
    for effect in dataset.ranking.effects:
        rows.append(
            (effect.factor, effect.level, effect.against, *difference_cells(effect.difference))
        )
    legend = "Each row is the average change in pass rate when only that setting changes."
    table = Table(["setting", "value", "against"], DIFFERENCE_HEADERS, rows)
    return [Heading("The effect of each setting"), table, Line(legend, "dim")]


def difference_cells(gap: Difference) -> Cells:
    points = Line(figures.points(gap.size))
    if gap.significant:
        points = Line(points.text, "good" if gap.size > 0 else "bad")
    interval = figures.point_range(gap.interval) if gap.interval else figures.UNKNOWN
    return [f"{gap.tasks:,}", points, interval, figures.bare_p_value(gap.p_value)]


def not_compared(comparison: Comparison, names: RunNames) -> Section:
    """Name the runs that are in no pair, and have no run with a fault beside them."""
    paired = set()
    for pair in comparison.pairs:
        paired |= {pair.baseline, pair.candidate}
    ranked = []
    for dataset in comparison.datasets:
        if dataset.ranking:
            ranked += [place.results for place in dataset.ranking.places]
    for dataset in comparison.datasets:
        paired |= {effect.clean for effect in dataset.faults if effect.clean}
    alone = [name_of(run, names) for run in ranked if run not in paired]
    if not alone or len(ranked) == 1:
        return []
    return [
        Line(f"Not compared, because no other run has the same tasks: {listed(alone)}.", "warn")
    ]
