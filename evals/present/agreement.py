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


def agreement_section(found: Agreement) -> Section:
    lines = [
        Line(f"{words} against the label: {listed(_named(trials))}")
        for words, trials in (("Passed", found.false_passes), ("Failed", found.false_fails))
        if trials
    ]
    return [Line(headline(found), "strong"), *evidence(found), *lines]


def headline(found: Agreement) -> str:
    if not found.trials:
        return f"{found.scorer} has no verdict to set against a label."
    kappa = "undefined" if found.kappa is None else f"{found.kappa:z.2f}"
    summary = f"{found.scorer} agrees with {found.agreed} of {count(found.trials, 'label')}"
    return f"{summary}; Cohen's kappa is {kappa}."


def evidence(found: Agreement) -> Section:
    """Each side apart, since a judge that passes all agrees often where most trials pass."""
    sides = (
        ("true passes", found.true_passes, len(found.false_fails), found.true_pass_interval),
        ("true failures", found.true_fails, len(found.false_passes), found.true_fail_interval),
    )
    rows = [
        [
            name,
            f"{figures.percent(figures.per(right, right + wrong))} ({right:,}/{right + wrong:,})",
            figures.percent_range(interval),
        ]
        for name, right, wrong, interval in sides
    ]
    notes = [
        f"It judged no {name}, so nothing shows whether it gets them."
        for name, right, wrong, _ in sides
        if found.trials and not right + wrong
    ]
    if found.unscored:
        trials = count(found.unscored, "labelled trial")
        notes.append(f"It has no verdict on {trials}, which these figures leave out.")
    tables = [Table(["by the labels"], ["it gets", "95% interval"], rows)] if found.trials else []
    return [*tables, *(Line(note, "warn") for note in notes)]


def _named(trials: Sequence[TrialId]) -> list[str]:
    return [id if repeat == 1 else f"{id} (repeat {repeat})" for id, repeat in trials]


def score_screen(summaries: Sequence[RunSummary], agreements: Sequence[Agreement]) -> Screen:
    document = runs_document(summaries) | {"agreement": [asdict(one) for one in agreements]}
    sections = [results_section(summaries), *map(agreement_section, agreements)]
    return Screen(lambda: document, sections)
