"""Choosing two trials of a task, and aligning them by their calls."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import IntEnum
from itertools import chain, product, zip_longest
from typing import Any

from evals.core.events import Event, ModelCall, ToolCall
from evals.core.results import Run, Status, Trial, TrialRecord
from evals.models.variables import Swap, without_run_details
from evals.store.reader import Reader
from evals.tools.matching import preview_or_missing
from evals.traces.steps import Step, call_text, steps_of
from evals.util import jsontext
from evals.util.errors import InputError
from evals.util.jsondiff import edits
from evals.util.text import clip

_WORDS_OF_PROSE = 8

StepPair = tuple[Step | None, Step | None]

_SCORED = (Status.PASSED, Status.FAILED)


class DiffKind(IntEnum):
    """What differs. Two trials diverge at their first difference of the lowest kind."""

    ACTION = 1
    PROSE = 2
    """Sentences in an argument, which may or may not mean the same."""
    RESULT = 3
    ANSWER = 4
    WORDING = 5


StepDifference = tuple[DiffKind, str]


@dataclass(frozen=True, slots=True)
class DiffRow:
    a: Step | None
    b: Step | None
    differences: list[str]
    lesser: list[StepDifference]
    """Differences that do not count: rewordings, and all before the trials diverge."""


@dataclass(frozen=True, slots=True)
class TraceDiff:
    a: TrialRecord
    b: TrialRecord
    rows: list[DiffRow]
    kind: DiffKind | None
    """The kind of the difference at which they diverge."""

    @property
    def divergence(self) -> DiffRow | None:
        return next((row for row in self.rows if row.differences), None)


def diff_of(
    reader: Reader, first: str, second: str, task_id: str, repeats: Sequence[int]
) -> TraceDiff:
    a, b = reader.find_run(first), reader.find_run(second)
    reader.task(a, task_id)  # raises for an unknown task
    trials_a, trials_b = list(reader.trials(a, task_id)), list(reader.trials(b, task_id))
    repeat_a, repeat_b = _choose_repeats(a, b, trials_a, trials_b, repeats)
    return aligned(reader.record(a, task_id, repeat_a), reader.record(b, task_id, repeat_b))


def contrasting_pair(old: Sequence[Trial], new: Sequence[Trial]) -> tuple[Trial, Trial] | None:
    """Pick an old pass and a new failure or, if the task got better, the reverse.

    Where there are no such two, trials with a verdict come before those without.
    """
    before = [trial.status for trial in old if trial.status in _SCORED]
    after = [trial.status for trial in new if trial.status in _SCORED]
    wanted_old, wanted_new = Status.PASSED, Status.FAILED
    if after.count(Status.PASSED) * len(before) > before.count(Status.PASSED) * len(after):
        wanted_old, wanted_new = wanted_new, wanted_old

    def fitness(pair: tuple[Trial, Trial]) -> tuple[int, int]:
        a, b = pair[0].status, pair[1].status
        return (a in _SCORED) + (b in _SCORED), (a is wanted_old) + (b is wanted_new)

    return max(((a, b) for a, b in product(old, new) if a != b), key=fitness, default=None)


def _choose_repeats(
    a: Run, b: Run, old: list[Trial], new: list[Trial], given: Sequence[int]
) -> tuple[int | None, int | None]:
    """Choose the repeat of each side. None where a run lacks the task, which the reader reports."""
    if len(given) > 2:
        raise InputError("--repeat can be given twice at most: once for each side.")
    if len(given) == 2 or (given and a.id != b.id):
        return given[0], given[-1]
    if a.id == b.id and len(old) < 2:
        raise InputError("this run has one trial of the task. Name two runs, or use --repeats.")
    if given:
        new = [trial for trial in new if trial.repeat in given]
        old = [trial for trial in old if trial.repeat not in given]
    pair = contrasting_pair(_forked_from(old, a, b), _forked_from(new, b, a))
    if pair:
        return pair[0].repeat, pair[1].repeat
    return None, given[0] if given else None


def _forked_from(trials: list[Trial], run: Run, other: Run) -> list[Trial]:
    """Return the trial that the other run is a fork of, or all of them if it is no fork."""
    if other.parent and other.parent["run_id"] == run.id:
        return [trial for trial in trials if trial.repeat == other.parent["repeat"]]
    return trials


def aligned(a: TrialRecord, b: TrialRecord) -> TraceDiff:
    """Align two trials. The second is given the first's own values, such as a temporary folder."""
    b = _swapped(b, Swap(b.trace.variables, a.trace.variables))
    pairs, common_start = _pair_steps(a, b)
    found = []
    kind, first_row = None, 0
    for index, (step_a, step_b) in enumerate(pairs):
        is_common = id(step_a or step_b) in common_start
        found.append(list(_differences(step_a, step_b, is_common, index == len(pairs) - 1)))
        for candidate, _ in found[index]:
            if kind is None or candidate < kind:
                kind, first_row = candidate, index
    rows = []
    for index, pair in enumerate(pairs):
        counted, lesser = [], []
        for row_kind, text in found[index]:
            is_rewording = row_kind is DiffKind.WORDING and kind is not DiffKind.WORDING
            if index < first_row or is_rewording:
                lesser.append((row_kind, text))
            else:
                counted.append(text)
        rows.append(DiffRow(*pair, counted, lesser))
    return TraceDiff(a, b, rows, kind)


