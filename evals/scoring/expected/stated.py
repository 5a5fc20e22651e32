"""Which of a reply's numbers is its answer."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations

from evals.scoring.expected import stance
from evals.scoring.expected.amounts import WORKS_WITH, YEAR, Amount, asked_units
from evals.scoring.expected.reply import Reply
from evals.scoring.expected.words import outline
from evals.scoring.numbers import Number
from evals.scoring.outcome import Fit

_MOST_STEPS = 12
_CONTEXT = 200
_EQUALS = re.compile(r"(?:=|≈|>>) ?[$€£]?$")
_CONCLUSION = re.compile(
    r"(?<!or )\b(?:so(?! far| many| much| that)|therefore|thus|hence|total(?:s|ling)?|altogether"
    r"|in all|leaves|leaving|left|remain(?:s|ing)?|gives|makes|equals|result|finally"
    r"|donc|insgesamt|daher|entonces|quindi|portanto|итого)\b|所以|因此",
    re.I,
)
_DRAWS_A_CONCLUSION = re.compile(
    r"(?<!or )\b(?:so(?! far| many| much| that)|therefore|thus|hence|leaves|leaving|gives|makes"
    r"|equals|total(?: \w+)?(?: is| of|:)|also(?= sind| ist)|donc|daher|entonces|quindi)|所以|因此",
    re.I,
)
_REVISES = re.compile(r"\b(?:but|however|now|then|after|instead|later)\b", re.I)
_CIRCUMSTANCE = re.compile(
    r"\b(?:for|from|with|per|in|on|at|across|among|between|since|by|out of|of the|each of|including"
    r"|für|pour|por|para)(?: the| all| your| about)? [$€£]?$",
    re.I,
)
_LABEL = re.compile(
    r"(?:\b(?:step|order|item|no\.|number|season|episode|chapter|page|part|version|question|day)"
    r" #?|#)$",
    re.I,
)
_PREDICATE = re.compile(
    r"(?:\b(?:is|are|was|were|be|ist|est|es)|:)(?: about| around| approximately| now)? [$€£]?$",
    re.I,
)
_CLAUSE_END = re.compile(r";| and | but | while |, which ")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_DAY = re.compile(r" (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\b")
_ITEM_GAP = re.compile(r"(?:[,\s-]|\band\b)+")


def stated_amount(
    reply: Reply, amounts: Sequence[Amount], expected: Number, unit: str
) -> tuple[Amount | None, list[Amount]]:
    """Find the number that the reply states as its answer, and others that it might mean."""
    standing = [amount for amount in amounts if amount.stance.fit is not Fit.FAILS]
    if reply.marked and any(amount.number.start in reply.marked for amount in amounts):
        marked = [amount for amount in standing if amount.number.start in reply.marked]
        first = [amount for amount in marked if amount.sentence == marked[0].sentence]
        if first and first[0].number.start - reply.marked.start <= 1:
            return _unless_listed(first[0], first, reply), first[1:]
        standing = marked
    if not standing:
        return None, []
    if _opens_alone(standing[0], reply) and not _is_concluded(standing[-1], reply):
        return standing[0], []
    has_equation = any(_EQUALS.search(amount.before) for amount in standing)
    standing = _of_its_kind(standing, expected, unit, has_equation, reply)
    if not has_equation and (
        _asks_for_a_year(standing, reply) or not _is_worked_out(standing, amounts, reply)
    ):
        return _in_prose(standing, reply)
    stated, rivals = _after_working(standing, reply)
    if amounts[-1].stance is WORKS_WITH and amounts[-1].sentence.start > stated.sentence.start:
        return None, [stated]  # the working breaks off
    if has_equation:
        return stated, rivals
    asked = asked_units(reply)
    is_aside = stated.unit and not _is_asked_for(stated, asked)
    if is_aside and any(_is_asked_for(amount, asked) for amount in standing):
        return _in_prose(standing, reply)
    return stated, [*rivals, *_earlier(standing, stated)[:1]]


def _of_its_kind(
    amounts: list[Amount], expected: Number, unit: str, has_equation: bool, reply: Reply
) -> list[Amount]:
    """Keep the years if a year is expected, and likewise fractions, or numbers with its unit."""

    def may_have_unit(amount: Amount) -> bool:
        is_result = _EQUALS.search(amount.before) or _is_concluded(amount, reply)
        return unit == amount.unit or unit in amount.nouns or bool(is_result and not amount.unit)

    if not has_equation:
        is_year = bool(YEAR.fullmatch(expected.written)) and not unit
        amounts = _prefer(amounts, lambda amount: amount.is_year == is_year)
    if unit:
        amounts = _prefer(amounts, may_have_unit)
    if expected.is_fraction:
        amounts = _prefer(amounts, lambda amount: amount.number.is_fraction)
    return amounts


def _asks_for_a_year(amounts: Sequence[Amount], reply: Reply) -> bool:
    return amounts[0].is_year and not asked_units(reply)


def _earlier(amounts: Sequence[Amount], stated: Amount) -> list[Amount]:
    return [amount for amount in amounts if amount.sentence.stop <= stated.sentence.start]


def _opens_alone(amount: Amount, reply: Reply) -> bool:
    """Return whether the reply's first sentence is just this number."""
    words = [word for word in reply.words[:4] if word.start in amount.sentence]
    is_short = len(words) <= 2 and sum(bool(word.number) for word in words) == 1
    return amount.sentence.start == 0 and amount.number.start <= 1 and is_short


