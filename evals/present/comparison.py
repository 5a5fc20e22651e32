"""A comparison, in words and tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from evals.comparison.differences import Difference
from evals.comparison.pairs import Comparison, Pair, RunFigures, Shift
from evals.comparison.reliability import pass_at_k, pass_hat_k
from evals.core.results import BUILT_IN_METRICS, RunResults
from evals.present import figures
from evals.present.batch import comparison_commands
from evals.present.blocks import Block, Line, Screen, Section, Table, next_commands
from evals.present.documents import comparison_document
from evals.present.ranking import Names, ranking_sections
from evals.present.runs import flagged, how_to_resume, marked, means_table, run_notes
from evals.util.text import count, listed

SCOPE = "Intervals and p-values speak of tasks like these; `evals gate` speaks of these very tasks."

# An interval that reaches further than this leaves a difference that matters undecided.
_CLOSE = 0.1
_MOST_ROWS = 12
_MOST_DETAILED = 2


def run_names(comparison: Comparison) -> Names:
    """By id. Runs that share a name are told apart by their ids."""
    runs = [figure.results.summary.run for figure in comparison.runs]
    uses = Counter(run.name for run in runs)
    return {r.id: marked(r, r.name if uses[r.name] == 1 else f"{r.name} ({r.id})") for r in runs}


def short_names(names: Names) -> Names:
    """What sets each run apart: its name, less the parts at either end that all of them have."""
    parts = [name.split("/") for name in names.values()]
    for end in (0, -1):
        while all(part[1:] for part in parts) and len({part[end] for part in parts}) == 1 < len(
            parts
        ):
            for part in parts:
                del part[end]
    return dict(zip(names, map("/".join, parts), strict=True))


def comparison_sections(comparison: Comparison) -> list[Section]:
    names = run_names(comparison)
    pairs = [
        section
        for pair in comparison.pairs
        for section in ([verdict_line(pair, names), *pair_details(pair)], metric_table(pair, names))
    ]
    tables = [section for pair in comparison.pairs for section in pair_tables(pair, names)]
    lead = ranking_sections(comparison, names)
    return [*lead, *run_tables(comparison, names), *pairs, *tables, [Line(SCOPE, "dim")]]


def short_sections(comparison: Comparison) -> list[Section]:
    """With many runs the ranking says most, so each pair keeps to its verdict and its warnings."""
    names, pairs = run_names(comparison), comparison.pairs
    if len(pairs) > _MOST_DETAILED:
        return [[line for p in pairs for line in (verdict_line(p, names), *pair_warnings(p))]]
    return [[verdict_line(pair, names), *pair_details(pair)] for pair in pairs]


def run_tables(comparison: Comparison, names: Names) -> list[Section]:
    summaries = [figure.results.summary for figure in comparison.runs]
    k = min(max(pass_hat_k(summary.totals.tallies), default=1) for summary in summaries)
    tries = [f"pass@{k}", f"pass^{k}"] if k > 1 else []
    quality = Table(
        ["run"],
        ["pass rate", "95% interval", *tries, "errors", "unscored", "limits"],
        [(Line(_name(f.results, names), "strong"), *_quality(f, k)) for f in comparison.runs],
    )
    spend = Table(
        ["run"],
        ["steps", "tokens", "cost", "cost a pass", "p50 time", "p95 time"],
        [(Line(_name(f.results, names), "strong"), *_spend(f)) for f in comparison.runs],
    )
    legend = "Steps and cost a pass are of the scored trials; tokens and cost are totals."
    if tries:
        legend += f" pass@{k}: any of {k} tries passes. pass^{k}: all do."
    means = list(means_table(summaries, [names[summary.run.id] for summary in summaries]))
    return [[quality], means, [spend, Line(legend, "dim"), *run_notes(summaries)]]


def verdict_line(pair: Pair, names: Names) -> Line:
    old, new, rate = _name(pair.baseline, names), _name(pair.candidate, names), pair.rate
    moved = [
        f"{'higher' if found.size > 0 else 'lower'} {name} ({_metric_evidence(name, found)})"
        for name, found in pair.metrics.items()
        if found.significant and name not in BUILT_IN_METRICS
    ]
    metrics = " and ".join(moved[:3]) + (f" and {len(moved) - 3} more" if moved[3:] else "")
    if rate is None or rate.interval is None:
        if moved:
            return Line(f"Against {old}, {new} has {metrics}.", "strong")
        return Line(f"{new} and {old} have no scored task in common.", "warn")
    tasks = count(rate.tasks, "task")
    evidence = f"95% interval {figures.point_range(rate.interval)}, {figures.p_value(rate.p_value)}"
    if rate.significant:
        better = rate.size > 0
        return Line(
            f"{new} is {'better' if better else 'worse'} than {old} by "
            f"{figures.points(abs(rate.size), signed=False)} points on {tasks} ({evidence})."
            + (f" It has {metrics}." if moved else ""),
            "good" if better else "bad",
        )
    measured = f"{figures.points(rate.size)} points; {evidence}"
    if moved:
        rates = f"Their pass rates cannot be told apart on {tasks} ({measured})."
        return Line(f"Against {old}, {new} has {metrics}. {rates}", "strong")
    if max(map(abs, rate.interval)) > _CLOSE:
        too_few = f"With {tasks}, the dataset is too small to tell whether {new} differs from {old}"
        return Line(f"{too_few} ({measured}).", "strong")
    return Line(f"{new} shows no clear difference from {old} on {tasks} ({measured}).", "strong")


def metric_table(pair: Pair, names: Names) -> Section:
    rows: list[Sequence[str | Line]] = [
        (
            name,
            f"{found.tasks:,}",
            *(figures.metric(name, mean) for mean in (found.before, found.after)),
            Line(figures.metric_change(name, found.size), "strong" if found.significant else "dim"),
            _metric_range(name, found),
            figures.bare_p_value(found.p_value),
        )
        for name, found in pair.metrics.items()
    ]
    runs = _name(pair.baseline, names), _name(pair.candidate, names)
    return (
        [Table(["metric"], ["tasks", *runs, "change", "95% interval", "p"], rows)] if rows else []
    )


def _metric_evidence(name: str, found: Difference) -> str:
    means = " → ".join(figures.metric(name, mean) for mean in (found.before, found.after))
    return f"{means}; 95% interval {_metric_range(name, found)}, {figures.p_value(found.p_value)}"


def _metric_range(name: str, found: Difference) -> str:
    ends = (figures.metric_change(name, end) for end in found.interval or ())
    return " to ".join(ends) or figures.UNKNOWN


def pair_details(pair: Pair) -> Iterator[Line]:
    for word, ids in (("Worse", pair.worse), ("Better", pair.better)):
        if ids:
            yield Line(f"{word} on {count(len(ids), 'task')}: {listed(ids)}")
    if pair.mistakes:
        yield mistakes_line(pair.mistakes)
    yield from pair_warnings(pair)


def pair_warnings(pair: Pair) -> Iterator[Line]:
    runs = pair.baseline.summary.run, pair.candidate.summary.run
    if runs[1].failed_in == runs[0].id or runs[0].failed_in == runs[1].id:
        yield Line("The tasks were chosen for failing, so a gain on them is partly chance.", "warn")
    if pair.edited:
        yield Line(f"Left out, as they differ between the runs: {listed(pair.edited)}", "warn")
    if pair.unpaired and not any(run.dropped for run in runs):
        yield Line(f"Left out: {count(pair.unpaired, 'task')} not scored in both runs.", "warn")
    if pair.scorers_differ:
        yield Line("The runs had different scorers; `evals score` gives them the same.", "warn")


def mistakes_line(shifts: Sequence[Shift]) -> Line:
    moved = [f"{s.name} {figures.percent(s.before)} → {figures.percent(s.after)}" for s in shifts]
    return Line(f"Trials with mistakes: {listed(moved, 5)}")


def pair_tables(pair: Pair, names: Names) -> Iterator[Section]:
    if not pair.by_tag:
        return
    shifts = sorted(pair.by_tag, key=lambda shift: -abs(shift.after - shift.before))
    rows = [
        (s.name, f"{s.tasks:,}", figures.percent(s.before), figures.percent(s.after), _change(s))
        for s in shifts[:_MOST_ROWS]
    ]
    headers = ["tasks", _name(pair.baseline, names), _name(pair.candidate, names), "points"]
    section: list[Block] = [Table(["tag"], headers, rows)]
    if hidden := shifts[_MOST_ROWS:]:
        section.append(Line(f"{count(len(hidden), 'more tag')} changed less.", "dim"))
    yield section


def _name(results: RunResults, names: Names) -> str:
    return names[results.summary.run.id]


def _quality(figure: RunFigures, k: int) -> list[str | Line]:
    totals = figure.results.summary.totals
    tries = [chances(totals.tallies)[k] for chances in (pass_at_k, pass_hat_k)] if k > 1 else []
    return [
        figures.pass_rate(totals),
        figures.percent_range(figure.interval),
        *map(figures.percent, tries),
        *map(flagged, (totals.errors, totals.unscored, totals.limit_hits)),
    ]


def _spend(figure: RunFigures) -> list[str]:
    totals = figure.results.summary.totals
    return [
        figures.metric("steps", figure.results.summary.metrics.get("steps")),
        figures.tokens(totals.tokens),
        *map(figures.money, (totals.cost_usd, figure.cost_per_solved)),
        *map(figures.duration, (figure.results.p50_ms, figure.results.p95_ms)),
    ]


def _change(shift: Shift) -> Line:
    change = shift.after - shift.before
    return Line(figures.points(change), "good" if change > 0 else "bad" if change < 0 else "dim")


def comparison_screen(comparison: Comparison, db: Path | None) -> Screen:
    sections = comparison_sections(comparison)
    if len(comparison.runs) == 1:
        hint = "Nothing to pair with. Name two runs; `evals runs` lists them."
        sections.append([Line(hint, "warn")])
    sections.append(next_commands(comparison_commands(comparison, partial(figures.command, db=db))))
    notes = how_to_resume([run.results.summary.run for run in comparison.runs], db)
    return Screen(lambda: comparison_document(comparison), sections, notes)
