"""Choices, however a dataset lists them, and which of them is right."""

import re
from dataclasses import dataclass
from itertools import compress
from string import ascii_uppercase
from typing import Any

from evals.config.datasets.cells import structure
from evals.config.datasets.fields import header_of, is_blank
from evals.config.datasets.layout import CHOICE_COLUMN, Layout, plain_name
from evals.util import jsontext
from evals.util.errors import InputError, closest
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_LISTS = ("choices", "options", "answer_choices", "endings", "mc1_targets")
_ANSWERS = ("answerkey", "answer_key", "correct_answer", "correct", "answer_index", "label")
_LETTERED = re.compile(r"\(?([A-Za-z])(?:[).:]\s*(.*))?", re.S)
_INDEX = re.compile(r"(-?\d{1,2})(?:\.0)?")
_MMLU_SUBJECT = re.compile(
    r"(?:abstract|business|clinical|college|computer|conceptual|electrical|elementary|formal|"
    r"global|high_school|human|international|logical|machine|medical|moral|professional|public|"
    r"security|us|world)_[a-z_]+|anatomy|astronomy|econometrics|jurisprudence|management|"
    r"marketing|miscellaneous|nutrition|philosophy|prehistory|sociology|virology"
)


@dataclass(frozen=True, slots=True)
class _Choices:
    texts: list[str]
    labels: list[str]
    """What the dataset calls each, if it does."""
    right: list[str] | None = None
    """Where the right ones are marked among them."""

    @property
    def letters(self) -> list[str]:
        return list(ascii_uppercase[: len(self.texts)])

    def named_by(self, answer: str) -> str | None:
        """Return the letter or the text that stands for this answer."""
        letter_of = dict(zip(self.labels or self.letters, self.letters, strict=True))
        if answer in letter_of:
            return letter_of[answer]
        if answer in self.texts:
            return answer
        if all(map(str.isdecimal, self.labels)):
            letter_of = {letter: letter for letter in self.letters}
        lettered = _LETTERED.fullmatch(answer)
        if lettered and lettered[1].upper() in letter_of:
            letter = letter_of[lettered[1].upper()]
            if lettered[2] in (None, "", self.texts[self.letters.index(letter)]):
                return letter
        return next((text for text in self.texts if text.casefold() == answer.casefold()), None)

    def are_listed_in(self, asked: Any) -> bool:
        text = asked if isinstance(asked, str) else jsontext.show(asked)
        for label, choice in zip(self.labels or self.letters, self.texts, strict=True):
            if not re.search(rf"{re.escape(label)}[).:]\s{{0,3}}{re.escape(choice)}", text, re.I):
                return False
        return True


def with_choices(data: JsonObject, is_ours: bool, layout: Layout) -> tuple[JsonObject, list[str]]:
    """Return the keys `choices` and `expected`, if they apply, and the fields that are thus sent.

    `is_ours` says that the file itself calls the answer `expected`, so that our rule for it holds.
    """
    headers, given = _find_choices(data)
    if not headers or "input" not in data:
        return {}, []
    if any(map(layout.is_in_template, headers)):
        return {}, headers
    answer_header = "expected" if "expected" in data else header_of(data, *_ANSWERS)
    answer = data[answer_header] if answer_header else None
    is_declared = plain_name(headers[0]) in ("choices", "endings")
    choices = _read_choices(given)
    if choices is None:
        if is_declared and re.fullmatch("[A-Z]", str(answer)) and "A)" not in str(data["input"]):
            raise InputError(
                f'"{headers[0]}" cannot be read. Write a list of 2 to 26 texts, as ["yes", "no"].'
            )
        return {}, []
    if choices.are_listed_in(data["input"]):
        return {}, headers
    if is_blank(answer):
        if is_declared or choices.right:
            return {"choices": choices.texts, "expected": choices.right}, headers
        return {}, []

    answers = list(map(_text, answer)) if isinstance(answer, list) else [_text(answer)]
    may_be_operands = headers[0] == "a" or (headers[0] == "A" and len(headers) < 4)
    if may_be_operands and not all(one.upper() in choices.letters for one in answers):
        return {}, []
    base: int | None = layout.index_base
    if base is None and not is_ours:
        base = _known_base(data, choices)
        is_place = type(answer) is int and 0 <= answer <= len(choices.texts)
        if base is None and is_place and isinstance(given, list) and str(answer) in given:
            raise InputError(
                f"the answer {answer} may be a choice's text or its place. Write it as "
                f'"{answer}" if it is the text, or else give "index_base" in the suite.'
            )
    right = [_right_choice(one, choices, base, headers[0]) for one in answers]
    if None in right:
        return {}, []
    expected = right if isinstance(answer, list) else right[0]
    return {"choices": choices.texts, "expected": expected}, headers


