"""One spelling for each number, date, time and range, so that equal values have equal words."""

import re
import unicodedata
from functools import partial

from evals.scoring.expected.languages import ENGLISH, Language, month_names, month_numbers
from evals.scoring.numbers import respelled
from evals.scoring.wording import same_characters

_WITH_NUMBER_WORDS = ("en", "de", "fr", "es", "it", "pt", "nl")

_CONTRACTIONS = [
    (re.compile(pattern, re.I), plain)
    for pattern, plain in (
        (r"\b(?:can't|cannot)\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"n't\b", " not"),
        (r"\b(it|that|there|here|he|she)'s\b", r"\1 is"),
        (r" & ", " and "),
    )
]
_LIST_NUMBER = re.compile(r"^ ?\d\d?[.)] (?=\S)", re.M)

# These stay words: the scale of "1.5 million", and a "one" or a "second" that counts nothing.
_NO_NUMBER = re.compile(
    r"((?<=\d )(?:thousand|[mb]illion|trillion)\b"
    r"|\b(?:no|the|this|that|which|any|each|every|right|correct) one\b(?! hundred| thousand)"
    r"|(?<![\w-])one (?:of|another|who|that|can|could|might|would)\b"
    r"|(?<!ty[ -])\b(?:first|seconds?|oh?)\b)",
    re.I,
)
_HYPHEN_BEFORE_UNIT = re.compile(
    r"(?<=[a-z])-(?=(?:year|month|week|day|night|hour|minute|mile|foot|inch|met(?:er|re)|pound"
    r"|dollar|percent|point|page|digit|star)\b)"
)
"""text2num finds no number in "a thirty-day window"."""
_AFTER_NUMBER_WORDS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\b(?:[Aa]|1) dozen\b(?<!half a dozen)", "12"),
        (r"\b(\d+) and a half\b", r"\1.5"),
        (r"\b(\d)[ -](\d\d?)(?:rd|th)s\b|\b(1)[ -](\d)(?:rd|th)\b", r"\1\3/\2\4"),
        (r"\b(1[1-9]|20)[ -](\d\d)\b(?![-:/.,]\d)", r"\1\2"),
    )
]
_TO = " (?:to|until|till|through|bis) |–| – "
_NUMBER_SPELLINGS = [
    (re.compile(pattern, re.I), plain)
    for pattern, plain in (
        (r"(?<!\d )(?<!or )\b(?:minus|negative) (?=\d)", "-"),
        (r"(?<=\d) ?per ?cent\b", "%"),
        (r"(?<=\d)(?: degrees?| ?°) ?(?:(c)(?:elsius|entigrade)?|(f)(?:ahrenheit)?)\b", r"°\1\2"),
        (r"(?<=\d) degrees?\b", "°"),
        (r"(?<=\d) ?B\.?C(?:\.?E)?\b", " BC"),
        (r"(?-i:\bA\.?D\.? (\d+)\b|\b(\d+) ?(?:A\.?D|C\.?E)\b)", r"\1\2 AD"),
        (r"([$€£]\d[\d.,]{0,20}) ?m\b", r"\1 million"),
        (r"([$€£]\d[\d.,]{0,20}) ?bn?\b", r"\1 billion"),
        (r"([$€£]\d[\d.,]{0,20})k\b", r"\1 thousand"),
        (r"(?<![\d:.])(\d\d?)(?::00)? ?([ap])\.?m\b", r"\1:00 \2m"),
        (r"(?<=:\d\d) ?([ap])\.?m\b", r" \1m"),
        (r"\bbetween (\d[\d.,]{0,20}) and (?=\d)", r"\1-"),
        (r"\b(\d+) \(\1\)", r"\1"),
        (rf"(?<=\d{{4}})(?:{_TO}| ?- ?)(?=\d\d? [^\W\d]+ \d{{4}})", " — "),  # between whole dates
        (rf"(?<=\d)(?:{_TO})(?=\d)", "-"),
        (r"(?<![\d-])(1\d|20)(\d\d)-(1[3-9]|[2-9]\d)\b(?![-.,]\d)", r"\1\2-\1\3"),
    )
]