def _pair_steps(a: TrialRecord, b: TrialRecord) -> tuple[list[StepPair], set[int]]:
    """Pair the steps. Also return the `id` of each step in the trials' common start."""
    left = [step for step in steps_of(a) if step.number]
    right = [step for step in steps_of(b) if step.number]
    calling_left = [step for step in left if step.calls]
    calling_right = [step for step in right if step.calls]
    pairs = list(_common_start(calling_left, calling_right))
    common = {id(step) for step in chain.from_iterable(pairs) if step}
    pairs += _pair_by_tool(
        [step for step in calling_left if id(step) not in common],
        [step for step in calling_right if id(step) not in common],
    )
    return list(_with_replies(left, right, pairs, common)), common


def _swapped(record: TrialRecord, swap: Swap) -> TrialRecord:
    if not swap:
        return record
    events: list[Event] = []
    for event in record.trace.events:
        if isinstance(event, ModelCall):
            events.append(swap.model_call(event))
        elif isinstance(event, ToolCall):
            events.append(swap.tool_call(event))
        else:
            events.append(replace(event, message=swap.message(event.message)))
    output = record.trace.output and swap.text(record.trace.output)
    return replace(record, trace=replace(record.trace, events=tuple(events), output=output))


def _common_start(left: list[Step], right: list[Step]) -> Iterator[StepPair]:
    """Pair the first steps, while both sides make the same calls, at once or one by one."""
    ahead: Counter[str] = Counter()  # the left side's calls, less the right side's
    from_i = from_j = i = j = 0
    while True:
        if ahead.total() <= 0 and i < len(left):
            ahead.update(map(_action, left[i].calls))
            i += 1
        elif ahead.total() > 0 and j < len(right):
            ahead.subtract(map(_action, right[j].calls))
            j += 1
        else:
            return
        if +ahead and -ahead:  # each side has made a call that the other has not
            return
        if not ahead.total():
            yield from zip_longest(left[from_i:i], right[from_j:j])
            from_i, from_j, ahead = i, j, Counter()


def _pair_by_tool(left: list[Step], right: list[Step]) -> Iterator[StepPair]:
    names_left, names_right = list(map(_tool_names, left)), list(map(_tool_names, right))
    matcher = SequenceMatcher(None, names_left, names_right, autojunk=False)
    for _, left_start, left_end, right_start, right_end in matcher.get_opcodes():
        yield from zip_longest(left[left_start:left_end], right[right_start:right_end])


