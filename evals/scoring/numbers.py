"""The one reader of numbers: where they stand in a text, and what they are worth."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

from evals.scoring.markup import boxed, unmarked

# Scripts that put no spaces between words have no word edges to look for.
WORD = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"

_LONGEST = 1000
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_VULGAR = re.compile(r"(\d?)([¼-¾⅐-⅞])")
_RAISED = re.compile(r"(?<=\d)[⁺⁻]?[⁰¹²³⁴-⁹]+")
_OTHER_MARKS = str.maketrans("−﹣－‐‑‒٫٬％／", "------.,%/")
_OTHER_DIGIT = re.compile(r"(?<=[０-９])[．，](?=[０-９])|(?![0-9])\d")

_GAP = "[ \u00a0\u2007\u2009\u202f]"
_DIGITS = rf"""(?: [1-9]\d{{0,2}} (?:(?:{_GAP}|['’_])\d{{3}}(?![\d/⁄]))+ (?:[.,]\d+)?
                 | \d+ (?:[.,]\d+)* | (?<![\w.)])\.\d+ )"""
_TOKEN = re.compile(
    rf"""
      (?P<date> \d{{1,4}}/\d\d?/\d{{1,4}}(?!\d) | 0\d/\d+ | \d\d?/0\d(?!\d)
              | \d\d?\.\d\d?\.\d{{4}}(?!\d) )
    | (?: (?<=[A-Za-z_])(?<!(?i:usd|eur|gbp|chf|inr|jpy)) | \^\(?-? ) (?P<name> \d+(?:\.\d+)* )
    | (?: (?P<sign> (?<!{WORD})(?<![-)\]%°$€£])[-–] | (?<=[$€£])(?<!\d.)- ) [$€£¥₹]? )?
      (?: (?P<whole>\d+) {_GAP} (?=\d{{1,3}}[/⁄]\d{{1,3}}(?![\d/]|[.,]\d)) )?
      (?P<digits>{_DIGITS})
      (?: {_GAP}?[/⁄]{_GAP}? (?P<below>-?{_DIGITS})
        | (?: [eE] | {_GAP}?[×x*·⋅]{_GAP}?10(?:\^|\*\*) )
          (?P<tens>[-+]?\d{{1,3}}|\(-?\d{{1,3}}\))(?!\d)
        | \^ (?P<power>-?\d{{1,3}})(?!\.?\d) )?
    """,
    re.X,
)
_POINT_DECIMAL = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d*)(?:\.\d+)?")
_COMMA_DECIMAL = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-5]\d)(?:\.|$)){4}")
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_COMMA_IN_USE = re.compile(rf"\d,\d\d?(?![\d,])|\d{_GAP}?(?:€|Euro\b)")
_SPACED_LIST = re.compile(r"[1-9]\d\d(?: [1-9]\d\d)+")
_UNIT = re.compile(rf"{_GAP}?(%|per ?cent\b|(?:{'|'.join(_SCALES)})\b)", re.I)
_PART_AFTER = re.compile(r"(?:[√⁄][({]?|π/)$")
_PART_BEFORE = re.compile(r" ?[π√]|\)?⁄|\^")
_FOOTNOTE = re.compile(
    r"^\[\^\w{1,9}\]:.*|\[\^\w{1,9}\]|【[^【】]{1,40}†[^【】]{0,40}】"
    r"|(?<![:=] )(?<![:=])(?<!\bis )(?<!^)\[\d\d?\]",
    re.M,
)
_CURRENCY = "$€£¥₹ "


@dataclass(frozen=True, slots=True)
class Number:
    start: int
    end: int
    written: str
    value: Fraction | None = None
    """None for what has digits and no value, such as 1.2.3 or the 2 of √2."""
    other_readings: tuple[Fraction, ...] = ()
    """What else its writer may have meant."""
    unit: str = ""
    """A percent sign or a word such as "million" that follows it."""

    @property
    def values(self) -> tuple[Fraction, ...]:
        """The values that it states: "5 million" is both 5 and 5000000."""
        if self.value is None:
            return ()
        if self.unit in _SCALES:
            return self.value, self.value * _SCALES[self.unit]
        return (self.value,)

    @property
    def is_fraction(self) -> bool:
        return "/" in self.written or "⁄" in self.written

    def __str__(self) -> str:
        return f"{self.written}{' ' if self.unit in _SCALES else ''}{self.unit}"


def respelled(text: str) -> str:
    """Give each digit and mark of a number one spelling. `numbers_in` reads such text."""
    if text.isascii():
        return text
    plain = partial(unicodedata.normalize, "NFKC")
    text = _OTHER_DIGIT.sub(lambda m: str(int(m[0])) if m[0].isdigit() else plain(m[0]), text)
    text = _VULGAR.sub(lambda m: f"{m[1]} {plain(m[2])}".lstrip(), text)
    return _RAISED.sub(lambda m: f"^{plain(m[0])}", text).translate(_OTHER_MARKS)


def numbers_in(text: str) -> list[Number]:
    """Find the numbers. Names such as A12 and units' exponents count, with nothing `written`."""
    comma_in_use = bool(_COMMA_IN_USE.search(text))
    return [number for token in _TOKEN.finditer(text) for number in _read(token, comma_in_use)]


def number_around(numbers: Sequence[Number], position: int) -> Number | None:
    index = bisect_left(numbers, position, key=lambda number: number.start)
    return numbers[index - 1] if index and position < numbers[index - 1].end else None


def as_number(text: str) -> Number | None:
    """Return the number that the whole text is. "007" is none: its zeros are part of it."""
    text = respelled(unmarked(text)).strip().lstrip(f"{_CURRENCY}+")
    match numbers_in(text):
        case [number] if number.value is not None and not re.match(r"-?0\d", text):
            rest = text[number.end :]
            return number if not number.start and (not rest or _UNIT.fullmatch(rest)) else None
    return None


def stated_numbers(answer: str) -> tuple[list[Number], bool]:
    """Return the numbers but for footnote marks, and whether they are those of a \\boxed{...}."""
    box = boxed(answer) or ""
    for text in filter(None, (box, _FOOTNOTE.sub(" ", answer), answer)):
        if found := [n for n in numbers_in(respelled(unmarked(text))) if n.written]:
            return found, text is box
    return [], False


def without_footnotes(text: str) -> str:
    return _FOOTNOTE.sub("", text) if "[" in text or "【" in text else text


def _read(token: re.Match[str], comma_in_use: bool) -> Iterator[Number]:
    if token["name"]:
        yield Number(*token.span("name"), "")
    elif len(token[0]) > _LONGEST:
        yield Number(*token.span(), token[0])
    elif token["date"]:
        yield from _parts(token, r"\d+")
    elif "," in token["digits"] and _decimal(token["digits"]) is None:
        yield from _parts(token, r"-?\d+(?:\.\d+)?")
    else:
        yield _in_context(token, comma_in_use)


def _parts(token: re.Match[str], part: str) -> Iterator[Number]:
    """Yield the parts of a date, or of a list with no spaces."""
    for found in re.compile(part).finditer(token.string, *token.span()):
        yield Number(*found.span(), found[0], Fraction(found[0]))


def _in_context(token: re.Match[str], comma_in_use: bool) -> Number:
    text, (start, end) = token.string, token.span()
    before = text[max(start - 4, 0) : start]
    is_minutes = re.search(r"(?<!\d)\d\d?:$", before) and re.fullmatch(r"\d\d", token[0])
    if is_minutes or _PART_AFTER.search(before) or _PART_BEFORE.match(text, end):
        return Number(start, end, token[0])
    value = _value(token)
    if value is None:
        return Number(start, end, token[0])
    others = list(_other_readings(token, comma_in_use))
    if token["sign"]:
        value, others = -value, [-other for other in others]
    follows = _UNIT.match(text, end)
    unit = follows[1].lower() if follows else ""
    if unit and unit not in _SCALES:
        unit = "%"
        others.append(value / 100)
    return Number(start, end, token[0], value, tuple(others), unit)


def _value(token: re.Match[str]) -> Fraction | None:
    value = _decimal(token["digits"])
    if value is None:
        return None
    if token["below"]:
        below = _decimal(token["below"].lstrip("-"))
        if not below:
            return None
        value /= -below if token["below"].startswith("-") else below
        return value + int(token["whole"] or 0)
    if token["tens"]:
        return value * Fraction(10) ** int(token["tens"].strip("()"))
    if token["power"]:
        return value ** int(token["power"]) if value and len(token[0]) < 20 else None
    return value


def _other_readings(token: re.Match[str], comma_in_use: bool) -> Iterator[Fraction]:
    digits, before = token["digits"], token.string[token.start() - 1 : token.start()]
    if token["below"]:
        if re.fullmatch(r"(?:19|20)\d\d", token["below"]):  # a month and its year
            yield Fraction(token["below"])
    elif token["power"]:  # or a footnote's mark
        yield _decimal(digits) or Fraction(0)
    elif comma_in_use and _ONE_GROUP.fullmatch(digits):
        yield Fraction(digits.replace(".", "").replace(",", "."))
    elif _SPACED_LIST.fullmatch(digits):
        yield Fraction(digits[-3:])
    elif before in ("(", "[", "{") and re.fullmatch(r"\d+,\d\d?", digits):  # a pair
        yield Fraction(digits.partition(",")[2])


def _decimal(digits: str) -> Fraction | None:
    """Read digits. Where a point or a comma is ambiguous, as in 3,500, read it as in English."""
    if digits.isdecimal():
        return Fraction(int(digits))
    plain = re.sub(r"[^\d.,]", "", digits)
    if _POINT_DECIMAL.fullmatch(plain) and (plain == digits or "," not in plain):
        return Fraction(Decimal(plain.replace(",", "")))
    if _COMMA_DECIMAL.fullmatch(plain) and not _ADDRESS.fullmatch(plain):
        return Fraction(Decimal(plain.replace(".", "").replace(",", ".")))
    return None
