"""A reply's numbers, each with its unit and how the reply treats it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evals.scoring.expected import stance
from evals.scoring.expected.reply import NUMBER, Reply
from evals.scoring.expected.stance import Stance, stance_on
from evals.scoring.expected.words import CURRENCY_SIGNS, Word, unit_of
from evals.scoring.numbers import Number
from evals.scoring.outcome import Fit

_MOST_NUMBERS = 200
"""Of more, only the first and the last half of this many are read."""
_SIGN = r"[-+*/×÷]|x(?=[ \d$])"
_OPERAND_BEFORE = re.compile(r"(?:[\d)}%π] ?(?:[+*/×÷x]| -)|\w [+*×÷/]|±|\\pm) ?[($€£]{0,2}$")
_OPERAND_AFTER = re.compile(rf"%?\)? ?(?:{_SIGN}) ?[($€£]{{0,2}}[\d√π.]|%?\)? ?[+×÷] ?\w|\)? ?=")
_RANGE_BEFORE = re.compile(r"\d%?-[$€£]?$")
_RANGE_AFTER = re.compile(r"%?(?:-| to )[$€£]?\d|:\d\d")
_CHANGE = re.compile(r"\b(?:rose|fell|grew|went|dropped|\w+creased|reduced|changed) from\b")
_BOUND = re.compile(
    r"(?:\b(?:(?:more|less|fewer|greater) than|under|over|below|above|before|after) "
    r"|[<≤≥] ?| > ?|\b(?P<limit>at least|at most|up to) )[$€£]?$",
    re.I,
)
_ASKS_FOR_LIMIT = re.compile(r"\b(?:minimum|maximum|must|have|need|can|allowed|limit|age)\b", re.I)
_ASKS_FOR_MONEY = re.compile(r"\b(?:how much|costs?|price|total|owe|pay|balance|refund)\b", re.I)
YEAR = re.compile(r"1\d{3}|20\d\d")
_DAY_AND_MONTH = re.compile(r"\b\d\d?/\d\d?/$")
_BOUNDS = Stance(Fit.NEAR_MISS, "gives only a range or a bound with")
WORKS_WITH = Stance(Fit.FAILS, "only works with")


@dataclass(frozen=True, slots=True)
class Amount:
    """A number of a reply, with the signs of whether it is the answer."""

    number: Number
    unit: str
    """A currency's sign, a percent sign or what it counts. Empty if it has none."""
    nouns: frozenset[str]
    """The units that the next two words could be, as in "5 free seats"."""
    before: str
    """The text just before it."""
    sentence: range
    stance: Stance

    @property
    def is_year(self) -> bool:
        return bool(YEAR.fullmatch(self.number.written)) and self.unit not in CURRENCY_SIGNS


def amounts_in(reply: Reply) -> list[Amount]:
    positions = reply.by_initial.get(NUMBER, [])
    if len(positions) > _MOST_NUMBERS:
        positions = positions[: _MOST_NUMBERS // 2] + positions[-_MOST_NUMBERS // 2 :]
    amounts = [_amount_at(position, reply) for position in positions]
    for index, amount in enumerate(amounts):
        if amount.stance is stance.OFFERS and _is_conversion(amount, amounts):
            amounts[index] = replace(amount, stance=stance.GIVES)
    return amounts


def _is_conversion(amount: Amount, amounts: Sequence[Amount]) -> bool:
    """Return whether its alternatives are in other units, as in "100°C or 212°F"."""
    units = [other.unit for other in amounts if other.sentence == amount.sentence]
    return len(units) > 1 and all(units) and len(set(units)) == len(units)


def _amount_at(position: int, reply: Reply) -> Amount:
    number, text = reply.words[position].number, reply.text
    assert number
    sentence = reply.sentence_at(number.start)
    before = text[max(number.start - 40, sentence.start) : number.start]
    units, end = units_after(reply.words[position : position + 5], text, reply)
    signs = CURRENCY_SIGNS.intersection(before[-1:] + number.written)
    is_changed_to = _RANGE_BEFORE.search(before) and _CHANGE.search(before)
    is_range = _RANGE_BEFORE.search(before) or _RANGE_AFTER.match(text, number.end)
    is_sum = re.match(r"-[\d.$()*+/ -]+=", text[number.end : number.end + 30])
    found = stance_on(reply, number.start, end)
    if is_sum or (_RANGE_BEFORE.search(before) and re.match(" ?=", text[number.end :][:2])):
        found = WORKS_WITH
    elif is_range and not is_changed_to:
        found = _BOUNDS
    elif (
        _OPERAND_BEFORE.search(before) and not _DAY_AND_MONTH.search(before)
    ) or _OPERAND_AFTER.match(text, number.end):
        found = WORKS_WITH
    elif found is stance.GIVES and _is_bound(before, reply):
        found = _BOUNDS
    unit = min(signs, default=units[0] if units else "")
    return Amount(number, unit, frozenset(units), before, sentence, found)


def _is_bound(before: str, reply: Reply) -> bool:
    bound = _BOUND.search(before)
    return bool(bound and not (bound["limit"] and _ASKS_FOR_LIMIT.search(reply.question)))


def units_after(words: Sequence[Word], text: str, reply: Reply) -> tuple[list[str], int]:
    """Name the units that the words after the number `words[0]` could be, and where they end."""
    number, end = words[0].number, words[0].end
    units: list[str] = []
    assert number
    for word in words[1:]:
        if text[end : word.start] not in ("", " ", "  ", "-") or word.number or len(units) == 2:
            break
        if word.key == number.unit != "%":  # the "million" of "5 million"
            end = word.end
            continue
        is_sign = word.key in ("%", "°", *CURRENCY_SIGNS)
        if word.is_symbol != is_sign or (reply.language.is_minor(word.key) and word.key != "s"):
            break
        compound = re.match(
            r"(?<=°)[CFcf]\b|°[CFcf]\b|\w+(?:\^-?\d|/\w{1,3}\b)", text[word.start :][:20]
        )
        if compound:
            return [*units, compound[0].lower().replace("^", "")], word.start + compound.end()
        units.append(unit_of(word, reply.language))
        if len(units) == 1:
            end = word.end
    return units, end


def asked_units(reply: Reply) -> set[str]:
    """Name what the question wants counted: the "seats" of "how many seats", or money."""
    keys = [word.key for word in reply.asked]
    for position in reversed(range(len(keys) - 1)):
        if keys[position] in ("many", "viele", "combien", "cuántos", "cuántas", "quanti"):
            following = reply.asked[position + 1 : position + 3]
            nouns = [word for word in following if not reply.language.is_minor(word.key)]
            return {unit_of(word, reply.language) for word in nouns}
    if "age" in keys or "old" in keys:
        return {"year"}
    if "percent" in keys or "percentage" in keys:
        return {"%"}
    return set(CURRENCY_SIGNS) if _ASKS_FOR_MONEY.search(reply.question) else set()
