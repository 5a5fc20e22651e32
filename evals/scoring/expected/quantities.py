"""The rule for an expected number, alone or with a unit."""

from evals.scoring.expected.amounts import YEAR, Amount, amounts_in, asked_units
from evals.scoring.expected.languages import unit_names
from evals.scoring.expected.reply import Reply
from evals.scoring.expected.stated import stated_amount
from evals.scoring.expected.words import CURRENCY_SIGNS
from evals.scoring.numbers import Number
from evals.scoring.outcome import Fit, Outcome
from evals.util.text import clip


def check_number(reply: Reply, expected: Number, unit: str, written: str) -> Outcome:
    """Compare the number that the reply states with the expected one, which may have a `unit`."""
    amounts = amounts_in(reply)
    stated, rivals = stated_amount(reply, amounts, expected, unit)
    wanted = f"expected {clip(written)}"

    def quoted(amount: Amount) -> str:
        number = amount.number
        return f"{clip(str(number))}: {reply.quote(number.start, number.end)}; {wanted}"

    fit = _fit(stated, expected, unit, reply) if stated else Fit.FAILS
    if stated and fit is not Fit.FAILS:
        return Outcome(
            max(fit, stated.stance.fit), f"the answer {stated.stance.verb} {quoted(stated)}"
        )
    for rival in rivals:
        if _fit(rival, expected, unit, reply) is not Fit.FAILS:
            return Outcome(Fit.NEAR_MISS, f"the answer gives several numbers, one {quoted(rival)}")
    if stated:
        return Outcome(Fit.FAILS, f"the answer's number is {quoted(stated)}")
    for amount in amounts:
        if _fit(amount, expected, unit, reply) is Fit.HOLDS:
            return Outcome(Fit.FAILS, f"the answer {amount.stance.verb} {quoted(amount)}")
    return Outcome(Fit.FAILS, f'the answer states no number: "{clip(reply.answer)}"; {wanted}')


def _fit(amount: Amount, expected: Number, unit: str, reply: Reply) -> Fit:
    number, target = amount.number, expected.values[-1]
    if number.value is None:
        return Fit.FAILS
    if target not in number.values:
        as_share = unit == "%" and amount.unit != "%" and number.value * 100 == target
        is_exact = number.values[-1].denominator == target.denominator == 1
        may_be_rounded = not is_exact or len(number.values + expected.values) > 2
        is_close = may_be_rounded and abs(number.values[-1] - target) <= abs(target) / 100
        is_cited = YEAR.fullmatch(expected.written) and number.written[:4] == expected.written
        is_near = as_share or is_close or is_cited or target in number.other_readings
        return Fit.NEAR_MISS if is_near else Fit.FAILS
    is_unscaled = target != number.values[-1]  # the 42 of "42 thousand"
    if is_unscaled and number.unit not in reply.question:
        return Fit.NEAR_MISS
    if not unit or unit == amount.unit or unit in amount.nouns:
        return Fit.HOLDS
    if unit in CURRENCY_SIGNS:
        return Fit.FAILS if amount.unit in CURRENCY_SIGNS else Fit.HOLDS
    is_counted = unit.isalpha() and unit not in unit_names(reply.language).values()
    is_implied = not amount.unit and (is_counted or unit in asked_units(reply))
    return Fit.HOLDS if is_implied else Fit.NEAR_MISS
