"""From a trace and its scorers to a status."""

from collections.abc import Sequence

from evals.core.errors import StoreError, describe
from evals.core.results import Finding, Score, Status, Verdict
from evals.core.task import Task
from evals.core.text import clip
from evals.core.trace import BREAKDOWNS, StopReason, Trace
from evals.loop.journal import Journal
from evals.scoring.scorer import Scorer
from evals.scoring.wording import negation_of


async def assess(task: Task, trace: Trace, scorers: Sequence[Scorer], journal: Journal) -> Verdict:
    if trace.stop_reason in BREAKDOWNS:
        return Verdict(Status.ERROR)
    scores = []
    if trace.stop_reason is not StopReason.ANSWERED:
        reason = f"the trial ended without an answer: {trace.stop_reason}"
        scores.append(Score(False, reason, name="answered"))
    for scorer in scorers:
        try:
            score = await scorer.apply(task, trace, journal)
        except StoreError:
            raise
        except Exception as error:
            score = Score(None, f"the scorer raised {clip(describe(error), 300)}")
        if score is not None:
            scores.append(Score(score.passed, score.reason, score.value, scorer.label))
    return verdict_from(task, trace, scores)


def verdict_from(task: Task, trace: Trace, scores: Sequence[Score]) -> Verdict:
    if trace.stop_reason in BREAKDOWNS:
        return Verdict(Status.ERROR)
    return Verdict(status_of(scores), tuple(scores), _negated_match(task, trace))


def status_of(scores: Sequence[Score]) -> Status:
    """A pass needs every score to hold, so one failure settles it even if another is missing."""
    verdicts = {score.passed for score in scores}
    if False in verdicts:
        return Status.FAILED
    return Status.PASSED if verdicts == {True} else Status.UNSCORED


def _negated_match(task: Task, trace: Trace) -> tuple[Finding, ...]:
    for expected in task.answers:
        if denial := negation_of(trace.output or "", expected):
            detail = f'the answer has "{expected}" but denies it: "{denial}"'
            return (Finding("negated_match", trace.steps, detail, expected=expected),)
    return ()