def _is_concluded(amount: Amount, reply: Reply) -> bool:
    sentence, start = amount.sentence, amount.number.start
    around = max(sentence.start, start - _CONTEXT), min(sentence.stop, start + _CONTEXT)
    return bool(_CONCLUSION.search(reply.text, *around))


def _is_worked_out(standing: Sequence[Amount], amounts: Sequence[Amount], reply: Reply) -> bool:
    """Return whether a conclusion follows other numbers, or the last is computed from them."""
    if any(_is_concluded(amount, reply) for amount in standing[1:]):
        return True
    last = standing[-1]
    if len(standing) < 2 or standing[-2].sentence == last.sentence:
        return False
    earlier = [amount.number.value for amount in _earlier(amounts, last)][-_MOST_STEPS:]
    asked = [word.number.value for word in reply.asked if word.number][:_MOST_STEPS]
    values = [value for value in earlier + asked if value]
    return any(last.number.value in _results(a, b) for a, b in combinations(values, 2))


def _results(a: Fraction, b: Fraction) -> tuple[Fraction, ...]:
    return a + b, abs(a - b), a * b, a / b, b / a


def _after_working(standing: Sequence[Amount], reply: Reply) -> tuple[Amount, list[Amount]]:
    """Find the last result. A later remark about something else does not replace it."""
    results = [a for a in standing if _EQUALS.search(a.before) or _is_concluded(a, reply)]
    sentence = (results or standing)[-1].sentence
    result, rivals = _in_conclusion([a for a in standing if a.sentence == sentence], reply)
    if standing[-1].sentence == sentence:
        return result, rivals
    sentence = standing[-1].sentence
    last, rivals = _in_conclusion([a for a in standing if a.sentence == sentence], reply)
    asked = asked_units(reply)
    is_remark = last.unit not in ("", result.unit) and not _is_asked_for(last, asked)
    if is_remark and _is_asked_for(result, asked):
        return result, [last]
    return last, [*rivals, result]


def _in_conclusion(amounts: Sequence[Amount], reply: Reply) -> tuple[Amount, list[Amount]]:
    """Find a sentence's result: what follows its last "=" or "so"."""
    sentence = amounts[0].sentence
    starts = [amount.number.start for amount in amounts if _EQUALS.search(amount.before)]
    cues = _DRAWS_A_CONCLUSION.finditer(reply.text, sentence.start, amounts[-1].number.start)
    start = max([*starts, *(cue.start() for cue in cues)], default=0)
    after = [amount for amount in amounts if amount.number.start >= start]
    if start in starts:
        return after[0], after[1:]
    return _in_sentence(after, reply)


