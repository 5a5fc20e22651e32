"""Finding numbers and phrases in an answer."""

import re
import unicodedata
from decimal import Decimal

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+"
# A hyphen after a word joins ("5-10", "A-7"); digits after a letter are a name ("A12").
_NUMBER = re.compile(
    rf"(?P<sign>(?<![\w)])[-−])?[$€£]?(?<![A-Za-z0-9_])(?P<digits>{_DIGITS})"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3}(?![0-9]))?"
)
_LEADING_ZERO = re.compile(r"0[0-9]")
# Scripts that put no spaces between words have no word edges to look for.
_WORD = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_NEGATION = re.compile(
    r"(?:\b(?:not|never|cannot|no longer)|n't)\s+(?:(?:yet|been|be|being|currently|a|an)\s+){0,3}$"
)


def as_number(text: str) -> Decimal | None:
    """The number that the whole text is. "007" is none: its zeros are part of it."""
    match = _NUMBER.fullmatch(text.strip())
    return _value(match) if match and not _LEADING_ZERO.match(match["digits"]) else None


def last_number(text: str) -> Decimal | None:
    matches = list(_NUMBER.finditer(text))
    return _value(matches[-1]) if matches else None


def has_words(text: str, phrase: str) -> bool:
    return bool(_as_words(phrase).search(_folded(text)))


def negation_of(text: str, phrase: str) -> str | None:
    """The words that deny the phrase, if every mention of it is denied."""
    text, denial = _folded(text), None
    for match in _as_words(phrase).finditer(text):
        if not (negation := _NEGATION.search(text, max(match.start() - 60, 0), match.start())):
            return None
        denial = text[text.rfind(" ", 0, negation.start() + 1) + 1 : match.end()]
    return denial


def _value(match: re.Match[str]) -> Decimal:
    sign = "-" if match["sign"] else ""
    return Decimal(sign + match["digits"].replace(",", "") + (match["exponent"] or ""))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def _as_words(phrase: str) -> re.Pattern[str]:
    phrase = _folded(phrase)
    before = f"(?<!{_WORD})" if re.match(_WORD, phrase[:1]) else ""
    after = f"(?!{_WORD})" if re.match(_WORD, phrase[-1:]) else ""
    return re.compile(before + re.escape(phrase) + after)
