"""Finding phrases and quantities in an answer."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from evals.scoring.markup import unmarked, without_emphasis
from evals.scoring.numbers import WORD, Number, number_around, numbers_in, respelled

_WORD_CHARACTER = re.compile(WORD)
_ANYWHERE = re.compile("")
_UNIT_END = re.compile(rf"(?!{WORD}|\^-?\d)")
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
    """Return the phrase as the answer writes it, if it has it as whole words."""
    mentions = (text[start:end] for text, start, end in _mentions(answer, phrase))
    return next(mentions, None)


def has_text(answer: str, part: str, fold: Callable[[str], str]) -> bool:
    """Return whether the answer has this part, even inside a word, but not inside a number."""
    part = respelled(fold(part))
    texts = (respelled(fold(text)) for text in _views(answer, part))
    if not re.search(r"\d", part):
        return any(part in text for text in texts)
    for text in texts:
        spans = (match.span() for match in re.finditer(re.escape(part), text))
        if any(_outside_numbers(spans, text)):
            return True
    return False


def negation_of(answer: str, phrase: str) -> str | None:
    """Return the words that deny the phrase, if every mention of it is denied."""
    if not _NEGATING_WORD.search(answer):
        return None
    denial = None
    for text, start, end in _mentions(without_emphasis(answer), phrase):
        negation = _NEGATION.search(text, max(start - 60, 0), start)
        if not negation:
            return None
        denial = text[text.rfind(" ", 0, negation.start() + 1) + 1 : end]
    return denial


@dataclass(frozen=True, slots=True)
class Edges:
    """Empty patterns for where a word may start and end.

    They are compiled once, apart from each phrase, as a pattern with `WORD` takes a millisecond.
    """

    start: re.Pattern[str]
    end: re.Pattern[str]

    def around(self, phrase: str) -> "Edges":
        """Return the edges of this phrase. A side that is no letter or digit needs none."""
        start = self.start if _WORD_CHARACTER.match(phrase[:1]) else _ANYWHERE
        end = self.end if _WORD_CHARACTER.match(phrase[-1:]) else _ANYWHERE
        return Edges(start, end)

    def find(self, phrase: str, text: str, flags: int = 0) -> Iterator[tuple[int, int]]:
        """Yield where the phrase stands between these edges."""
        literal = re.compile(re.escape(phrase), flags)
        position = 0
        while position <= len(text) and (match := literal.search(text, position)):
            position = match.start() + 1
            if self.start.match(text, match.start()) and self.end.match(text, match.end()):
                position = max(position, match.end())
                yield match.span()


_WORD_EDGES = Edges(re.compile(f"(?<!{WORD})"), re.compile(f"(?!{WORD})"))


def whole_words(phrase: str, text: str, flags: int = 0) -> Iterator[tuple[int, int]]:
    """Yield where the phrase is no part of a longer word or number."""
    return _outside_numbers(_WORD_EDGES.around(phrase).find(phrase, text, flags), text)


def _outside_numbers(spans: Iterable[tuple[int, int]], text: str) -> Iterator[tuple[int, int]]:
    """Keep the spans that neither begin nor end in the middle of a number."""
    numbers = numbers_in(text)
    for start, end in spans:
        cut = number_around(numbers, end)
        ends_well = not cut or _NO_CENTS.fullmatch(text, end, cut.end)
        if ends_well and not number_around(numbers, start):
            yield start, end


def _views(answer: str, phrase: str) -> list[str]:
    """Return the forms of the answer to search: with and without its markup.

    A mark may belong to the phrase. One that does not must not cut a number in two.
    """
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
        spans = _quantities(text, *quantity) if quantity else whole_words(phrase, text)
        for start, end in spans:
            yield text, start, end


def _as_quantity(phrase: str) -> tuple[Number, str] | None:
    """Split a phrase that is a number and a unit."""
    match numbers_in(phrase):
        case [Number(start=0) as first, *_] if first.values and not re.match(r"0\d", phrase):
            unit = _UNIT.fullmatch(phrase, first.end)
            return (first, unit[1]) if unit else None
    return None


def _quantities(text: str, amount: Number, unit: str) -> Iterator[tuple[int, int]]:
    edge = _UNIT_END if _WORD_CHARACTER.match(unit[-1]) else _ANYWHERE
    follows = re.compile(f" ?{re.escape(unit)}")
    for number in numbers_in(text):
        found = follows.match(text, number.end)
        if found and number.value == amount.value and edge.match(text, found.end()):
            yield number.start, found.end()


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", respelled(text)).replace("’", "'").replace("⁄", "/")
    return " ".join(_PERCENT.sub("%", _NUMBERS_APART.sub("; ", text.casefold())).split())
