"""Replacing what differs from trial to trial in a prompt, such as a date, by marks."""

import platform
import re
from collections.abc import Iterable
from functools import cache

from evals.secrets import without_secrets

INPUT = "{input}"

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:day|sday|nesday|rsday|urday)?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_ZONE = r"(?: ?(?:Z|[A-Z]{2,3}T|UTC))?(?: ?[+-]\d\d:?\d\d)?"
_TIME = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?{_ZONE}"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d",
    rf"{_MONTH} +{_DAY} {_TIME} \d{{4}}",
    rf"{_MONTH} +{_DAY}(?:,? \d{{4}})?",
    rf"{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?",
    rf"{_MONTH} \d{{4}}",
)
_MARKS = {
    r"(?:/private)?(?:/tmp|/var/tmp|/var/folders/\w+/\w+/T)/[\w.-]+": "{folder}",
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b": "{id}",
    r"(?<=127\.0\.0\.1:)\d+": "{id}",
    rf"\b(?:{_WEEKDAY},? )?(?:{'|'.join(_DATES)})(?:(?:T|,? | at ){_TIME})?(?!\d)": "{date}",
    # Opening hours are a part of a prompt, and the time of day is not.
    rf"(?i:\b(now|time|today|it is)\b)([ :=]+(?:is )?)(?:{_TIME}|{_WEEKDAY}\b)": r"\1\2{date}",
    r"(?<![^\W_])(?:\d{10,}(?:\.\d+)?|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,})(?![^\W_])": "{id}",
    r"(?<![^\W_])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}(?![^\W_])": "{id}",
}


def with_input_marked(text: str, inputs: Iterable[str]) -> str:
    """Mark the last place where the text holds an input, however short that is."""
    for said in inputs:
        if not said or said not in text:  # which spares compiling a pattern for each trial
            continue
        places = list(re.finditer(rf"(?<!\w){re.escape(said)}(?!\w)", text))
        if places:
            return text[: places[-1].start()] + INPUT + text[places[-1].end() :]
    return text


def without_dates_and_ids(text: str, folder: str = "") -> str:
    text = without_secrets(text)
    for name in _machine_names():
        text = text.replace(name, "{machine}")
    if len(folder) > 1:
        text = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w-])", "{folder}", text)
    for pattern, mark in _MARKS.items():
        text = re.sub(pattern, mark, text)
    return text


@cache
def _machine_names() -> list[str]:
    """List this machine's names. Coding agents send them, and CI runs on another machine."""
    it = platform.uname()
    names = [f"{it.system} {it.release} {it.version} {it.machine}", platform.platform(), it.release]
    return [name for name in names if len(name) > 5]
