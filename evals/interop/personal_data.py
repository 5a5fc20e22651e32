"""Finding keys, e-mail addresses, phone numbers and card numbers in text, and making stand-ins.

The patterns find where a number starts and ends, and the libraries judge it. Every repetition in
the patterns is bounded, so they take linear time.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from evals.secrets import secrets_in, spellings_of
from evals.secrets.credentials import is_distinctive
from evals.secrets.search import Context
from evals.tools.effects import name_words

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

TextRange = tuple[int, int]

_LETTER = "A-Za-z0-9_À-ÖØ-öø-ɏ"
_EMAIL = re.compile(  # also as a URL or a regular expression spells it
    rf"(?<![{_LETTER}])[{_LETTER}](?:[{_LETTER}.+'-]|\\[.+]){{0,63}}+(?:@|%40)"
    rf"(?:[{_LETTER}-]{{1,63}}+\\?\.){{1,8}}(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{{2,24}}"
)

# Not inside a longer word or number. "%20" is a URL's space, and "7," may be a CSV's first cell.
_START = r"(?:(?<=%20)|(?<![A-Za-z\d#$€£+%])(?<!\d[.-]))"
_END = r"(?:(?=(?:x|ext\.?)\d{1,6}\b)|(?![A-Za-z\d]|[.:-]\d))"
_GAP = "(?:[ \xa0\u2009\u202f.\u2010-\u2015\u2212-]|%20)"
_CARD_GAP = rf"(?:{_GAP}|[+\n]|  | - )"
_CARD = re.compile(
    rf"{_START}(?=(\d{{13,19}}|\d{{4}}{_CARD_GAP}(?:\d{{6}}{_CARD_GAP}\d{{4,5}}"
    rf"|\d{{4}}{_CARD_GAP}?\d{{4}}{_CARD_GAP}\d{{2,4}}))(?![A-Za-z\d]|\.\d\d?\b))"
)
_ISSUED = re.compile(r"(?:4|6)\d{15}(?:\d{3})?|4\d{12}|(?:5\d|2[2-7]|35|8[12])\d{14}|3\d{13,14}")

_DIGIT = rf"(?:(?:{_GAP}|[()/]){{0,3}}\d)"
_PLUS = r"(?:\+|%2[Bb])"
_INTERNATIONAL = re.compile(rf"(?<![\d+])(?:{_PLUS}|{_START}00) ?\(?[1-9]{_DIGIT}{{6,16}}")
_NATIONAL = re.compile(
    rf"{_START}(?:(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|[2-9]\d\d(?:{_GAP}|/))\d{{3}}{_GAP}?\d{{4}}"
    rf"|(?:0[1-9]\d{{0,3}}/?|\(0[1-9]\d{{0,3}}\))(?=(?:{_GAP}?\d){{6}})"
    rf"(?:(?:{_GAP}|(?<=/))\d{{2,8}}){{1,4}}){_END}"
)
_MAYBE_PHONE = re.compile(rf"{_START}[+(]?\d{_DIGIT}{{6,14}}{_END}")
_DATE_OR_AMOUNT = re.compile(
    r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})(?: .*)?"
    r"|\+?\d+\.\d+|\+?\d{1,3}(?:[ .]\d{3})+\.\d\d"
)
_PHONE_WORDS = {
    *("phone", "phones", "telephone", "tel", "mobile", "cell", "fax", "msisdn", "whatsapp")
}
_CALLING_WORDS = {"call", "text", "ring", "reach", "dial", "sms"}
_OTHER_WORDS = {"order", "invoice", "tracking", "ticket", "ref", "reference", "sku", "id", "serial"}
_LONGEST_ROW = 2000
_FILLERS = {"number", "numbers", "no", "is", "at", "on", "me", "us", "to", "back"}


@dataclass(frozen=True, slots=True)
class DataKind:
    noun: str
    find: Callable[[str, str, Collection[str]], Iterator[TextRange]]
    """Find values in a text, given its field's name and the values found elsewhere."""
    identity: Callable[[str], str]
    """Equal for all spellings of one value."""
    stand_ins: Callable[[], Iterator[str]]
    spelled: Callable[[str, str], str]
    """A stand-in, written as the original was."""


def _digits(text: str) -> str:
    return re.sub(r"%2[0Bb]|\D", "", text)


def _overlaid(digits: str, original: str) -> str:
    """Replace the original's last digits by these."""
    remaining = list(digits)
    pieces = re.findall(r"%2[0Bb]|.", original, re.S)
    for place in reversed(range(len(pieces))):
        if remaining and pieces[place].isdecimal():
            pieces[place] = remaining.pop()
    return "".join(pieces)


def _word_before(match: re.Match[str], field: str) -> str:
    """Find the word that says what a number is: a heading, the last word or the field."""
    before = match.string[max(match.start() - 40, 0) : match.start()]
    named = name_words(_column_of(match)) or name_words(before) or name_words(field)
    words = [word for word in named if word not in _FILLERS]
    return words[-1] if words else ""


def _column_of(match: re.Match[str]) -> str:
    """Find the heading above a cell, if the text is a table with headings in its first line."""
    text, start = match.string, match.start()
    line_start = text.rfind("\n", max(start - _LONGEST_ROW, 0), start) + 1
    if not line_start:
        return ""
    cells_before = text[line_start:start]
    heading = text[:_LONGEST_ROW].partition("\n")[0]
    for separator in "\t|;,":
        is_cell = not cells_before or cells_before.rstrip(' "').endswith(separator)
        if is_cell and separator in heading:
            names = heading.split(separator)
            column = re.sub(r'"[^"]*"', "", cells_before).count(separator)
            return names[column] if column < len(names) else ""
    return ""


