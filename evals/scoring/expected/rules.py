"""Choosing the rule for each kind of expected value."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evals.core.matchers import check_matchers
from evals.core.task import Task
from evals.scoring.choices import check_choices, makes_a_choice
from evals.scoring.chosen import as_letter, check_letter
from evals.scoring.expected.amounts import units_after
from evals.scoring.expected.formulas import check_formula, is_formula
from evals.scoring.expected.quantities import check_number
from evals.scoring.expected.reply import Reply
from evals.scoring.expected.texts import check_text, check_yes_or_no
from evals.scoring.expected.words import CURRENCY_SIGNS, Word, words_of
from evals.scoring.json_answers import compare_json
from evals.scoring.markup import boxed
from evals.scoring.outcome import Fit, Outcome
from evals.util import jsontext
from evals.util.text import clip

_NO_AMOUNT = re.compile(r"^-?0\d|\d(?:st|nd|rd|th|s)\b|\d \d{3} \d| [A-Z]")
_TIME = re.compile(r"(\d\d?):(\d\d)(?: ([ap])m)?", re.I)
_ASIDE = re.compile(
    r"(?:^| )\((?=[^()]*[^\W\d]{2})[^()]*\)| \([12]\d{3}(?:-\d{4})?\)|, (?:who|which) .*"
)
_RANKS = {"first": "1st", "second": "2nd"}
"""Too often no numbers to be respelled in every reply."""
_NAME = re.compile(r"[A-Z]\S+(?: (?:[A-Z]\S+|of|the))*")
_PLACE_IN_PLACE = re.compile(r"[A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*, [A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*")
_SERIES = "(?P<noun>season|series|episode|chapter|volume|round|grade|floor)"
_RANKED = re.compile(rf"(?:the )?(?P<number>\d+)(?:st|nd|rd|th) {_SERIES}", re.I)
_NUMBERED = re.compile(rf"{_SERIES} (?P<number>\d+)", re.I)

Read = Callable[[str, bool], Reply]


def check_answer(
    task: Task, answer: str, accepted: Sequence[str], is_tasks_own: bool = True
) -> Outcome:
    """Check an answer against the accepted ones, of which any will do."""
    choice = check_choices(task, answer, accepted)
    if choice:
        return choice

    replies: dict[tuple[str, bool], Reply] = {}

    def read(marks: str, as_formula: bool) -> Reply:
        if (marks, as_formula) not in replies:
            stated = boxed(answer) or answer
            replies[marks, as_formula] = Reply(stated, task.question, marks, as_formula)
        return replies[marks, as_formula]

    outcomes = []
    for expected in accepted:
        outcome = _check_letter_or_json(answer, expected) or _check(read, expected)
        if outcome.fit is Fit.HOLDS:
            return outcome
        outcomes.append(outcome)
    if is_tasks_own and makes_a_choice(task, answer):
        problem = f'the expected "{clip(accepted[0])}" is no choice, nor a letter of one'
        return Outcome(Fit.UNCHECKABLE, problem)
    best = min(outcomes, key=lambda outcome: outcome.fit)
    if len(outcomes) == 1:
        return best
    return Outcome(best.fit, f"{best.reason}; no other answer matches")


def _check_letter_or_json(answer: str, expected: str) -> Outcome | None:
    letter = expected.strip()
    if len(letter) == 1 and as_letter(letter):
        return check_letter(answer, letter.upper())
    structure = _as_structure(expected)
    score = compare_json(answer, structure) if structure else None
    if score and (score.passed or isinstance(structure, dict)):
        fits = {True: Fit.HOLDS, False: Fit.FAILS, None: Fit.NEAR_MISS}
        return Outcome(fits[score.passed], score.reason)
    return None


def _as_structure(expected: str) -> Any:
    """Parse an expected object or list, which arrives as its JSON text."""
    if expected.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            value = jsontext.parse(expected)
            check_matchers(value)
            return value
    return None


def _check(read: Read, expected: str) -> Outcome:
    """Check each way to write the expected value, and return the best outcome."""
    marks = "".join(mark for mark in "*_`<" if mark in expected)
    reply = read(marks, False)
    outcomes = []
    for text in _spellings(reply.respell(expected), reply):
        wanted = words_of(text)
        outcome = _check_amount(reply, expected, text, wanted)
        if not outcome and (not wanted or is_formula(expected)):
            return check_formula(read(marks, True), expected)
        outcome = (
            outcome or check_yes_or_no(reply, text) or check_text(reply, expected, text, wanted)
        )
        if outcome.fit is Fit.HOLDS:
            return outcome
        outcomes.append(outcome)
    return min(reversed(outcomes), key=lambda outcome: outcome.fit)  # the shortest says most


def _spellings(text: str, reply: Reply) -> Iterator[str]:
    """Yield the text, and then what else it accepts."""
    yield text
    main = _ASIDE.sub("", text).strip()
    if main != text and re.search(r"\w", main):
        yield main
    names = re.split(",? or ", main)
    # Two single words are more likely one title, as in "Truth or Dare".
    if len(names) > 1 and all(map(_NAME.fullmatch, names)) and " " in "".join(names):
        yield from names
    other = _other_clock(text)
    if other and (other.endswith("m") or not re.search(r"\d [ap]m\b", reply.text, re.I)):
        yield other
    for word, digits in _RANKS.items():
        if text.casefold() in (word, digits):
            yield from (word, digits)
    yield from _other_numbering(text)
    if _PLACE_IN_PLACE.fullmatch(text):
        yield text.replace(", ", " in ")


def _other_numbering(text: str) -> Iterator[str]:
    """Yield "season 4" for "the 4th season", and the other way round."""
    for word, digits in _RANKS.items():
        text = re.sub(rf"\b{word}\b", digits, text, flags=re.I)
    ranked, numbered = _RANKED.fullmatch(text), _NUMBERED.fullmatch(text)
    if ranked:
        yield f"{ranked['noun']} {ranked['number']}"
    elif numbered:
        ranks = [numbered["number"] + ending for ending in ("st", "nd", "rd", "th")]
        ranks += [word for word, digits in _RANKS.items() if digits in ranks]
        yield from (f"{rank} {numbered['noun']}" for rank in ranks)


def _check_amount(reply: Reply, expected: str, text: str, words: Sequence[Word]) -> Outcome | None:
    """Check a number, alone or with one unit. Return None if something else is expected."""
    unit = ""
    if words and words[0].key in (*CURRENCY_SIGNS, "+"):
        unit, words = words[0].key.strip("+"), words[1:]
    number = words[0].number if words else None
    if not number or number.value is None or number.start > 1 or _NO_AMOUNT.search(text):
        return None
    units, end = units_after(words, text, reply)
    if text[end:].strip(".") or len(units) > 1:
        return None
    return check_number(reply, number, unit or "".join(units), expected)


def _other_clock(text: str) -> str | None:
    """Write a time of the 12-hour clock in the 24-hour clock, or the other way round."""
    time = _TIME.fullmatch(text)
    if not time:
        return None
    hour, minutes, half = int(time[1]), time[2], (time[3] or "").lower()
    if half:
        return f"{hour % 12 + (12 if half == 'p' else 0):02}:{minutes}"
    if time[1].startswith("0"):
        return f"{hour or 12}:{minutes} am"
    return f"{hour - 12}:{minutes} pm" if 12 < hour < 24 else None
