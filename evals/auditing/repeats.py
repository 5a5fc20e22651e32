"""Finding the tasks that repeat another's input and world."""

import inspect
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evals.auditing.expectations import can_both_hold
from evals.auditing.impossible import forbidden_tools, required_calls
from evals.auditing.problems import Kind, Problem
from evals.auditing.subject import Subject
from evals.core.task import EXPECTATIONS, IMPORTED, ExpectedCall, Task
from evals.core.trace import StopReason, Trace
from evals.engine.task_checks import checked_keys
from evals.scoring.answers import AnswerScorer, Regex
from evals.scoring.calls import ExpectedCalls
from evals.scoring.custom import FunctionScorer
from evals.scoring.hidden_tests import HiddenTests
from evals.scoring.scorer import Scorer
from evals.util import jsontext
from evals.util.jsontext import JsonObject, preview

_WORLD = {"choices", "turns", "user", "state", "tools", "offered_tools", "mocks"}
_MOST_COMPARED = 20
"""Of the earlier tasks that have the same input, so that the work grows in line with the tasks."""


def repeated_tasks(subjects: Sequence[Subject], worlds: Mapping[str, str]) -> Iterator[Problem]:
    """Name each duplicate and each contradiction under the later task of the two.

    `worlds` has, by a task's id, the digest of what its environment held at the start.
    """
    subject = subjects[0]
    metadata_is_world = any(map(_environment_reads_task, subjects))
    alike: defaultdict[str, list[Task]] = defaultdict(list)
    first_with: dict[tuple[str, str], Task] = {}
    for task in subject.spec.dataset:
        situation = _situation(task, metadata_is_world) + worlds[task.id]
        earlier = alike[situation]
        if len(earlier) == 1:
            first_with[situation, _expectation(earlier[0], subject)] = earlier[0]
        if earlier:
            twin = first_with.setdefault((situation, _expectation(task, subject)), task)
            problem = _duplicate(task, twin) if twin is not task else None
            problem = problem or _compare_with(earlier, task, subject)
            if problem:
                yield problem
        if len(earlier) < _MOST_COMPARED:
            earlier.append(task)


def _environment_reads_task(subject: Subject) -> bool:
    environment = subject.agent.environment
    return bool(environment and inspect.signature(environment).parameters)


def _situation(task: Task, metadata_is_world: bool) -> str:
    """Digest all that an agent meets in a task."""
    parts = task.model_dump(mode="json", include=_WORLD, exclude_defaults=True)
    parts["attachments"] = [one.digest for one in task.attachments]
    parts["input"] = task.input
    if isinstance(task.input, str):
        text = unicodedata.normalize("NFC", " ".join(task.input.split()))
        parts["input"] = [{"role": "user", "content": text}]
    if task.offered_tools:
        parts["offered_tools"] = sorted(task.offered_tools)
    if metadata_is_world:
        parts["metadata"] = _own_metadata(task)
    return jsontext.digest(parts)


def _expectation(task: Task, subject: Subject) -> str:
    """Digest all that a task's scorers may read of it."""
    parts = task.model_dump(mode="json", include={*EXPECTATIONS, "calls_mode", "scorers"})
    parts["expected"] = sorted(task.answers)
    parts["forbidden_tools"] = sorted(task.forbidden_tools)
    if any(isinstance(one, FunctionScorer | HiddenTests) for one in subject.scorers.of(task)):
        parts["metadata"] = _own_metadata(task)
    return jsontext.digest(parts)


def _own_metadata(task: Task) -> JsonObject:
    return {key: value for key, value in task.metadata.items() if key != IMPORTED}


def _duplicate(task: Task, twin: Task) -> Problem:
    what = f"It repeats the task {twin.id}, which so counts twice."
    cure = 'Delete one. To try a task several times, use "repeats".'
    return Problem(Kind.DUPLICATE, task.id, what, cure)


def _compare_with(earlier: Sequence[Task], task: Task, subject: Subject) -> Problem | None:
    for other in earlier:
        conflict = next(_conflicts(task, other, subject), None)
        if conflict:
            what = f"It has the input and the world of the task {other.id}, but {conflict}."
            cure = "Mend the one that is wrong, or let the input show how they differ."
            return Problem(Kind.CONTRADICTION, task.id, what, cure)
        if _differ_only_in_spelling(task, other, subject):
            return _duplicate(task, other)
    return None


def _differ_only_in_spelling(task: Task, other: Task, subject: Subject) -> bool:
    """Tell whether two tasks are alike but for answers such as "Paris" and "paris"."""
    as_other = task.model_copy(update={"expected": other.expected})
    if _expectation(as_other, subject) != _expectation(other, subject):
        return False
    verdicts = _cross_verdicts(task, other, subject)
    return bool(verdicts) and all(verdicts)


def _cross_verdicts(task: Task, other: Task, subject: Subject) -> list[bool | None]:
    """Score each expected answer of either task as an answer to the other."""
    if not (task.answers and other.answers):
        return []
    verdicts = []
    for asked, answering in ((task, other), (other, task)):
        for scorer in filter(_compares_with_expected, subject.scorers.of(asked)):
            for answer in answering.answers:
                score = scorer.score(asked, Trace((), StopReason.ANSWERED, answer))
                verdicts.append(score.passed if score else None)
    return verdicts


def _compares_with_expected(scorer: Scorer) -> bool:
    """A pattern is no answer, so two of them cannot be tried on each other."""
    return isinstance(scorer, AnswerScorer) and not isinstance(scorer, Regex) and not scorer.value


def _conflicts(task: Task, other: Task, subject: Subject) -> Iterator[str]:
    verdicts = _cross_verdicts(task, other, subject)
    if set(verdicts) == {False}:
        yield f"expects {preview(task.expected)} and not {preview(other.expected)}"
    checked = checked_keys(subject.scorers.of(task)) & checked_keys(subject.scorers.of(other))
    for key in ("expected_state", "expected_json"):
        mine, theirs = getattr(task, key), getattr(other, key)
        are_given = key in checked and mine is not None and theirs is not None
        if are_given and not can_both_hold(mine, theirs):
            yield f"its {key} is {preview(mine)} and not {preview(theirs)}"
    for call in _ruled_out(task, other, subject):
        yield f"expects {call}, which that task rules out"
    for call in _ruled_out(other, task, subject):
        yield f"rules out {call}, which that task expects"


def _ruled_out(task: Task, other: Task, subject: Subject) -> Iterator[ExpectedCall]:
    """Yield the calls that one task needs, and that would be wrong in the other."""
    scorers = subject.scorers.of(other)
    forbidden = forbidden_tools(other, scorers)
    modes = {scorer.mode_for(other) for scorer in scorers if isinstance(scorer, ExpectedCalls)}
    allows_no_others = other.expected_calls is not None and bool(modes & {"exact", "subset"})
    needed = required_calls(task, subject.scorers.of(task))
    for call in needed:
        rivals = [one for one in other.expected_calls or () if one.name == call.name]
        has_match = any(can_both_hold(call.arguments, one.arguments) for one in rivals)
        # An agent could make both calls, but two refunds are not what either task means.
        is_either_or = len(rivals) == 1 and [one.name for one in needed].count(call.name) == 1
        if call.name in forbidden or (not has_match and (allows_no_others or is_either_or)):
            yield call