def _with_replies(
    left: list[Step], right: list[Step], pairs: Iterable[StepPair], common: set[int]
) -> Iterator[StepPair]:
    """Put the steps that make no call back among the pairs. The last answers share a row.

    A reply that has no reply to stand beside goes beside the call that was made in its place.
    """
    a, b = deque(left), deque(right)

    def take_reply(steps: deque[Step]) -> Step | None:
        return steps.popleft() if len(steps) > 1 and not steps[0].calls else None

    def reply_in_place_of(call: Step, own: deque[Step], others: deque[Step]) -> Step | None:
        if id(call) in common or not others or others[0].calls:
            return None
        return others[0] if all(step.calls for step in own) else None

    for x, y in pairs:
        while (x and a[0] is not x) or (y and b[0] is not y):
            yield take_reply(a), take_reply(b)
        if x and not y:
            y = reply_in_place_of(x, a, b)
        elif y and not x:
            x = reply_in_place_of(y, b, a)
        yield x and a.popleft(), y and b.popleft()
    while len(a) > 1 or len(b) > 1:
        yield take_reply(a), take_reply(b)
    yield from zip_longest(a, b)


def _differences(
    a: Step | None, b: Step | None, is_common: bool, is_last: bool
) -> Iterator[StepDifference]:
    """Yield how two steps differ. Words beside a call always vary, and so do not count."""
    calls_a, calls_b = _calls(a), _calls(b)
    if not calls_a and not calls_b:
        said_a, said_b = (step.text.strip() if step else "" for step in (a, b))
        if said_a != said_b:
            kind = DiffKind.ANSWER if is_last else DiffKind.WORDING
            yield kind, f'answer: "{clip(said_a)}" → "{clip(said_b)}"'
    elif is_common and len(calls_a) != len(calls_b):
        return
    elif _tool_names(a) != _tool_names(b):
        yield DiffKind.ACTION, f"{_tools(a)} → {_tools(b)}"
    else:
        others = list(calls_b)
        unmatched = []
        for call in calls_a:
            twin = next((other for other in others if _action(other) == _action(call)), None)
            if twin:
                others.remove(twin)
                yield from _call_differences(call, twin)
            else:
                unmatched.append(call)
        if not is_common:
            for call, other in zip(unmatched, others, strict=True):
                yield from _call_differences(call, other)


def _calls(step: Step | None) -> list[ToolCall]:
    """Return a step's calls by name, since their order in one reply means nothing."""
    return sorted(step.calls, key=lambda call: call.name) if step else []


def _tool_names(step: Step | None) -> tuple[str, ...]:
    return tuple(call.name for call in _calls(step))


def _tools(step: Step | None) -> str:
    return ", ".join(call.name for call in step.calls) if step and step.calls else "no call"


def _call_differences(a: ToolCall, b: ToolCall) -> Iterator[StepDifference]:
    if found := list(edits(a.arguments, b.arguments, keys=(a.name,))):
        for edit in found:
            is_reworded = len(edit.keys) == 2 and _is_prose(edit.before) and _is_prose(edit.after)
            kind = DiffKind.PROSE if is_reworded else DiffKind.ACTION
            before, after = preview_or_missing(edit.before), preview_or_missing(edit.after)
            yield kind, f"{edit.path}: {before} → {after}"
    elif _action(a) != _action(b):
        yield DiffKind.ACTION, f"{clip(call_text(a))} → {clip(call_text(b))}"
    elif _outcome(a) != _outcome(b):
        before, after = clip(a.message.content), clip(b.message.content)
        yield DiffKind.RESULT, f'{a.name} returned "{before}" → "{after}"'


def _outcome(call: ToolCall) -> tuple[str | None, str | None]:
    result = call.told or call.result
    return result and without_run_details(result), call.error


def _action(call: ToolCall) -> str:
    """Return a key that is equal for calls that differ in no more than their prose."""
    arguments = {key: "…" if _is_prose(value) else value for key, value in call.arguments.items()}
    return jsontext.canonical([call.name, arguments or call_text(call)])


def _is_prose(value: Any) -> bool:
    """Return whether it is whole sentences, such as a thought, and no query or program."""
    return (
        isinstance(value, str)
        and len(value.split()) >= _WORDS_OF_PROSE
        and value[0].isupper()
        and value.rstrip().endswith((".", "!", "?"))
    )
