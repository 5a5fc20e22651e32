"""Finding phrases and quantities in an answer."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from evals.scoring.markup import unmarked, without_emphasis
from evals.scoring.numbers import WORD, Number, number_around, numbers_in, respelled

_NEGATION = re.compile(
    r"(?:\b(?:not|never|cannot|no longer)|n't)\s+(?:(?:yet|been|be|being|currently|a|an)\s+){0,3}$"
)
_NEGATING_WORD = re.compile(r"not|never|longer|n['’]t", re.I)
_UNIT = re.compile(r" ?((?:[^\W\d]|[%°$€£])\D*\d?)")
_NO_CENTS = re.compile(r"\.00?")
# Joined by one space, the numbers of two lines or columns would be read as one.
_NUMBERS_APART = re.compile(r"(?<=\d)(?! \d)\s++(?=\d{3}(?![\d-])|\d++/)")
_PERCENT = re.compile(r"(?<=\d) ?per ?cent\b")


def find_words(answer: str, phrase: str) -> str | None:
    """How the answer writes the phrase, if it has it as whole words."""
    mentions = (text[start:end] for text, start, end in _mentions(answer, phrase))
    return next(mentions, None)


def has_text(answer: str, part: str, fold: Callable[[str], str]) -> bool:
    """Even inside a word, but not inside a larger number."""
    pattern = re.compile(re.escape(part := respelled(fold(part))))
    texts = (respelled(fold(text)) for text in _views(answer, part))
    if not re.search(r"\d", part):
        return any(part in text for text in texts)
    return any(span for text in texts for span in outside_numbers(pattern, text))


def negation_of(answer: str, phrase: str) -> str | None:
    """The words that deny the phrase, if every mention of it is denied."""
    if not _NEGATING_WORD.search(answer):
        return None
    denial = None
    for text, start, end in _mentions(without_emphasis(answer), phrase):
        if not (negation := _NEGATION.search(text, max(start - 60, 0), start)):
            return None
        denial = text[text.rfind(" ", 0, negation.start() + 1) + 1 : end]
    return denial


def as_words(phrase: str) -> str:
    """A pattern for the phrase where it is no part of a longer word."""
    before = f"(?<!{WORD})" if re.match(WORD, phrase[:1]) else ""
    after = f"(?!{WORD})" if re.match(WORD, phrase[-1:]) else ""
    return before + re.escape(phrase) + after


def outside_numbers(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """The matches that neither begin nor end in the middle of a number."""
    numbers = numbers_in(text)
    for match in pattern.finditer(text):
        start, end = match.span()
        cut = number_around(numbers, end)
        if not number_around(numbers, start) and (
            not cut or _NO_CENTS.fullmatch(text, end, cut.end)
        ):
            yield start, end


def _views(answer: str, phrase: str) -> list[str]:
    """A mark may belong to the phrase. One that does not must not cut a number in two."""
    views = [without_emphasis(answer, keep=phrase), unmarked(answer)]
    if not re.search(r"\d", phrase):
        views.append(answer)
    elif not re.search(r"[\\${}*_`<]", phrase):
        del views[0]
    return list(dict.fromkeys(views))


def _mentions(answer: str, phrase: str) -> Iterator[tuple[str, int, int]]:
    phrase = _folded(phrase)
    quantity = _as_quantity(phrase)
    for text in map(_folded, _views(answer, phrase)):
        if quantity:
            spans = _quantities(text, *quantity)
        else:
            spans = outside_numbers(re.compile(as_words(phrase)), text)
        yield from ((text, *span) for span in spans)


def _as_quantity(phrase: str) -> tuple[Number, str] | None:
    """A number and the unit that follows it."""
    match numbers_in(phrase):
        case [Number(start=0) as first, *_] if first.values and not re.match(r"0\d", phrase):
            return (first, unit[1]) if (unit := _UNIT.fullmatch(phrase, first.end)) else None
    return None


def _quantities(text: str, amount: Number, unit: str) -> Iterator[tuple[int, int]]:
    edge = rf"(?!{WORD}|\^-?\d)" if re.match(WORD, unit[-1]) else ""
    follows = re.compile(f" ?{re.escape(unit)}{edge}")
    for number in numbers_in(text):
        if number.value == amount.value and (found := follows.match(text, number.end)):
            yield number.start, found.end()


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", respelled(text)).replace("’", "'").replace("⁄", "/")
    return " ".join(_PERCENT.sub("%", _NUMBERS_APART.sub("; ", text.casefold())).split())
