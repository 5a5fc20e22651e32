"""The few words of each language that the rules must know. Libraries supply the rest."""

import re
from dataclasses import dataclass
from functools import cache
from string import ascii_lowercase


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@dataclass(frozen=True, eq=False)
class Language:
    code: str
    stemmer: str
    """Its name in Snowball."""
    articles: frozenset[str]
    links: frozenset[str]
    """Words such as "is" and "been", which may stand between the words of a phrase."""
    others: frozenset[str]
    """Further words that carry little meaning."""
    negations: frozenset[str]
    and_word: str
    or_word: str
    yes_and_no: tuple[str, str]
    ending: str = ""
    """A pattern for the endings that leave a word's meaning alone. Without one, any ending does.

    A stem alone would make "shipping" the same as "shipped".
    """

    def is_minor(self, word: str) -> bool:
        return word in _minor_words(self)


@cache
def _minor_words(language: Language) -> frozenset[str]:
    words = language.articles | language.links | language.others | language.negations
    return words | {language.and_word, language.or_word}


ENGLISH = Language(
    "en",
    "english",
    _set("the a an"),
    _set("is are was were has have had been got now already just successfully fully yet"),
    _set(
        "of in on at to for from by with as it its this that these those he she they we you i his "
        "her their our your my who which what when where how why be do does did will would can "
        "so but if than then there into about after before per each s th st nd rd"
    ),
    _set("not never neither nor no without"),
    *("and", "or", ("yes", "no")),
    ending="(?:ies|es|e|s|y)$",
)
_LANGUAGES = (
    ENGLISH,
    Language(
        "de",
        "german",
        _set("der die das den dem des ein eine einen einem einer"),
        _set("ist sind war wurde wurden hat haben bereits schon noch"),
        _set("wie wo wer welche welcher wann viele es sie ihre ich im am von mit für auf zu gibt"),
        _set("nicht nie niemals weder kein keine keinen ohne"),
        *("und", "oder", ("ja", "nein")),
        ending="(?:e[nmrs]?|n|s)$",
    ),
    Language(
        "fr",
        "french",
        _set("le la les l un une"),
        _set("est sont été était ont déjà encore"),
        _set("de du des quel quelle combien où qui que il elle votre dans pour sur ce c à y"),
        _set("pas jamais ni aucun aucune sans"),
        *("et", "ou", ("oui", "non")),
        ending="(?:(?<=é)es?|s|x)$",
    ),
    Language(
        "es",
        "spanish",
        _set("el la los las un una"),
        _set("es son está fue ha han sido ya"),
        _set("de del en qué cuál cuántos cuántas dónde cuándo que su se por para con hay"),
        _set("no nunca ni tampoco sin"),
        *("y", "o", ("sí", "no")),
        ending="(?:(?<=[ai]d)[oa]s?|es|e|s)$",
    ),
    Language(
        "it",
        "italian",
        _set("il lo la gli le l un una"),
        _set("è sono stato stata ha hanno già ancora"),
        _set("di del della che qual quale quanti quante dove quando per con ci suo nel"),
        _set("non mai né senza"),
        *("e", "o", ("sì", "no")),
        ending="(?<=[aiu]t)[oaie]$",
    ),
    Language(
        "pt",
        "portuguese",
        _set("o a os as um uma"),
        _set("é são foi está sido já"),
        _set("de do da em no na que qual quantos quantas onde quando seu sua para com há"),
        _set("não nunca nem sem"),
        *("e", "ou", ("sim", "não")),
        ending="(?:(?<=[ai]d)[oa]s?|es|e|s)$",
    ),
    Language(
        "nl",
        "dutch",
        _set("de het een"),
        _set("is zijn was werd heeft al nog"),
        _set("van wat waar welke hoeveel wanneer uw je er op voor met dat"),
        _set("niet nooit geen zonder"),
        *("en", "of", ("ja", "nee")),
        ending="(?:en|e|s)$",
    ),
    Language(
        "sv",
        "swedish",
        _set("en ett"),
        _set("är var har blev redan"),
        _set("det vad vilken hur många när din på för av att till"),
        _set("inte aldrig ingen utan"),
        *("och", "eller", ("ja", "nej")),
        ending="(?:en|et|erna|arna|er|ar|s)$",
    ),
    Language(
        "pl",
        "polish",
        _set(""),
        _set("jest są był został została zostało już jeszcze"),
        _set("w z na się gdzie jaki jaka które którym ile kiedy czy że"),
        _set("nie nigdy ani bez"),
        *("i", "lub", ("tak", "nie")),
    ),
    Language(
        "tr",
        "turkish",
        _set("bir"),
        _set(""),
        _set("bu ne nedir nerede neresi neresidir hangi kaç için ile mi mı"),
        _set("değil değildir"),
        *("ve", "veya", ("evet", "hayır")),
    ),
    Language(
        "fi",
        "finnish",
        _set(""),
        _set("on ovat oli jo"),
        _set("se mikä missä kuka kuinka milloin että"),
        _set("ei eivät"),
        *("ja", "tai", ("kyllä", "ei")),
    ),
    Language(
        "ru",
        "russian",
        _set(""),
        _set("был была было были уже ещё еще"),
        _set("в на с из по это что где как какой каком сколько когда ваш он она"),
        _set("не ни никогда без"),
        *("и", "или", ("да", "нет")),
    ),
    Language(
        "ar",
        "arabic",
        _set(""),
        _set("هو هي تم"),
        _set("في من على إلى ما أين كم متى هل"),
        _set("لا لم لن ليس ليست"),
        *("و", "أو", ("نعم", "لا")),
    ),
)
_BY_SCRIPT = {"ru": re.compile("[а-я]{3}"), "ar": re.compile("[\u0621-\u064a]{3}")}
_WORD = re.compile(r"[^\W\d]+")
_LONE_LETTERS = frozenset(ascii_lowercase)
_SAMPLE = 300

