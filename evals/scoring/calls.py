"""The scorers that compare the calls that were made with the expected ones."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from evals.core.events import ToolCall
from evals.core.results import NOT_SEEN, Score
from evals.core.task import CallsMode, ExpectedCall, Task, TextList
from evals.core.trace import Trace
from evals.scoring.bfcl import answer_of
from evals.scoring.made_calls import MadeCalls
from evals.scoring.scorer import Scorer
from evals.util.text import clip

_RULES: dict[CallsMode, str] = {
    "any_order": "every expected call occurs",
    "in_order": "every expected call occurs, in order",
    "exact": "the calls are the expected ones, in order, and no others",
    "subset": "every call is one of the expected ones",
}


class ExpectedCalls(Scorer):
    """The task's `expected_calls` occur, with at least the arguments given."""

    kind = "expected_calls"
    needs = "calls"
    main = "mode"
    reads = ("expected_calls",)

    mode: CallsMode = "any_order"
    """For the tasks that have no `calls_mode` of their own."""

    def mode_for(self, task: Task) -> CallsMode:
        return task.calls_mode or (self.mode if task.expected_calls else "exact")

    def score(self, task: Task, trace: Trace) -> Score | None:
        expected = task.expected_calls
        if expected is None:
            return None
        mode = self.mode_for(task)
        if mode == "any_order" and answer_of(task):
            return None  # BFCL's own scorer checks the same calls, and their arguments too
        made = MadeCalls(task, trace, "all" if mode == "subset" else "not crashed")
        problems = list(_problems(mode, expected, made))
        if problems:
            return Score(False, "; ".join(problems[:3]))
        is_in_doubt = mode != "subset" and any(map(made.is_unconfirmed, made.calls))
        if is_in_doubt and any(_problems(mode, expected, MadeCalls(task, trace, "confirmed"))):
            return _unconfirmed(expected, made)
        if mode == "any_order" and any(call.arguments for call in expected):
            return Score(True, f"{_RULES[mode]}, with the arguments given")
        return Score(True, _RULES[mode])

    def is_certain(self, task: Task, trace: Trace, score: Score) -> bool:
        mode, expected = self.mode_for(task), task.expected_calls or []
        if mode in ("any_order", "in_order"):
            return score.passed is True
        if mode == "subset":
            return score.passed is False
        remaining = iter(expected)  # further calls can mend only a list with some left out
        made = MadeCalls(task, trace)
        return not all(any(made.fits(wanted, call) for wanted in remaining) for call in made.calls)


def _unconfirmed(expected: Sequence[ExpectedCall], made: MadeCalls) -> Score:
    names = {wanted.name for wanted in expected}
    call = next(one for one in made.calls if one.name in names and made.is_unconfirmed(one))
    return Score(
        None,
        f"{NOT_SEEN} step {call.step} asks for {call.name}, but no result came back, so it may not "
        "have run. Have the agent send the result to its model, or a span of the tool.",
    )


def _problems(mode: CallsMode, expected: Sequence[ExpectedCall], made: MadeCalls) -> Iterator[str]:
    missing, extra = made.unpaired(expected)
    if mode != "subset":
        for wanted in missing:
            yield _why_missing(wanted, extra, made)
    if mode in ("exact", "subset"):
        for call in extra:
            yield f"step {call.step} calls {call.name}, which was not expected"
    if mode in ("exact", "in_order") and not missing:
        swapped = made.out_of_order(expected)
        if swapped:
            yield f"{swapped[0].name} should come after {swapped[1].name}"


def _why_missing(expected: ExpectedCall, extra: list[ToolCall], made: MadeCalls) -> str:
    for call in extra:
        if call.ran and call.name == expected.name:
            failure = f"the call failed: {clip(call.error or '', 200)}"
            return f"{call.name}: {next(made.problems(expected, call), failure)}"
    return made.describe_missing(expected)


class ToolRecall(Scorer):
    """The share of the expected calls that were made."""

    kind = "tool_recall"
    needs = "calls"
    reads = ("expected_calls",)

    value: float = Field(1, ge=0, le=1)
    """The lowest share that passes; 0 records the share and nothing more."""

    def denominator(self, task: Task, trace: Trace) -> tuple[int, str]:
        return len(task.expected_calls or ()), "expected calls were made"

    def score(self, task: Task, trace: Trace) -> Score | None:
        if task.expected_calls is None:
            return None
        made = MadeCalls(task, trace)
        score = self._share(made, task, trace)
        is_in_doubt = score.passed and any(map(made.is_unconfirmed, made.calls))
        if is_in_doubt and not self._share(MadeCalls(task, trace, "confirmed"), task, trace).passed:
            return _unconfirmed(task.expected_calls, made)
        return score

    def is_certain(self, task: Task, trace: Trace, score: Score) -> bool:
        return score.passed is True

    def _share(self, made: MadeCalls, task: Task, trace: Trace) -> Score:
        matched = len(made.pair_up(task.expected_calls or ()))
        whole, words = self.denominator(task, trace)
        share = matched / whole if whole else 1.0
        return Score(share >= self.value, f"{matched} of {whole} {words}", share)


class ToolPrecision(ToolRecall):
    """The share of the calls made that were expected."""

    kind = "tool_precision"

    def denominator(self, task: Task, trace: Trace) -> tuple[int, str]:
        return len(MadeCalls(task, trace).calls), "calls were expected"

    def score(self, task: Task, trace: Trace) -> Score | None:
        if task.expected_calls is None:
            return None
        return self._share(MadeCalls(task, trace, "all"), task, trace)

    def is_certain(self, task: Task, trace: Trace, score: Score) -> bool:
        if score.passed:
            return self.value == 0
        made = MadeCalls(task, trace, "all")
        missing, extra = made.unpaired(task.expected_calls or ())
        with_the_missing = len(made.calls) + len(missing)
        return (with_the_missing - len(extra)) / with_the_missing < self.value


class ForbiddenTools(Scorer):
    """None of the task's `forbidden_tools` is asked for, even with bad arguments."""

    kind = "forbidden_tools"
    needs = "calls"
    reads = ("forbidden_tools",)

    value: TextList = []
    """Forbidden in every task."""

    def score(self, task: Task, trace: Trace) -> Score | None:
        forbidden = [*task.forbidden_tools, *self.value]
        if not forbidden:
            return None
        for call in trace.tool_calls:
            if call.name in forbidden:
                return Score(False, f"step {call.step} calls the forbidden tool {call.name}")
        return Score(True, f"no call of {', '.join(forbidden)}")

    def is_certain(self, task: Task, trace: Trace, score: Score) -> bool:
        return score.passed is False
