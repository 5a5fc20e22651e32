"""An answer as the rules read it: its words, its sentences, and the part marked as the answer."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

from evals.scoring.expected.languages import Language, language_of
from evals.scoring.expected.spelling import plain_characters, plain_spelling
from evals.scoring.expected.words import Word, outline, unaccented, words_of
from evals.scoring.markup import unmarked
from evals.scoring.numbers import without_footnotes
from evals.scoring.wording import CORRECTION
from evals.util.text import clip

NUMBER = "number"
"""What `initial_of` gives for any number."""

_LONGEST_QUESTION = 2000
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Dr|St|Mt|Jr|Sr|No|vs))(?<!\bMrs)\.[\"')]*(?=\s|$)"
    r"|(?<=\bNo)\.(?! ?\d)|[!?][\"')]*(?=\s|$)|[。।\n]"
)
_MARKER = re.compile(
    r"(?P<label>^####(?= ?[-$]?\d[^\n]{0,30}$)(?! ?\d+\. )|^A:|<answer>|\banswer\"? ?[:=]"
    r"|\b(?:antwort|réponse|respuesta|risposta|resposta|ответ) ?:)"
    r"|\b(?:answer(?: to (?:this|the|your) question)? is|antwort (?:ist|lautet)|réponse est"
    r"|respuesta es)\b(?! (?:not|a bit|a matter|somewhat|complex|complicated|debat|subjective))"
    r"|答案[是为為:]|答えは|정답은",
    re.I | re.M,
)
_NOT_ITS_OWN = re.compile(
    r"\b(?:if|whether|not|wrong|incorrect|tempting|common|obvious|some|many|might|your)\b"
    r"[^.!?,;:\n]*$",
    re.I,
)
_AFTER_MARKER = re.compile(r"[\s:]*")
_PARAGRAPH_END = re.compile(r"\n\s*\n|</answer>|$")


class Reply:
    """`marks` is text whose Markdown marks are meant, as those of an expected `__init__` are."""

    def __init__(
        self, answer: str, question: str, marks: str = "", is_formula: bool = False
    ) -> None:
        self.answer, self.question = answer, question[-_LONGEST_QUESTION:]
        self.language: Language = language_of(answer, question)
        self._marks, self._is_formula = marks, is_formula
        self.text = self.respell(answer if is_formula else without_footnotes(answer))
        self.words = words_of(self.text, with_punctuation=is_formula)

    def respell(self, text: str) -> str:
        """Spell other text as this answer's is."""
        text = unmarked(text, keep=self._marks).strip()
        return plain_characters(text) if self._is_formula else plain_spelling(text, self.language)

    @cached_property
    def asked(self) -> list[Word]:
        """The words of the question."""
        return words_of(self.respell(self.question))

    @cached_property
    def asked_outlines(self) -> set[str]:
        return {outline(word, self.language) for word in re.findall(r"\w+", self.question.lower())}

    @cached_property
    def by_initial(self) -> dict[str, list[int]]:
        """The positions of the words, by `initial_of` each."""
        positions = defaultdict(list)
        for position, word in enumerate(self.words):
            positions[initial_of(word)].append(position)
        return positions

    @cached_property
    def by_outline(self) -> dict[str, list[Word]]:
        words = defaultdict(list)
        for word in self.words:
            words[outline(word.key, self.language)].append(word)
        return words

    @cached_property
    def _sentence_starts(self) -> list[int]:
        ends = (end.end() for end in _SENTENCE_END.finditer(self.text))
        return [0, *ends, len(self.text) + 1]

    def sentence_at(self, position: int) -> range:
        index = bisect_right(self._sentence_starts, position)
        return range(self._sentence_starts[index - 1], self._sentence_starts[index])

    @cached_property
    def marked(self) -> range | None:
        """Where the text stands that follows the last "Answer:", "the answer is" or "####"."""
        for marker in reversed(list(_MARKER.finditer(self.text))):
            if _NOT_ITS_OWN.search(self.text, max(marker.start() - 60, 0), marker.start()):
                continue
            if CORRECTION.search(self.text, marker.end()):
                return None
            gap = _AFTER_MARKER.match(self.text, marker.end())
            assert gap
            if gap.end() == len(self.text):
                continue
            paragraph_end = _PARAGRAPH_END.search(self.text, gap.end())
            if paragraph_end and (marker["label"] or "\n" in gap[0]):
                return range(gap.end(), paragraph_end.start())
            return range(gap.end(), self.sentence_at(gap.end()).stop)
        return None

    def quote(self, start: int, end: int) -> str:
        """Quote these characters, with the words around them."""
        sentence = self.sentence_at(start)
        first, last = max(start - 45, sentence.start), min(end + 30, max(sentence.stop, end))
        before, after = self.text[first:start], self.text[end:last]
        if first > sentence.start:
            before = "…" + before.split(" ", 1)[-1]
        if last < min(sentence.stop, len(self.text)):
            after = after.rsplit(" ", 1)[0] + "…"
        return f'"{clip(before + self.text[start:end] + after, 160)}"'


def initial_of(word: Word) -> str:
    """Return what any word that is the same as this one starts with."""
    if word.number:
        return NUMBER
    letters = word.key.lstrip("والبفك") or word.key  # Arabic writes small words onto the front
    return unaccented(letters[0])[:1]