def _keys(text: str, field: str, known: Collection[str]) -> Iterator[TextRange]:
    found = filter(is_distinctive, secrets_in({field: text}, Context.PROSE))
    for spelling in spellings_of([*found, *known]):
        start = text.find(spelling)
        while start >= 0:
            yield start, start + len(spelling)
            start = text.find(spelling, start + len(spelling))


def _emails(text: str, field: str, known: Collection[str]) -> Iterator[TextRange]:
    if "@" in text or "%40" in text:
        yield from (match.span() for match in _EMAIL.finditer(text))


def _cards(text: str, field: str, known: Collection[str]) -> Iterator[TextRange]:
    from stdnum import luhn

    for match in _CARD.finditer(text):
        digits = _digits(match[1])
        if digits in known or (_ISSUED.fullmatch(digits) and luhn.is_valid(digits)):
            yield match.span(1)


def _test_cards() -> Iterator[str]:
    from stdnum import luhn

    bodies = (f"400000{number:09}" for number in count(1001))
    return (body + luhn.calc_check_digit(body) for body in bodies)


def _as_card(stand_in: str, original: str) -> str:
    return _overlaid(stand_in, original) if len(_digits(original)) == len(stand_in) else stand_in


def _phones(text: str, field: str, known: Collection[str]) -> Iterator[TextRange]:
    """Find phone numbers. Bare digits count if a word says so, or if they are one elsewhere."""
    international = list(_international_phones(text))
    yield from international
    for start, end in international:
        text = text[:start] + "_" * (end - start) + text[end:]
    for pattern in (_NATIONAL, _MAYBE_PHONE):
        for match in pattern.finditer(text):
            number = match[0]
            if _DATE_OR_AMOUNT.fullmatch(number):
                continue
            word, length = _word_before(match, field), len(_digits(number))
            is_plain = pattern is _NATIONAL and length >= 10 and word not in _OTHER_WORDS
            is_named = word in _PHONE_WORDS or (word in _CALLING_WORDS and length >= 10)
            if is_plain or is_named or _national(number) in known:
                yield match.span()


def _international_phones(text: str) -> Iterator[TextRange]:
    """Find numbers with a country code. Other digits may follow, so its plan tells the end."""
    import phonenumbers

    for match in _INTERNATIONAL.finditer(text):
        written = match[0]
        if _DATE_OR_AMOUNT.fullmatch(written):
            continue
        valid, possible = [], []
        for group in re.finditer(r"\d+", written):
            number = _parsed(written[: group.end()])
            if number and phonenumbers.is_valid_number(number):
                valid.append(group.end())
            if number and phonenumbers.is_possible_number(number):
                possible.append(group.end())
        is_padded_id = written.startswith("00") and (written.isdecimal() or not valid)
        if possible and not is_padded_id:
            yield match.start(), match.start() + max(valid or possible)


def _parsed(number: str) -> "PhoneNumber | None":
    """Read a number that starts with its country's code."""
    import phonenumbers

    try:
        return phonenumbers.parse("+" + _digits(number).removeprefix("00"))
    except phonenumbers.NumberParseException:
        return None


def _has_country(number: str) -> bool:
    return number.startswith(("+", "%2B", "%2b", "00"))


def _national(number: str) -> str:
    digits = _digits(number)
    if _has_country(number) or (len(digits) == 11 and digits.startswith("1")):
        parsed = _parsed(number)
        digits = str(parsed.national_number) if parsed else digits
    return digits.lstrip("0")


def _fictional_phones() -> Iterator[str]:
    """List 555-0100 to 555-0199 of each area, which North America keeps for fiction."""
    areas = (area for area in range(201, 990) if area % 100 != 11 and area // 10 % 10 != 9)
    return (f"{area}55501{line:02}" for area in areas for line in range(100))


def _as_phone(stand_in: str, original: str) -> str:
    digits, has_country = _digits(original), _has_country(original)
    if len(digits.removeprefix("1")) == 10 and (digits.startswith("1") or not has_country):
        return _overlaid(stand_in, original)
    if original.startswith("%"):
        return f"%2B1{stand_in}"
    spaced = f"{stand_in[:3]} {stand_in[3:6]} {stand_in[6:]}"
    if has_country:
        spaced = f"+1 {spaced}"
    return spaced.replace(" ", "") if original.lstrip("+").isdecimal() else spaced


KINDS = {
    "key": DataKind(
        "keys",
        _keys,
        str,
        lambda: (f"redacted-key-{number}" for number in count(1)),
        lambda stand_in, original: stand_in,
    ),
    "email": DataKind(
        "e-mail addresses",
        _emails,
        lambda address: address.replace("\\", "").replace("%40", "@").lower(),
        lambda: (f"person{number}@example.com" for number in count(1)),
        lambda stand_in, original: stand_in if "@" in original else stand_in.replace("@", "%40"),
    ),
    "card": DataKind("card numbers", _cards, _digits, _test_cards, _as_card),
    "phone": DataKind("phone numbers", _phones, _national, _fictional_phones, _as_phone),
}
