"""How well a judge agrees with people's labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evals.comparison.intervals import Interval, pass_rate_interval
from evals.comparison.significance import cohens_kappa
from evals.core.results import Run
from evals.scoring.judge_names import judges_of
from evals.store.labels import TrialId, labels_of, verdicts_by_status
from evals.store.reader import Reader
from evals.store.results import scores_named


@dataclass(frozen=True, slots=True)
class Agreement:
    scorer: str
    trials: int
    """Those with both a label and a verdict."""
    agreed: int
    kappa: float | None
    unscored: int
    false_passes: list[TrialId]
    false_fails: list[TrialId]
    true_passes: int
    """How many of the trials labelled pass it passed. The rest are its `false_fails`."""
    true_pass_interval: Interval | None
    true_fails: int
    true_fail_interval: Interval | None


def agreement(
    scorer: str, verdicts: Mapping[TrialId, bool | None], labels: Mapping[TrialId, bool]
) -> Agreement:
    both = {id: (v, label) for id, label in labels.items() if (v := verdicts.get(id)) is not None}

    def trials(*, verdict: bool, label: bool) -> list[TrialId]:
        return [id for id, pair in both.items() if pair == (verdict, label)]

    true_passes, false_fails = trials(verdict=True, label=True), trials(verdict=False, label=True)
    true_fails, false_passes = trials(verdict=False, label=False), trials(verdict=True, label=False)
    return Agreement(
        scorer=scorer,
        trials=len(both),
        agreed=len(true_passes) + len(true_fails),
        kappa=cohens_kappa(list(both.values())),
        unscored=len(labels) - len(both),
        false_passes=false_passes,
        false_fails=false_fails,
        true_passes=len(true_passes),
        true_pass_interval=_interval(true_passes, false_fails),
        true_fails=len(true_fails),
        true_fail_interval=_interval(true_fails, false_passes),
    )


def _interval(right: Sequence[TrialId], wrong: Sequence[TrialId]) -> Interval | None:
    """By task, since a judge that misreads one repeat is likely to misread the next."""
    hits, judged = Counter(id for id, _ in right), Counter(id for id, _ in (*right, *wrong))
    return pass_rate_interval(Counter((hits[id], number) for id, number in judged.items()))


def agreements(
    reader: Reader, run: Run, labels: Mapping[TrialId, bool] | None = None
) -> list[Agreement]:
    """By default with the stored labels. With no judge, they are held against each status."""
    if labels is None:
        labels = {trial: label.passed for trial, label in labels_of(reader, run).items()}
    if not labels:
        return []
    tasks = (reader.task(run, id) for id in dict.fromkeys(id for id, _ in labels))
    if judges := judges_of(run, tasks):
        return [agreement(name, scores_named(reader, run, name), labels) for name in judges]
    return [agreement("status", verdicts_by_status(reader, run), labels)]
