"""A comparison, in words and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from evals.comparison.differences import Difference
from evals.comparison.pairs import Comparison, Pair, RunFigures, Shift
from evals.comparison.reliability import pass_at_k, pass_hat_k
from evals.config.command_options import DEFAULT_MARGIN
from evals.core.results import BUILT_IN_METRICS
from evals.present import figures
from evals.present.blocks import Block, Cells, Line, Screen, Section, Table, next_commands
from evals.present.corrected import with_corrected
from evals.present.documents import comparison_document
from evals.present.figures import SuggestCommand
from evals.present.ranking import (
    DIFFERENCE_HEADERS,
    difference_cells,
    methods_section,
    ranking_sections,
    run_names,
)
from evals.present.roles import roles_section
from evals.present.runs import (
    RunNames,
    interruption_notes,
    means_section,
    name_of,
    problem_count,
    run_notes,
)
from evals.util.text import count, listed

_LARGE_DIFFERENCE = 0.1
"""An interval that reaches further than this leaves a difference that matters undecided."""

_MOST_TAGS = 12
_MOST_METRICS_NAMED = 3
_MOST_PAIRS_IN_DETAIL = 2


def comparison_screen(comparison: Comparison, db: Path | None) -> Screen:
    sections = [*ranking_sections(comparison), *detail_sections(comparison)]
    sections.append(methods_section(comparison))
    if len(comparison.runs) == 1:
        hint = "There is only one run to compare. Name two runs; `evals runs` lists them."
        sections.append([Line(hint, "warn")])
    sections.append(next_commands(comparison_commands(comparison, partial(figures.command, db=db))))
    notes = interruption_notes([run.results.summary.run for run in comparison.runs], db)
    return Screen(lambda: comparison_document(comparison), sections, notes)


def comparison_commands(comparison: Comparison, command: SuggestCommand) -> Iterator[str]:
    for pair in comparison.pairs[:3]:
        if pair.worse:
            yield command("trace", pair.candidate.summary.run.id, pair.worse[0])
    margin = () if comparison.margin == DEFAULT_MARGIN else ("--margin", f"{comparison.margin:g}")
    ids = [run.results.summary.run.id for run in comparison.runs]
    yield command("report", *ids, options=margin)


def detail_sections(comparison: Comparison) -> list[Section]:
    """Give each run's figures, and all that is known of each pair."""
    names = run_names(comparison)
    sections = run_tables(comparison.runs, names)
    for pair in comparison.pairs:
        sections += [list(_pair_in_detail(pair, names)), metric_table(pair, names)]
    return sections + [tag_table(pair, names) for pair in comparison.pairs]


def brief_detail_sections(comparison: Comparison) -> list[Section]:
    """Give the details if there are few pairs, and else a row for each."""
    if len(comparison.pairs) <= _MOST_PAIRS_IN_DETAIL:
        return detail_sections(comparison)
    names = run_names(comparison)
    rows: list[Cells] = []
    warnings = []
    for pair in comparison.pairs:
        runs = name_of(pair.candidate, names), name_of(pair.baseline, names)
        if pair.rate:
            rows.append([*runs, *difference_cells(pair.rate)])
        for line in pair_warnings(replace(pair, unpaired=0)):  # its row counts the tasks
            warnings.append(Line(f"{runs[0]}: {line.text}", line.tone))
    summaries = [run.results.summary for run in comparison.runs]
    means = means_section(summaries, [names[summary.run.id] for summary in summaries])
    table = Table(["run", "against"], DIFFERENCE_HEADERS, rows)
    return [
        [table] if rows else [],
        means,
        roles_section(summaries),
        [*warnings, *run_notes(summaries)],
    ]


def short_sections(comparison: Comparison) -> list[Section]:
    """Give each pair's verdict, and its details too if there are few pairs."""
    names = run_names(comparison)
    if len(comparison.pairs) <= _MOST_PAIRS_IN_DETAIL:
        return [list(_pair_in_detail(pair, names)) for pair in comparison.pairs]
    lines = []
    for pair in comparison.pairs:
        lines += [verdict_line(pair, names), *pair_warnings(pair)]
    return [lines]


