"""Which letters a reply chooses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from evals.scoring.markup import boxed, unmarked
from evals.scoring.numbers import WORD, as_number, numbers_in, respelled
from evals.scoring.outcome import Fit, Outcome
from evals.scoring.wording import CORRECTION, whole_words
from evals.util.text import clip

_CONTEXT = 80
_EXPECTED_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_EDGE = rf"(?![가-힣]){WORD}"  # Korean writes its endings onto a letter
_LETTER = re.compile(rf"(?<!{WORD})(?<!{WORD}['’.-])(?<!°)[A-Za-z](?!{_EDGE}|['’.-]{WORD}|\+\+|#)")
_NEXT_WORD = re.compile(
    r" (?!(?:is|was|and|or|because|since|as|seems|looks|would|fits|has"
    r"|positive|negative)\b)[\"“$]?\w"
)
_AFTER_PRONOUN = re.compile(r" (?!is\b|because\b)\w")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"“>#*-]*$")
_NAMES_A_LETTER = re.compile(
    r"\b(?:option|choice|letter|type|class|phase|stage|grade|group|vitamin|war) $", re.I
)
_LEAD = r"[\s\"'“(\[:：=>*-]*(?:(?:option|choice|letter|an?|the) [(\[\"]?)?$"
_HEDGE = r"(?: (?:clearly|definitely|probably|most likely|therefore|thus|then|actually|still))?"
_STATED_BEFORE = re.compile(
    r"(?:(?:\b(?:answer|choice|option|antwort|réponse|respuesta)|\b(?:correct|right|best) one)"
    r"(?: here| to (?:this|the|your) question)?"
    rf"(?: (?:is|would be|must be|should be|ist|est|es){_HEDGE}|\"? ?[:：=>]|\n)"
    r"|答案[是为為]?|답[은:]|(?:答え|正解)は"
    r"|\b(?:choose|chose|pick|select|go(?:ing)? with|opt for|(?:I['’]d|would) say))" + _LEAD,
    re.I,
)
_STATED_AFTER = re.compile(
    rf"[)\]\"]?[ ,:(–—-]*(?:(?:which )?is{_HEDGE} (?:(?:the|my) (?:final )?(?:answer|choice)"
    r"|(?:the )?(?:correct|right|best)(?: (?:answer|choice|option|one))?)|correct|[✓✔✅])"
    r"(?= ?(?:[^\w\s?]|\n|$|because|since|as\b|and\b))",
    re.I,
)
_SUPPOSED = re.compile(
    r"(?:\b(?:if|whether|not|never|cannot|wrong|incorrect|tempting|tempted|might|could|some|many"
    r"|people|suppose|assume|at first|initially)\b|n['’]t)[^.!?,;:\n]*$",
    re.I,
)
_REVISED = re.compile(
    r"\b(?:final|actually|wait|correction|on second thought|mistake|reconsider\w*|revis\w+"
    r"|change|sorry)\b",
    re.I,
)
_REJECTED_BEFORE = re.compile(
    r"(?:\b(?:not|neither|nor|than|instead of|unlike|eliminate|rules? out)|n['’]t)"
    rf"(?: (?:be|choose|pick))?(?![:：]){_LEAD}",
    re.I,
)
_REJECTED_AFTER = re.compile(
    r"[)\]]?[ :(–—-]*(?:(?:is|are) )?(?:wrong|incorrect|not (?:correct|right|the answer)"
    r"|ruled out|[✗❌])",
    re.I,
)
_NEGATIVE = re.compile(
    r"\b(?:not?|never|cannot|unsure|wrong|mislead\w*|tempting|distractor|if)\b|n['’]t|\?", re.I
)
_JOINED = re.compile(
    r"[)\]]? ?(?:,|/|&|,? ?(?:or|and)(?: maybe| perhaps)?) ?(?:option |the )?\(?", re.I
)
_LISTED = re.compile(r"[)\]]? ?(?:,|&|,? ?and) ?(?:option |the )?\(?", re.I)
_BETWEEN_LETTER_AND_TEXT = re.compile(r"[)\].:,]? ?[-–—(\"]? ?(?:(?:an?|the) )?", re.I)
_OPENS_LINE = re.compile(r"(?:^|\n)[ \"(\[#>*-]*(?:(?:option|choice) \(?)?$", re.I)
_CLOSES = re.compile(r"[)\]\"]* ?(?:[.,:;!–—(-]|\n|$|because|since)")


@dataclass(frozen=True, slots=True)
class _Mention:
    letters: frozenset[str]
    """Several for "A or B", and for a letter with the text of another."""
    start: int
    end: int
    is_text: bool
    is_list: bool = False
    """Whether it names several together, as "A and C" does."""


@dataclass(frozen=True, slots=True)
class Choice:
    letters: frozenset[str]
    """Those that the reply may choose."""
    words: str = ""
    is_clear: bool = False
    is_guess: bool = False
    """Whether it offers several as alternatives."""


def listed_apart(answer: str, options: Mapping[str, str]) -> Choice | None:
    """Read a reply that gives each of its choices a line, and says nothing else."""
    lines = [plain(line) for line in answer.splitlines() if line.strip()]
    choices = [chosen(line, options) for line in lines[: len(options) + 1]]
    if len(lines) < 2 or not all(choice.is_clear for choice in choices) or _NEGATIVE.search(answer):
        return None
    return Choice(frozenset().union(*(one.letters for one in choices)), answer, is_clear=True)


def check_letter(answer: str, letter: str) -> Outcome:
    """Check a letter that is no option, such as a grade. "A" or "I" as a word does not count."""
    text = plain(answer)
    every = _letters(text, ascii_uppercase, any_case=True)
    mentions = [mention for mention in every if not _is_rejected(text, mention)]
    mentions = [mention for mention in mentions if _is_stated(text, mention)][-1:] or mentions
    found = [mention for mention in mentions if letter in mention.letters]
    if not found:
        return Outcome(Fit.FAILS, f'the answer "{clip(answer)}" does not give the letter {letter}')
    capitals = {text[m.start] for m in mentions if text[m.start].isupper()}
    if len(capitals) > 1:
        named = " and ".join(sorted(capitals))
        return Outcome(Fit.NEAR_MISS, f'the answer is unclear: it names {named} ("{clip(answer)}")')
    if all(re.match(r"[+-]", text[mention.end : mention.end + 1]) for mention in found):
        signed = text[found[0].start : found[0].end + 1]
        return Outcome(
            Fit.NEAR_MISS, f"the answer gives {signed}, which may or may not count as {letter}"
        )
    return Outcome(
        Fit.HOLDS, f'the answer gives the letter {letter} ("{clip(_line(text, found[0]))}")'
    )


def as_letter(expected: str) -> str | None:
    found = _EXPECTED_LETTER.fullmatch(expected.strip())
    return found[1].upper() if found else None


def chosen(answer: str, options: Mapping[str, str]) -> Choice:
    box = plain(boxed(answer) or "")
    text = box if _mentions(box, options) else plain(answer)
    every = _mentions(text, options)
    mentions = [mention for mention in every if not _is_rejected(text, mention)]
    apart = list(_set_apart(text, every)) if every else []
    picks = [mention for mention in mentions if mention in apart or _is_stated(text, mention)]
    if len(picks) > 1 and _REVISED.search(text, picks[-2].end, picks[-1].start):
        picks = picks[-1:]
    candidates = picks or mentions
    if not candidates:
        return Choice(frozenset())
    corrections = list(CORRECTION.finditer(text, candidates[0].end))
    if corrections:
        later = [mention for mention in mentions if mention.start >= corrections[-1].start()]
        picks = [mention for mention in picks if mention in later]
        if not later:
            return Choice(candidates[-1].letters)
        candidates = picks or later
    letters = frozenset().union(*(mention.letters for mention in candidates))
    last = candidates[-1]
    is_one = len(letters) == 1 or (last.is_list and last.letters == letters)
    is_clear = is_one and bool(picks or _is_asserted(text, last))
    is_guess = len(last.letters) > 1 and bool(re.search(r"\bor\b|/", text[last.start : last.end]))
    return Choice(letters, _line(text, last), is_clear, is_guess)


def _mentions(text: str, options: Mapping[str, str]) -> list[_Mention]:
    found = [*_texts(text, options), *_letters(text, "".join(options))]
    merged: list[_Mention] = []
    for mention in sorted(found, key=lambda m: (m.start, -m.end, m.is_text)):
        if merged and mention.start < merged[-1].end:
            continue  # as the C of the option "vitamin C"
        if merged and _belong_together(text, merged[-1], mention):
            last = merged.pop()
            letters, between = last.letters | mention.letters, text[last.end : mention.start]
            is_added = bool(_LISTED.fullmatch(between)) or mention.letters <= last.letters
            is_list = is_added and len(letters) > 1 and (last.is_list or len(last.letters) == 1)
            mention = replace(mention, letters=letters, start=last.start, is_list=is_list)
        merged.append(mention)
    return merged


def _belong_together(text: str, first: _Mention, second: _Mention) -> bool:
    between = text[first.end : second.start]
    if _JOINED.fullmatch(between):  # but not in "B, and A is wrong" or "B, a whale is no fish"
        return not (between.lstrip(")]").startswith(",") and _is_subject(text, second))
    is_label = first.is_text != second.is_text and _BETWEEN_LETTER_AND_TEXT.fullmatch(between)
    return bool(is_label) and (first.letters == second.letters or not _is_subject(text, second))


def _is_subject(text: str, mention: _Mention) -> bool:
    return bool(re.match(r"\)? (?!or\b|and\b)\w", text[mention.end : mention.end + 6]))


def _texts(text: str, options: Mapping[str, str]) -> Iterator[_Mention]:
    numbers = numbers_in(text)
    for letter, option in options.items():
        option = plain(option).rstrip(".")
        number = as_number(option)
        if number is not None:
            same = (n for n in numbers if (n.value, n.unit) == (number.value, number.unit))
            spans = [(n.start, n.end) for n in same]
        elif as_letter(option):
            spans = [(m.start, m.end) for m in _letters(text, option.upper())]
        else:
            spans = list(whole_words(option, text, re.I)) if option else []
        yield from (_Mention(frozenset(letter), *span, is_text=True) for span in spans)


def _letters(text: str, among: str, any_case: bool = False) -> Iterator[_Mention]:
    for found in _LETTER.finditer(text):
        mention = _Mention(frozenset(found[0].upper()), *found.span(), is_text=False)
        before, word_follows = _before(text, mention), _NEXT_WORD.match(text, found.end())
        if found[0] == "I":
            is_word: object = _AFTER_PRONOUN.match(text, found.end())
        elif found[0] == "A":
            is_word = word_follows and _SENTENCE_START.search(before)
        else:
            is_word = word_follows and found[0].islower() and (found[0] in "ai" or not any_case)
        if found[0].upper() in among and (not is_word or _NAMES_A_LETTER.search(before)):
            yield mention


def _is_stated(text: str, mention: _Mention) -> bool:
    """Return whether it is stated as the answer: "the answer is B", or "B is correct"."""
    before = _before(text, mention)
    if cue := _STATED_BEFORE.search(before):
        return not _SUPPOSED.search(before[: cue.start()])
    return bool(_STATED_AFTER.match(text, mention.end)) and not _SUPPOSED.search(before)


def _is_rejected(text: str, mention: _Mention) -> bool:
    before = _before(text, mention)
    return bool(_REJECTED_BEFORE.search(before) or _REJECTED_AFTER.match(text, mention.end))


def _set_apart(text: str, mentions: Sequence[_Mention]) -> Iterator[_Mention]:
    """Yield a mention that opens the reply or is its last line, unless it lists the options."""
    first, last = mentions[0], mentions[-1]
    heads = [m for m in mentions if _OPENS_LINE.search(_before(text, m))]
    is_list = len({m.letters for m in heads}) > 1 or any(
        text.startswith(")", m.start + 1) and m.letters != first.letters for m in mentions
    )
    opens = first in heads and not re.search(r"\n", text[: first.start])
    starts_list = is_list and "A" in first.letters and " other" not in text
    if opens and _CLOSES.match(text, first.end) and not starts_list:
        yield first
    ends_list = is_list and all(m.letters != last.letters for m in heads[:-1])
    if last in heads and not text[last.end :].strip(").]") and not ends_list:
        yield last


def _is_asserted(text: str, mention: _Mention) -> bool:
    """Return whether an option's text, or a letter that ends its clause, stands undenied."""
    before = re.split(r"[.!?\n]|\bbut\b|\bno,", _before(text, mention))[-1]
    after = re.split(r"[.!;\n]|because|since|, not", text[mention.end :][:_CONTEXT])[0]
    is_whole = mention.is_text or _CLOSES.match(text, mention.end)
    return bool(is_whole) and not _NEGATIVE.search(f"{before} {after}")


def _before(text: str, mention: _Mention) -> str:
    return text[max(mention.start - _CONTEXT, 0) : mention.start]


def _line(text: str, mention: _Mention) -> str:
    lead = re.split(r"[.!?]\s|\n", _before(text, mention))[-1]
    return lead[-40:] + text[mention.start : mention.end]


def plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", respelled(unmarked(text))).strip()