_UNITS = """kilogram gram milligram pound ounce kilometer meter centimeter millimeter mile foot inch
    yard liter milliliter hour minute second millisecond day week month year kilobyte megabyte
    gigabyte terabyte watt kilowatt volt hertz"""


def language_of(answer: str, question: str) -> Language:
    """Tell the language by its commonest words, or by its script. In doubt, it is English."""
    sample = answer[:_SAMPLE]
    return (
        _likely_language(sample) or _likely_language(f"{sample} {question[-_SAMPLE:]}") or ENGLISH
    )


def _likely_language(text: str) -> Language | None:
    words = set(_WORD.findall(text.lower()))

    def evidence(language: Language) -> float:
        known = words & _minor_words(language)
        has_script = language.code in _BY_SCRIPT and _BY_SCRIPT[language.code].search(text)
        return len(known) - len(known & _LONE_LETTERS) / 2 + (1.5 if has_script else 0)

    best = max(_LANGUAGES, key=evidence)
    # One word, such as the "de" of a name, is too little to go by.
    return best if evidence(best) > 1 else None


def negations_for(language: Language) -> frozenset[str]:
    """Return its negations, and those of other languages that could be nothing else.

    A short answer may not show its language, and a denial that is missed would pass.
    """
    every = frozenset().union(*(one.negations for one in _LANGUAGES))
    plain = {word for word in every if len(word) > 3 or not word.isascii()}
    return language.negations | (plain - {"sans"}) | {"not", "nor", "pas", "nie"}


def stem(word: str, language: Language) -> str:
    import Stemmer

    # A stemmer may not be shared between threads, and is quick to make.
    return str(Stemmer.Stemmer(language.stemmer, 0).stemWord(word))


@cache
def month_names(language: Language) -> dict[int, str]:
    from babel import Locale

    return dict(Locale(language.code).months["stand-alone"]["wide"])


@cache
def month_numbers(language: Language) -> dict[str, int]:
    """Map each spelling of a month, in this language and in English, to its number."""
    from babel import Locale

    numbers = {"sept": 9}
    for code in (ENGLISH.code, language.code):
        for widths in Locale(code).months.values():
            for number, name in [*widths["wide"].items(), *widths["abbreviated"].items()]:
                numbers[name.casefold().rstrip(".")] = number
    return numbers


@cache
def unit_names(language: Language) -> dict[str, str]:
    """Map each spelling of a common unit, such as "kg" and "kilograms", to one name."""
    from babel.units import format_unit

    names = {"h": "hour", "s": "second", "lbs": "pound"}
    for unit in _UNITS.split():
        for code in ("en", "en_GB", language.code):
            for amount in (1, 5):
                long = format_unit(amount, unit, "long", locale=code)
                short = format_unit(amount, unit, "short", locale=code)
                names |= dict.fromkeys(_WORD.findall(f"{long} {short}".casefold()), unit)
    return names