def run_tables(runs: Sequence[RunFigures], names: RunNames) -> list[Section]:
    """Tabulate each run's pass rate, its scorers' metrics, and what it spent."""
    summaries = [run.results.summary for run in runs]
    # The most repeats that every run has.
    k = min(max(pass_hat_k(summary.totals.tallies), default=1) for summary in summaries)
    quality_headers = ["pass rate", "95% interval"]
    legend = "Steps are a mean over the scored trials. Tokens and cost count all trials."
    if k > 1:
        quality_headers += [f"pass@{k}", f"pass^{k}"]
        legend += f" pass@{k} is the chance that any of {k} tries passes, pass^{k} that all do."
    quality_headers += ["errors", "unscored", "limits"]
    spend_headers = ["steps", "tokens", "cost", "cost per pass", "p50 time", "p95 time"]

    quality: list[Cells] = []
    spend: list[Cells] = []
    for run in runs:
        name = Line(name_of(run.results, names), "strong")
        quality.append([name, *_quality_cells(run, k)])
        spend.append([name, *_spend_cells(run)])
    return [
        [with_corrected(Table(["run"], quality_headers, quality), summaries, "95% interval")],
        means_section(summaries, [names[summary.run.id] for summary in summaries]),
        roles_section(summaries),
        [Table(["run"], spend_headers, spend), Line(legend, "dim"), *run_notes(summaries)],
    ]


def _quality_cells(run: RunFigures, k: int) -> Iterator[str | Line]:
    totals = run.results.summary.totals
    yield figures.pass_rate(totals)
    yield figures.percent_range(run.interval)
    if k > 1:
        yield figures.percent(pass_at_k(totals.tallies)[k])
        yield figures.percent(pass_hat_k(totals.tallies)[k])
    yield from map(problem_count, (totals.errors, totals.unscored, totals.limit_hits))


def _spend_cells(run: RunFigures) -> Cells:
    summary = run.results.summary
    return [
        figures.metric("steps", summary.metrics.get("steps")),
        figures.tokens(summary.totals.tokens),
        figures.money(summary.totals.cost_usd),
        figures.money(run.cost_per_solved),
        figures.duration(run.results.p50_ms),
        figures.duration(run.results.p95_ms),
    ]


def _pair_in_detail(pair: Pair, names: RunNames) -> Iterator[Line]:
    yield verdict_line(pair, names)
    for word, ids in (("Worse", pair.worse), ("Better", pair.better)):
        if ids:
            yield Line(f"{word} on {count(len(ids), 'task')}: {listed(ids)}")
    if pair.mistakes:
        yield mistakes_line(pair.mistakes)
    yield from pair_warnings(pair)


def verdict_line(pair: Pair, names: RunNames) -> Line:
    old, new = name_of(pair.baseline, names), name_of(pair.candidate, names)
    rate, metrics = pair.rate, _changed_metrics(pair)
    if rate is None or rate.interval is None:
        if metrics:
            return Line(f"Against {old}, {new} has {metrics}.", "strong")
        return Line(f"{new} and {old} have no scored task in common.", "warn")

    tasks = count(rate.tasks, "task")
    evidence = f"95% interval {figures.point_range(rate.interval)}, {figures.p_value(rate.p_value)}"
    if rate.significant:
        gap = f"{figures.points(abs(rate.size), signed=False)} points on {tasks} ({evidence})."
        if metrics:
            gap += f" It has {metrics}."
        if rate.size > 0:
            return Line(f"{new} is better than {old} by {gap}", "good")
        return Line(f"{new} is worse than {old} by {gap}", "bad")

    if metrics:
        verdict = f"Against {old}, {new} has {metrics}. "
        verdict += f"Their pass rates show no clear difference on {tasks}"
    elif max(map(abs, rate.interval)) > _LARGE_DIFFERENCE:
        verdict = f"With {tasks}, the dataset is too small to tell whether {new} differs from {old}"
    else:
        verdict = f"{new} shows no clear difference from {old} on {tasks}"
    return Line(f"{verdict} ({figures.points(rate.size)} points; {evidence}).", "strong")