def _find_choices(data: JsonObject) -> tuple[list[str], Any]:
    """Return the fields that hold the choices, and what they hold."""
    for name in _LISTS:
        header = header_of(data, name)
        if header and not is_blank(data[header]):
            return [header], data[header]
    columns = {}
    for header, value in data.items():
        match = CHOICE_COLUMN.fullmatch(plain_name(header))
        if match and not is_blank(value):
            columns[match[2] or match[1]] = header
    labels = sorted(columns)
    if len(labels) < 2 or labels[0] not in ("a", "1"):
        return [], None
    given = {label.upper(): data[columns[label]] for label in labels}
    return [columns[label] for label in labels], given


def _read_choices(given: Any) -> _Choices | None:
    labels: list[Any] = []
    right = None
    given = structure(given)
    match given:
        case {"text": list(texts), "label": list(labels)} if len(texts) == len(labels):  # ARC
            pass
        case {"choices": list(texts), "labels": list(marks)}:  # TruthfulQA
            right = [_text(text) for text in compress(texts, marks)]
            texts = sorted(texts, key=str)  # it lists the right one first
        case dict() if all(len(str(label)) == 1 for label in given):
            texts, labels = list(given.values()), list(given)
        case [{"text": _, "label": _}, *_] if all(isinstance(item, dict) for item in given):
            texts = [item.get("text") for item in given]
            labels = [item.get("label") for item in given]
        case list(texts):
            pass
        case str() if not given.startswith(("[", "{")):
            texts = _split_cell(given)
        case _:
            return None
    while texts and is_blank(texts[-1]):
        texts = texts[:-1]
    if not 2 <= len(texts) <= 26 or not all(isinstance(t, str | int | float) for t in texts):
        return None
    names = [str(label).upper() for label in labels[: len(texts)]]
    return _Choices(_without_letters([_text(text) for text in texts]), names, right)


def _split_cell(cell: str) -> list[str]:
    for separator in "\n|;":
        if separator in cell:
            return cell.strip(separator).split(separator)
    return [cell]


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else jsontext.show(value)


def _without_letters(texts: list[str]) -> list[str]:
    """Drop the letters of `A) red` and `B) blue`, which would be lettered twice."""
    bare = []
    for letter, text in zip(ascii_uppercase, texts, strict=False):
        match = _LETTERED.fullmatch(text)
        if not (match and match[1].upper() == letter and match[2]):
            return texts
        bare.append(match[2])
    return bare


def _known_base(data: JsonObject, choices: _Choices) -> int | None:
    is_hellaswag = "endings" in data and "label" in data
    is_mmlu = len(choices.texts) == 4 and _MMLU_SUBJECT.fullmatch(str(data.get("subject")))
    return 0 if is_hellaswag or is_mmlu else None


def _right_choice(answer: str, choices: _Choices, base: int | None, header: str) -> str | None:
    """Return the choice that an answer names, or None if it has nothing to do with them."""
    count = len(choices.texts)
    number = _INDEX.fullmatch(answer)
    index = int(number[1]) if number else None
    if index is not None and base is not None:
        if not 0 <= index - base < count:
            raise InputError(
                f'the answer {index} is not among the {count} "{header}", counted from {base}. '
                'Correct it, or "index_base" in the suite.'
            )
        return choices.letters[index - base]
    named = choices.named_by(answer)
    if named:
        return named
    if index is not None and 0 <= index <= count:
        raise InputError(
            f'the answer {index} may count the "{header}" from 0 or from 1. '
            "In the suite, say which: index_base: 0 or index_base: 1."
        )
    if re.fullmatch("[A-Za-z]", answer) or closest(clip(answer), map(clip, choices.texts), 0.85):
        raise InputError(
            f'the answer "{clip(answer)}" is none of the choices. '
            f"Write a letter from A to {choices.letters[-1]}, or a choice's text."
        )
    return None