_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|º)?"
_MONTH = r"(?P<month>[^\W\d]{3,12})"
_YEAR = r"(?P<year>[12]\d{3})"
_DATES = [
    re.compile(rf"(?<![\w.,/:$-]){pattern}(?:T(?=\d\d:)|(?![A-Za-z\d]|[.,/:]\d))")
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>[01]?\d)[-/.]{_DAY}",
        rf"{_DAY}\.(?P<month>[01]?\d)\.{_YEAR}",
        rf"(?P<either>[0-3]?\d)[-/](?P<other>[0-3]?\d)[-/]{_YEAR}",
        rf"{_DAY}\.?(?: of | de |[ -]){_MONTH}(?:\.?(?:,? | de |-){_YEAR})?",
        rf"{_MONTH}\.? (?:the )?{_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH}\.?(?:,| of| de)? {_YEAR}",
    )
]
_EASTERN_DATE = re.compile(rf"{_YEAR}[年년] ?(?P<month>\d\d?)[月월] ?{_DAY}[日일号]")
_DIGIT = re.compile(r"\d")


def plain_characters(text: str) -> str:
    """Give each letter, digit, space and quote one spelling."""
    text = text.encode(errors="replace").decode()  # the libraries refuse a lone surrogate
    return same_characters(unicodedata.normalize("NFKC", respelled(text)))


def plain_spelling(text: str, language: Language) -> str:
    """Write numbers in digits, dates as "3 March 2026", times as "3:00 pm" and ranges as "3-5"."""
    text = re.sub(r" {2,}", "  ", plain_characters(text).replace("\t", "  "))
    if "'" in text or "&" in text or "nnot" in text:
        for contraction, plain in _CONTRACTIONS:
            text = contraction.sub(plain, text)
    if len(_LIST_NUMBER.findall(text)) > 1:
        text = _LIST_NUMBER.sub("- ", text)
    text = _with_digits(text, language)
    if not _DIGIT.search(text):
        return text
    write_date = partial(_plain_date, language=language)
    text = _EASTERN_DATE.sub(lambda date: f" {write_date(date)} ", text)
    for date in _DATES:
        text = date.sub(write_date, text)
    for spelling, plain in _NUMBER_SPELLINGS:
        text = spelling.sub(plain, text)
    return text


def _with_digits(text: str, language: Language) -> str:
    from text_to_num import alpha2digit

    if language.code not in _WITH_NUMBER_WORDS:
        return text
    if language is not ENGLISH:
        # In a sentence, the word for 1 is usually the article.
        smallest = 2 if " " in text.strip() else 0
        return str(alpha2digit(text, language.code, smallest))
    pieces = _NO_NUMBER.split(text)
    for index in range(0, len(pieces), 2):
        written = _HYPHEN_BEFORE_UNIT.sub(" ", pieces[index])
        pieces[index] = alpha2digit(written, language.code, 0)
        has_words = pieces[index] != written or "dozen" in written
        if has_words and not _DIGIT.search(written):  # digits that were apart must stay so
            for spelling, plain in _AFTER_NUMBER_WORDS:
                pieces[index] = spelling.sub(plain, pieces[index])
    return "".join(pieces)


def _plain_date(date: re.Match[str], language: Language) -> str:
    """Rewrite a date. What is no date, or could be either of two, stays as it is."""
    parts = date.groupdict()
    day, name = parts.get("day"), parts.get("month") or ""
    if "either" in parts:
        name, day = sorted((parts["either"], parts["other"]), key=int)
        if int(name) < int(day) <= 12:
            return date[0]
    month = int(name) if name.isdecimal() else month_numbers(language).get(name.casefold(), 0)
    is_verb = language is ENGLISH and name in ("may", "march", "mar") and not parts["year"]
    if is_verb or not 1 <= month <= 12 or not 1 <= int(day or 1) <= 31:
        return date[0]
    words = [str(int(day)) if day else None, month_names(language)[month], parts["year"]]
    return " ".join(filter(None, words)) + (" " if date[0].endswith("T") else "")