def _changed_metrics(pair: Pair) -> str:
    """Describe the scorers' metrics that changed significantly. Empty if none did."""
    phrases = []
    for name, change in pair.metrics.items():
        if change.significant and name not in BUILT_IN_METRICS:
            direction = "higher" if change.size > 0 else "lower"
            means = f"{figures.metric(name, change.before)} → {figures.metric(name, change.after)}"
            evidence = f"{_metric_range(name, change)}, {figures.p_value(change.p_value)}"
            phrases.append(f"{direction} {name} ({means}; 95% interval {evidence})")
    if len(phrases) > _MOST_METRICS_NAMED:
        phrases[_MOST_METRICS_NAMED:] = [f"{len(phrases) - _MOST_METRICS_NAMED} more"]
    return " and ".join(phrases)


def _metric_range(name: str, change: Difference) -> str:
    if change.interval is None:
        return figures.UNKNOWN
    return " to ".join(figures.metric_change(name, end) for end in change.interval)


def pair_warnings(pair: Pair) -> Iterator[Line]:
    old, new = pair.baseline.summary.run, pair.candidate.summary.run
    if new.failed_in == old.id or old.failed_in == new.id:
        yield Line("The tasks were chosen for failing, so some may pass by chance alone.", "warn")
    if pair.edited:
        yield Line(f"Left out, because the task was edited: {listed(pair.edited)}", "warn")
    if pair.unpaired and not (old.dropped or new.dropped):
        yield Line(f"Left out: {count(pair.unpaired, 'task')} not scored in both runs.", "warn")
    if pair.scorers_differ:
        yield Line("The runs had different scorers. Use `evals score` to score them alike.", "warn")


def mistakes_line(shifts: Sequence[Shift]) -> Line:
    moved = [f"{s.name} {figures.percent(s.before)} → {figures.percent(s.after)}" for s in shifts]
    return Line(f"Trials with mistakes: {listed(moved, 5)}")


def metric_table(pair: Pair, names: RunNames) -> Section:
    if not pair.metrics:
        return []
    rows: list[Cells] = [
        (
            name,
            f"{found.tasks:,}",
            figures.metric(name, found.before),
            figures.metric(name, found.after),
            Line(figures.metric_change(name, found.size), "strong" if found.significant else "dim"),
            _metric_range(name, found),
            figures.bare_p_value(found.p_value),
        )
        for name, found in pair.metrics.items()
    ]
    old, new = name_of(pair.baseline, names), name_of(pair.candidate, names)
    return [Table(["metric"], ["tasks", old, new, "change", "95% interval", "p"], rows)]


def tag_table(pair: Pair, names: RunNames) -> Section:
    """Tabulate the pass rates by tag, the largest change first."""
    if not pair.by_tag:
        return []
    shifts = sorted(pair.by_tag, key=lambda shift: -abs(shift.after - shift.before))
    rows = [_tag_cells(shift) for shift in shifts[:_MOST_TAGS]]
    old, new = name_of(pair.baseline, names), name_of(pair.candidate, names)
    section: list[Block] = [Table(["tag"], ["tasks", old, new, "points"], rows)]
    if len(shifts) > _MOST_TAGS:
        section.append(Line(f"{count(len(shifts) - _MOST_TAGS, 'more tag')} changed less.", "dim"))
    return section


def _tag_cells(shift: Shift) -> Cells:
    change = shift.after - shift.before
    points = Line("0", "dim")
    if change:
        points = Line(figures.points(change), "good" if change > 0 else "bad")
    before, after = figures.percent(shift.before), figures.percent(shift.after)
    return [shift.name, f"{shift.tasks:,}", before, after, points]
