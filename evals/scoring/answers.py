"""Scorers that hold the agent's answer to a fixed rule."""

import re
from collections.abc import Iterable
from fractions import Fraction

from pydantic import Field, field_validator

from evals.core.results import Score
from evals.core.task import Task, TextList
from evals.core.trace import Trace
from evals.scoring.choices import check_choices
from evals.scoring.numbers import Number, as_number, stated_numbers
from evals.scoring.outcome import Fit
from evals.scoring.scorer import Scorer
from evals.scoring.wording import has_text, same_characters
from evals.util import patterns
from evals.util.text import clip


class AnswerScorer(Scorer):
    """Compares the answer with the task's `expected`, or with a `value` of its own."""

    reads = ("expected",)

    value: TextList = []
    """Used in place of the task's `expected`. Of several, any will do."""

    def check(self, task: Task, answer: str, expected: str) -> Score:
        """Compare with one expected answer."""
        raise NotImplementedError

    def score(self, task: Task, trace: Trace) -> Score | None:
        scores = [self.check(task, trace.output or "", one) for one in self.value or task.answers]
        if not scores:
            return None
        best = min(scores, key=lambda score: (True, None, False).index(score.passed))
        if best.passed or len(scores) == 1:
            return best
        return Score(best.passed, f"{best.reason}; no other answer matches")


class Exact(AnswerScorer):
    """The whole answer is the expected text, spaces around it aside."""

    kind = "exact"

    ignore_case: bool = False

    def check(self, task: Task, answer: str, expected: str) -> Score:
        fold = str.casefold if self.ignore_case else str
        if fold(same_characters(answer).strip()) == fold(same_characters(expected).strip()):
            return Score(True, f'the answer is exactly "{clip(expected)}"')
        return Score(False, f'the answer is "{clip(answer)}", not exactly "{clip(expected)}"')


class Contains(AnswerScorer):
    """The expected text occurs in the answer, even inside a word, but not inside a number."""

    kind = "contains"

    ignore_case: bool = True

    def check(self, task: Task, answer: str, expected: str) -> Score:
        choice = None if self.value else check_choices(task, answer, [expected])
        if choice:
            return Score({Fit.HOLDS: True, Fit.FAILS: False}.get(choice.fit), choice.reason)
        found = has_text(answer, expected, str.casefold if self.ignore_case else str)
        verb = "contains" if found else "does not contain"
        return Score(found, f'the answer {verb} "{clip(expected)}": "{clip(answer)}"')


class Regex(AnswerScorer):
    """The pattern matches somewhere in the answer."""

    kind = "regex"

    @field_validator("value")
    @classmethod
    def _compiles(cls, value: list[str]) -> list[str]:
        return [patterns.checked(pattern) for pattern in value]

    def check(self, task: Task, answer: str, expected: str) -> Score:
        match = patterns.search(expected, answer)
        if not match and not (expected + answer).isascii():
            match = patterns.search(same_characters(expected), same_characters(answer))
        if match:
            return Score(True, f'"{clip(match[0])}" matches {expected}')
        return Score(False, f'nothing in the answer matches {expected}: "{clip(answer)}"')


class Numeric(AnswerScorer):
    """The answer's last number is the expected one, within a tolerance."""

    kind = "numeric"

    tolerance: float = Field(0, ge=0)
    relative_tolerance: float = Field(0, ge=0)
    """A share of the expected number. The wider of the two tolerances applies."""

    def check(self, task: Task, answer: str, expected: str) -> Score:
        number = as_number(re.sub(r"^\s*0+(?=\d)", "", expected))
        if number is None:
            return Score(None, f'the expected value "{clip(expected)}" is not a number')
        relative = abs(number.values[-1]) * Fraction(str(self.relative_tolerance))
        return _compare_numbers(answer, number, max(Fraction(str(self.tolerance)), relative))


def _compare_numbers(answer: str, expected: Number, tolerance: Fraction) -> Score:
    wanted = f"{expected} ± {float(tolerance):g}" if tolerance else str(expected)
    numbers, is_boxed = stated_numbers(answer)
    if not numbers:
        return Score(False, f'the answer "{clip(answer)}" holds no number; expected {wanted}')

    target = expected.values[-1]

    def is_close(values: Iterable[Fraction]) -> bool:
        return any(value == target or abs(value - target) <= tolerance for value in values)

    found = numbers[-1]
    which = "boxed number" if is_boxed else "last number"
    fractions = [number for number in numbers if number.is_fraction]
    percentages = [number for number in numbers if number.unit == "%"]
    if expected.unit == "%" and percentages:
        found, which = percentages[-1], "last percentage"
    elif expected.is_fraction and fractions and is_close(fractions[-1].values):
        found, which = fractions[-1], "last fraction"  # "1/2, as a coin has 2 sides"
    read = f"the answer's {which} is {clip(str(found))}"
    if found.value is None:
        return Score(False, f"{read}, which is no number by itself; expected {wanted}")
    values, other_readings = found.values, found.other_readings
    if expected.unit == "%" and not percentages:
        values, other_readings = (), (found.value, found.value * 100)
    passed = is_close(values)
    if not passed and is_close(other_readings):
        return Score(None, f"{read}, which may or may not mean the expected {wanted}")
    return Score(passed, f"{read}; expected {wanted}")
