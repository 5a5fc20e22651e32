"""Two trials of a task, aligned by their calls."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import IntEnum
from itertools import zip_longest
from typing import Any

from evals.core.events import Event, ModelCall, ToolCall
from evals.core.results import TrialRecord
from evals.diagnosis.diff_pair import choose_repeats
from evals.models.session_ids import without_run_details
from evals.models.variables import Swap
from evals.store.reader import Reader
from evals.tools.matching import preview_or_missing
from evals.traces.steps import Step, call_text, steps_of
from evals.util import jsontext
from evals.util.jsondiff import edits
from evals.util.text import clip

_WORDS_OF_PROSE = 8

Pair = tuple[Step | None, Step | None]


class DiffKind(IntEnum):
    """What differs. Trials part at the first difference of the lowest kind that they have."""

    ACTION = 1
    PROSE = 2
    """Sentences in an argument, which may or may not mean the same."""
    RESULT = 3
    ANSWER = 4
    WORDING = 5


Difference = tuple[DiffKind, str]


@dataclass(frozen=True, slots=True)
class DiffRow:
    a: Step | None
    b: Step | None
    differences: list[str]
    lesser: list[Difference]
    """Those that do not count: rewordings, and all that comes before the trials part."""


@dataclass(frozen=True, slots=True)
class TraceDiff:
    a: TrialRecord
    b: TrialRecord
    rows: list[DiffRow]
    kind: DiffKind | None
    """Of the difference at which they part."""

    @property
    def divergence(self) -> DiffRow | None:
        return next((row for row in self.rows if row.differences), None)


def diff_of(
    reader: Reader, first: str, second: str, task_id: str, repeats: Sequence[int]
) -> TraceDiff:
    a, b = reader.find_run(first), reader.find_run(second)
    reader.task(a, task_id)
    trials = (list(reader.trials(run, task_id)) for run in (a, b))
    repeat_a, repeat_b = choose_repeats(a, b, next(trials), next(trials), repeats)
    return aligned(reader.record(a, task_id, repeat_a), reader.record(b, task_id, repeat_b))


def aligned(a: TrialRecord, b: TrialRecord) -> TraceDiff:
    """Align two trials. The second is given the first's own values, such as a temporary folder."""
    b = _swapped(b, Swap(b.trace.variables, a.trace.variables))
    left, right = ([step for step in steps_of(record) if step.number] for record in (a, b))
    acts_a, acts_b = ([step for step in side if step.calls] for side in (left, right))
    same = list(_same_start(acts_a, acts_b))
    done_a, done_b = (sum(1 for pair in same if pair[side]) for side in (0, 1))
    pairs = list(_with_talk(left, right, [*same, *_by_tool(acts_a[done_a:], acts_b[done_b:])]))
    shared = {id(step) for pair in same for step in pair if step}
    found = [
        list(_differences(*pair, id(pair[0] or pair[1]) in shared, pair is pairs[-1]))
        for pair in pairs
    ]
    places = ((kind, index) for index, row in enumerate(found) for kind, _ in row)
    parting, start = min(places, default=(None, 0))
    weakest = max(parting or DiffKind.ANSWER, DiffKind.ANSWER)
    rows = []
    for index, (pair, row) in enumerate(zip(pairs, found, strict=True)):
        lesser = [(kind, text) for kind, text in row if index < start or kind > weakest]
        rows.append(
            DiffRow(*pair, [text for kind, text in row if (kind, text) not in lesser], lesser)
        )
    return TraceDiff(a, b, rows, parting)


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


def _same_start(left: list[Step], right: list[Step]) -> Iterator[Pair]:
    """The steps at the start that make the same calls, whether all at once or one by one."""
    ahead: Counter[str] = Counter()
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
        if +ahead and -ahead:
            return
        if not ahead.total():
            yield from zip_longest(left[from_i:i], right[from_j:j])
            from_i, from_j, ahead = i, j, Counter()


def _by_tool(left: list[Step], right: list[Step]) -> Iterator[Pair]:
    shapes = ([tuple(call.name for call in _calls(s)) for s in side] for side in (left, right))
    matcher = SequenceMatcher(None, next(shapes), next(shapes), autojunk=False)
    for _, i, j, k, m in matcher.get_opcodes():
        yield from zip_longest(left[i:j], right[k:m])


def _with_talk(left: list[Step], right: list[Step], pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Puts the steps that make no call back among the pairs. The last answers share a row."""
    a, b = deque(left), deque(right)

    def talk(steps: deque[Step]) -> Step | None:
        return steps.popleft() if len(steps) > 1 and not steps[0].calls else None

    for x, y in pairs:
        while (x and a[0] is not x) or (y and b[0] is not y):
            yield talk(a), talk(b)
        yield x and a.popleft(), y and b.popleft()
    while len(a) > 1 or len(b) > 1:
        yield talk(a), talk(b)
    yield from zip_longest(a, b)


def _differences(
    a: Step | None, b: Step | None, is_shared: bool, is_last: bool
) -> Iterator[Difference]:
    """Words beside a call always vary, and so do not count."""
    calls_a, calls_b = _calls(a), _calls(b)
    if not calls_a and not calls_b:
        said_a, said_b = (step.text.strip() if step else "" for step in (a, b))
        if said_a != said_b:
            kind = DiffKind.ANSWER if is_last else DiffKind.WORDING
            yield kind, f'answer: "{clip(said_a)}" → "{clip(said_b)}"'
    elif is_shared and len(calls_a) != len(calls_b):
        return
    elif [call.name for call in calls_a] != [call.name for call in calls_b]:
        yield DiffKind.ACTION, f"{_tools(a)} → {_tools(b)}"
    else:
        others = list(calls_b)
        unlike = []
        for call in calls_a:
            if twin := next((one for one in others if _action(one) == _action(call)), None):
                others.remove(twin)
                yield from _call_differences(call, twin)
            else:
                unlike.append(call)
        for pair in [] if is_shared else zip(unlike, others, strict=True):
            yield from _call_differences(*pair)


def _calls(step: Step | None) -> list[ToolCall]:
    """The order of the calls in one reply means nothing."""
    return sorted(step.calls, key=lambda call: call.name) if step else []


def _tools(step: Step | None) -> str:
    return ", ".join(call.name for call in step.calls) if step and step.calls else "no call"


def _call_differences(a: ToolCall, b: ToolCall) -> Iterator[Difference]:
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
    return call.result and without_run_details(call.result), call.error


def _action(call: ToolCall) -> str:
    """Equal for calls that differ in no more than their prose."""
    arguments = {key: "…" if _is_prose(value) else value for key, value in call.arguments.items()}
    return jsontext.canonical([call.name, arguments or call_text(call)])


def _is_prose(value: Any) -> bool:
    """Whole sentences, such as a thought or a summary. A query or a program is none."""
    return (
        isinstance(value, str)
        and len(value.split()) >= _WORDS_OF_PROSE
        and value[0].isupper()
        and value.rstrip().endswith((".", "!", "?"))
    )