def _in_prose(standing: Sequence[Amount], reply: Reply) -> tuple[Amount | None, list[Amount]]:
    """Find the answer of a reply with no working: the first number that is about the question."""
    asked, given = asked_units(reply), {word.key for word in reply.asked if word.number}
    likely = _prefer(standing, lambda amount: amount.number.written not in given)
    likely = _prefer(likely, lambda amount: _is_asked_for(amount, asked))
    likely = _prefer(likely, lambda amount: not _is_incidental(amount, reply))
    sentence = likely[0].sentence
    stated, rivals = _in_sentence([a for a in likely if a.sentence == sentence], reply)
    others = [amount for amount in standing if amount is not stated]
    for later in likely:
        if later.sentence == sentence or not _competes(later, stated):
            continue
        overlap = _overlap(stated, reply)
        lead = overlap - _overlap(later, reply)
        is_revised = _REVISES.search(reply.text, later.sentence.start, later.number.start)
        is_in_doubt = (lead == 0 and overlap < 2) or (is_revised and lead < 2)
        if lead < 0 or (is_in_doubt and not stated.is_year):
            return None, list(standing)
    return _unless_listed(stated, likely, reply), [*rivals, *others]


def _in_sentence(amounts: Sequence[Amount], reply: Reply) -> tuple[Amount, list[Amount]]:
    """Find a sentence's main number. Those that may be meant as well are returned with it."""
    asked, given = asked_units(reply), {word.key for word in reply.asked if word.number}
    likely = _prefer(amounts, lambda amount: not _is_incidental(amount, reply))
    likely = _prefer(likely, lambda amount: amount.number.written not in given)
    likely = _prefer(likely, lambda amount: _is_asked_for(amount, asked))
    likely = _prefer(likely, lambda amount: amount.stance is stance.GIVES)
    if not likely[0].is_year:
        likely = _prefer(likely, lambda amount: not _CIRCUMSTANCE.search(amount.before))
    first, last = likely[0], likely[-1]
    between = reply.text[first.number.end : last.number.start]
    is_series = not re.search(r"[^\d\s,.]", reply.text)
    if is_series or (_competes(last, first) and _REVISES.search(between)):
        return last, []
    if first is not last and ":" not in between:  # what follows a colon explains the number
        most = max(_overlap(amount, reply) for amount in likely)
        likely = _prefer(likely, lambda amount: _overlap(amount, reply) == most)
        likely = _prefer(likely, lambda amount: bool(_PREDICATE.search(amount.before)))
    return likely[0], [amount for amount in amounts if amount is not likely[0]]


def _unless_listed(stated: Amount, amounts: Sequence[Amount], reply: Reply) -> Amount | None:
    """Return the number, unless it opens a list of others like it: "41, 42 and 43"."""
    for other in amounts:
        gap = reply.text[stated.number.end : other.number.start].rstrip("$€£")
        if _ITEM_GAP.fullmatch(gap) and other.number.value != stated.number.value:
            return None
    return stated


def _prefer(amounts: Sequence[Amount], test: Callable[[Amount], bool]) -> list[Amount]:
    if len(amounts) == 1:
        return list(amounts)
    return [amount for amount in amounts if test(amount)] or list(amounts)


def _competes(one: Amount, other: Amount) -> bool:
    is_alike = one.unit == other.unit or (one.is_year and other.is_year)
    return is_alike and one.number.value != other.number.value


def _is_incidental(amount: Amount, reply: Reply) -> bool:
    """Return whether it is in brackets, or is a label, a rank or the day of a date."""
    is_bracketed = amount.before.rfind("(") > amount.before.rfind(")")
    after = reply.text[amount.number.end : amount.number.end + 12]
    label = _LABEL.search(amount.before)
    is_asked = label and re.search(rf"(?i)\b(?:what|which) {re.escape(label[0])}", reply.question)
    return bool(
        is_bracketed or (label and not is_asked) or _ORDINAL.match(after) or _DAY.match(after)
    )


def _is_asked_for(amount: Amount, asked: set[str]) -> bool:
    return amount.unit in asked or not asked.isdisjoint(amount.nouns)


def _overlap(amount: Amount, reply: Reply) -> int:
    """Count the question's words in the clause of a number."""
    sentence, start = amount.sentence, amount.number.start
    before = _CLAUSE_END.split(reply.text[max(sentence.start, start - _CONTEXT) : start])[-1]
    after = _CLAUSE_END.split(reply.text[start : min(sentence.stop, start + _CONTEXT)])[0]
    words = re.findall(r"\w+", (before + after).casefold())
    major = {outline(w, reply.language) for w in words if not reply.language.is_minor(w)}
    return len(major & reply.asked_outlines)
