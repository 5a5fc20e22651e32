"""Finding a phrase in an answer as it is written."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from evals.scoring.markup import unmarked, without_emphasis
from evals.scoring.numbers import WORD, number_around, numbers_in, respelled

CORRECTION = re.compile(
    r"\b(?:no,? wait|wait,? no|wait[,.!…]|correction:|on second thoughts?|scratch that|or rather"
    r"|I was wrong|I mean[t,]|my mistake"
    r"|that(?:'s| is| was) (?:wrong|incorrect|a mistake|not right)"
    r"|actually,? no|no,? actually|sorry, (?:it|I meant)|oops|nein, doch|korrektur:)"
    r"|[.!] actually,? (?:it|the answer)(?:'s| is| was)|\.\.\. ?no\b",
    re.I,
)
"""Words with which a reply takes back what it has just said."""

_WORD_CHARACTER = re.compile(WORD)
_ANYWHERE = re.compile("")
_NEGATION = re.compile(
    r"(?:\b(?:not|never|cannot|no longer)|n't)\s+(?:(?:yet|been|be|being|currently|a|an)\s+){0,3}$"
)
_NEGATING_WORD = re.compile(r"not|never|longer|n['’]t", re.I)
_NO_CENTS = re.compile(r"\.00?")
_OTHER_MARKS = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys([*"\u00a0\u202f\u205f\u3000", *map(chr, range(0x2000, 0x200B))], " ")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
)


def same_characters(text: str) -> str:
    """Give each letter, space and quote one of its Unicode spellings."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).translate(_OTHER_MARKS)


def has_text(answer: str, part: str, fold: Callable[[str], str]) -> bool:
    """Return whether the answer has this part, even inside a word, but not inside a number."""
    part = respelled(fold(same_characters(part)))
    texts = (respelled(fold(same_characters(text))) for text in _views(answer, part))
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
    text = _folded(without_emphasis(answer))
    for start, end in whole_words(_folded(phrase), text):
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


def _folded(text: str) -> str:
    return " ".join(same_characters(text).casefold().split())
