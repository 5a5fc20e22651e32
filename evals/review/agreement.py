"""How well a judge agrees with people's labels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evals.comparison.intervals import Interval, pass_rate_interval
from evals.comparison.significance import cohens_kappa
from evals.core.results import Run, Score, TrialRecord
from evals.review.labels import TrialId, labels_of
from evals.scoring.judge_names import judges_of
from evals.store.reader import Reader
from evals.store.results import scores_named, verdicts_by_status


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


def agreements(
    reader: Reader, run: Run, labels: Mapping[TrialId, bool] | None = None
) -> list[Agreement]:
    """Compare each judge of a run with the labels, by default the stored ones.

    In a run with no judge, the labels are compared with the trials' statuses.
    """
    if labels is None:
        labels = {trial: label.passed for trial, label in labels_of(reader, run).items()}
    if not labels:
        return []
    task_ids = dict.fromkeys(task_id for task_id, _ in labels)
    judges = judges_of(run, (reader.task(run, task_id) for task_id in task_ids))
    if not judges:
        return [agreement("status", verdicts_by_status(reader, run), labels)]
    return [agreement(name, scores_named(reader, run, name), labels) for name in judges]


def agreement(
    scorer: str, verdicts: Mapping[TrialId, bool | None], labels: Mapping[TrialId, bool]
) -> Agreement:
    pairs = []
    by_pair = defaultdict(list)
    for trial, label in labels.items():
        verdict = verdicts.get(trial)
        if verdict is not None:
            pairs.append((verdict, label))
            by_pair[verdict, label].append(trial)
    true_passes, false_passes = by_pair[True, True], by_pair[True, False]
    true_fails, false_fails = by_pair[False, False], by_pair[False, True]
    return Agreement(
        scorer=scorer,
        trials=len(pairs),
        agreed=len(true_passes) + len(true_fails),
        kappa=cohens_kappa(pairs),
        unscored=len(labels) - len(pairs),
        false_passes=false_passes,
        false_fails=false_fails,
        true_passes=len(true_passes),
        true_pass_interval=_interval(true_passes, false_fails),
        true_fails=len(true_fails),
        true_fail_interval=_interval(true_fails, false_passes),
    )


def _interval(right: Sequence[TrialId], wrong: Sequence[TrialId]) -> Interval | None:
    """Estimate the share judged right, by task: a judge that misreads one repeat misreads more."""
    hits = Counter(task_id for task_id, _ in right)
    judged = Counter(task_id for task_id, _ in (*right, *wrong))
    return pass_rate_interval(Counter((hits[task_id], n) for task_id, n in judged.items()))


def disputes(found: Sequence[Agreement]) -> list[tuple[TrialId, str]]:
    """List each trial whose label a judge contradicts, with that judge's name."""
    disputed = []
    for judge in found:
        for trial in judge.false_passes + judge.false_fails:
            disputed.append((trial, judge.scorer))
    return disputed


def scores_to_compare(record: TrialRecord) -> list[Score]:
    """Return the scores to show beside a trial's label: its judges', or all if it has no judge."""
    judges = judges_of(record.run, [record.task])
    return [score for score in record.scores if not judges or score.name in judges]
