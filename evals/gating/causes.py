"""Why the tasks that the gate names have failed."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from evals.core.results import Run, Status, TrialRecord
from evals.store.reader import Reader

_MOST_TASKS, _MOST_TRIALS = 20, 5


def likeliest_causes(reader: Reader, run: Run, task_ids: Sequence[str]) -> dict[str, str]:
    """Find, for each task, what its failed trials most often have as their cause."""
    causes = {}
    for id in task_ids[:_MOST_TASKS]:
        failed = [trial.repeat for trial in reader.trials(run, id) if trial.status is Status.FAILED]
        found = [_cause(reader.record(run, id, repeat)) for repeat in islice(failed, _MOST_TRIALS)]
        kinds = Counter(kind for kind, _ in found)
        commonest = max(found, key=lambda cause: kinds[cause[0]], default=())
        causes[id] = ": ".join(commonest)
    return causes


def _cause(record: TrialRecord) -> tuple[str, str]:
    for finding in record.findings:
        if finding.primary:
            return finding.kind, f"step {finding.step}, {finding.detail}"
    for score in record.scores:
        if score.passed is False:
            return score.name, score.reason
    return "", ""
