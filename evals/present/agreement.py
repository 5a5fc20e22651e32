"""How well each judge agrees with people's labels."""

from collections.abc import Sequence
from dataclasses import asdict

from evals.core.results import RunSummary
from evals.present import figures
from evals.present.blocks import Line, Screen, Section, Table
from evals.present.documents import runs_document
from evals.present.runs import results_section
from evals.review.agreement import Agreement
from evals.review.labels import TrialId
from evals.util.text import count, listed


def score_screen(summaries: Sequence[RunSummary], agreements: Sequence[Agreement]) -> Screen:
    document = runs_document(summaries) | {"agreement": [asdict(one) for one in agreements]}
    sections = [results_section(summaries), *map(_section, agreements)]
    return Screen(lambda: document, sections)


def _section(found: Agreement) -> Section:
    lines = [Line(headline(found), "strong"), *evidence(found)]
    if found.false_passes:
        lines.append(Line(f"Passed, but labelled fail: {_listed(found.false_passes)}"))
    if found.false_fails:
        lines.append(Line(f"Failed, but labelled pass: {_listed(found.false_fails)}"))
    return lines


def _listed(trials: Sequence[TrialId]) -> str:
    return listed([id if repeat == 1 else f"{id} (repeat {repeat})" for id, repeat in trials])


def headline(found: Agreement) -> str:
    if not found.trials:
        return f"{found.scorer} has no verdict on any labelled trial."
    kappa = "undefined" if found.kappa is None else f"{found.kappa:z.2f}"
    summary = f"{found.scorer} agrees with {found.agreed} of {count(found.trials, 'label')}"
    return f"{summary}; Cohen's kappa is {kappa}."


def evidence(found: Agreement) -> Section:
    """Show the agreement on passes and on failures apart.

    Where most trials pass, a judge that passes everything would agree with most labels.
    """
    sides = (
        ("pass", found.true_passes, len(found.false_fails), found.true_pass_interval),
        ("fail", found.true_fails, len(found.false_passes), found.true_fail_interval),
    )
    rows, warnings = [], []
    for label, right, wrong, interval in sides:
        judged = right + wrong
        share = figures.percent(right / judged if judged else None)
        rows.append([label, f"{share} ({right:,}/{judged:,})", figures.percent_range(interval)])
        if found.trials and not judged:
            untested = f"It judged no trial labelled {label}, so it is untested on those."
            warnings.append(Line(untested, "warn"))
    if found.unscored:
        trials = count(found.unscored, "labelled trial")
        warnings.append(Line(f"It has no verdict on {trials}, which are left out.", "warn"))
    if not found.trials:
        return warnings
    return [Table(["labelled"], ["it agrees", "95% interval"], rows), *warnings]
