"""A text as its words and numbers, and when two of them are the same."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evals.scoring.expected.languages import ENGLISH, Language, stem, unit_names
from evals.scoring.numbers import Number, numbers_in

# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_VOWEL_SIGNS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTERS = rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_VOWEL_SIGNS}])+"
_SYMBOL = r"[+*=<>#@^%°$€£¥₹√π±×÷⁄\\\u2600-\u27bf\U0001f300-\U0001faff]|(?<=\d):(?=\d)"
_WORD = re.compile(f"{_LETTERS}|{_SYMBOL}")
_WORD_OR_MARK = re.compile(rf"{_LETTERS}|\S")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_DIGIT = re.compile(r"\d")

_KOREAN_ENDING = re.compile(
    "(?:들)?(?:입니다|입니까|이에요|예요|이다|다|이야|야|이고|이며|이죠|이?었습니다|였습니다|이?라고"
    "|은|는|이|가|을|를|의|에서?|으?로|와|과|도|만|까지|부터|(?:되었|됐|했|하였)(?:습니다|어요|다))"
    "(?:는|도|요)?"
)
_CITATION = re.compile(r"(?<=[A-Za-z][a-z]{2})\d{1,3}$")
"""The number of a source, which loses its raised place when it is copied as plain text."""
_BRITISH = re.compile(r"(?<=\w{3}o)u(?=r(?:s|ed|ite)?$)|(?<=\w{3}el)l(?=ed$|ing$)")
_SHORT_FOR = {"st": "saint", "mt": "mount", "dr": "doctor", "jr": "junior", "jnr": "junior"}
_ROMAN = "I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX"
_ROMAN_VALUES = {numeral: value for value, numeral in enumerate(_ROMAN.split(), 1)}
_CURRENCIES = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "gbp": "£", "yen": "¥"}
CURRENCY_SIGNS = frozenset("$€£¥₹")


class Word(NamedTuple):
    text: str
    key: str
    """In lower case."""
    start: int
    end: int
    number: Number | None = None

    @property
    def is_capitalised(self) -> bool:
        return self.text[0].isupper()

    @property
    def is_symbol(self) -> bool:
        return len(self.text) == 1 and not self.text.isalnum() and not self.is_unspaced

    @property
    def is_unspaced(self) -> bool:
        return bool(_IS_UNSPACED.match(self.text))


def words_of(text: str, with_punctuation: bool = False) -> list[Word]:
    """Split text into words, whole numbers and symbols."""
    pattern = _WORD_OR_MARK if with_punctuation else _WORD

    def between(start: int, end: int) -> Iterator[Word]:
        for found in pattern.finditer(text, start, end):
            yield Word(found[0], found[0].casefold().replace("i̇", "i"), *found.span())

    words: list[Word] = []
    position = 0
    for number in numbers_in(text) if _DIGIT.search(text) else ():
        if number.written:
            words += between(position, number.start)
            words.append(Word(number.written, number.written, number.start, number.end, number))
            position = number.end
    words += between(position, len(text))
    return words


def is_same(wanted: Word, found: Word, language: Language) -> bool:
    """Return whether they are one word, but for case, an ending, or the accents of a name."""
    if wanted.key == found.key:
        return True
    if wanted.number or found.number:
        return _is_same_number(wanted, found)
    if "가" <= found.key[-1] <= "힣" and found.key.startswith(wanted.key):
        return bool(_KOREAN_ENDING.fullmatch(found.key, len(wanted.key)))
    if language is ENGLISH and wanted.is_capitalised and found.is_capitalised:
        name = _CITATION.sub("", found.text).casefold()
        names = {unaccented(_SHORT_FOR.get(one, one)) for one in (wanted.key, name)}
        if len(names) == 1:
            return True
    return _differ_by_ending(wanted.key, found.key, language)


def _is_same_number(wanted: Word, found: Word) -> bool:
    if not (wanted.number and found.number):
        return _value_of(wanted) == _value_of(found)
    # "007" is not 7, and version 3.10 is not 3.1.
    is_code = any(re.match(r"0\d", word.text) for word in (wanted, found))
    is_version = wanted.start > 1 and "." in wanted.text and "." in found.text
    has_value = wanted.number.value is not None and not (is_code or is_version)
    return has_value and wanted.number.value == found.number.value


def _value_of(word: Word) -> object:
    if word.number:
        return word.number.value
    return _ROMAN_VALUES.get(word.text, word.text)


def _differ_by_ending(first: str, second: str, language: Language) -> bool:
    if min(len(first), len(second)) < 3 or (first[:2] != second[:2] and language.code != "ar"):
        return False
    if language is ENGLISH:
        first, second = _BRITISH.sub("", first), _BRITISH.sub("", second)
    if stem(first, language) != stem(second, language):
        return False
    if not language.ending:
        return True
    bare = {re.sub(language.ending, "", word) for word in (first, second)}
    return len(bare) == 1 or f"{first}es" == second or f"{second}es" == first


def unit_of(word: Word, language: Language) -> str:
    """Name what a number counts, given the word after it."""
    currency = _CURRENCIES.get(word.key.removesuffix("s"))
    return currency or unit_names(language).get(word.key) or stem(word.key, language)


def unaccented(word: str) -> str:
    if word.isascii():
        return word
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))


@lru_cache(maxsize=4096)
def outline(word: str, language: Language) -> str:
    """Reduce a word to what its misspellings and relatives share, as "Truman" and "Trueman" do."""
    root = unaccented(stem(word, language))
    if len(root) < 5 or not root.isalpha():
        return root
    consonants = root[0] + re.sub("[aeiouy]", "", root[1:])
    return re.sub(r"(.)\1", r"\1", consonants)[:4].upper()
