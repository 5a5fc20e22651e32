"""The rules of a prompt: each item of a list, and each sentence outside a list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# A bullet, a number, or the start of a table's row.
_ITEM = re.compile(r"\s*(?:[-*+•–]|\(?\d{1,3}[.)]|[a-z]\))\s+|\s*(?=\|)")
_FENCE = re.compile(r"\s*(?:```|~~~)")
# A heading, a tag or a line of dashes, and a few words that lead up to what follows them.
_NO_RULE = re.compile(
    r"#{1,6} .*|</?[\w -]+>|[\W_]*|(?:\S+ ){0,3}\S+:[*_]*|\*\*(?:[^*. ]+ ){0,2}[^*. ]+\*\*"
)
_UNDERLINED = re.compile(r"^.+\n(?=[ \t]*(?:={3,}|\|[:| ]*-[-:| ]+)[ \t\r]*$)", re.MULTILINE)
# Tags that hold whole lines, unlike those in "Be <b>brief</b>" or "Reply as <a>42</a>".
_OPENING_TAG = re.compile(r"^[ \t]*<([\w-]+)(?: [^<>\n]*)?>(?!.*</\1>.*\S)", re.MULTILINE)
_CLOSING_TAG = re.compile(r"</([\w-]+)>(?=[ \t\r]*$)", re.MULTILINE)

_ABBREVIATION = r"(?<!\b[eE]\.g)(?<!\b[iI]\.e)(?<!\bvs)(?<!\b[MD][rs])(?<!\bMrs)(?<!\b[A-Za-z])"
_BEFORE_CAPITAL = rf"(?:{_ABBREVIATION}\.|[!?])[\"'”)*]*(?=\s+[^\sa-z]|\s*\n)"
_BEFORE_SMALL_LETTER = rf"{_ABBREVIATION}(?<!\.)(?<!\betc)(?<!\bincl)(?<!\bapprox)\.(?=\s+[a-z])"
# A long line is only wrapped, if a full stop comes later in its paragraph.
_LINE_WITHOUT_STOP = (
    r"(?<=[^\s,])(?=[ \t]*\r?\n\s*[A-Z](?:[a-z]*[ :]|[A-Z]+:))(?!(?<=.{60})[^.!?]*[.!?])"
)
_END_OF_SENTENCE = re.compile(
    rf"{_BEFORE_CAPITAL}|{_BEFORE_SMALL_LETTER}|{_LINE_WITHOUT_STOP}|[。！？]|:(?=[ \t]*\r?\n)"
)


@dataclass(frozen=True, slots=True)
class Rule:
    text: str
    """On one line, without its bullet."""
    start: int
    end: int
    """Where it stands in the prompt, with its bullet."""


def rules_of(prompt: str) -> list[Rule]:
    prompt, rules = _without_layout(prompt), []
    for start, end in _blocks(prompt):
        bullet = _ITEM.match(prompt, start, end)
        ends = [] if bullet else [m.end() for m in _END_OF_SENTENCE.finditer(prompt, start, end)]
        for stop in [*ends, end]:
            piece = prompt[start:stop]
            text = " ".join(prompt[bullet.end() if bullet else start : stop].split())
            if not _NO_RULE.fullmatch(text):
                rules.append(Rule(text, stop - len(piece.lstrip()), start + len(piece.rstrip())))
            start = stop
    return rules


def without_rule(prompt: str, text: str) -> str:
    """Take a rule out wherever it stands, and its line too if nothing else is on that."""
    for rule in reversed(rules_of(prompt)):
        if rule.text != text:
            continue
        before, after = prompt[: rule.start], prompt[rule.end :].lstrip(" \t")
        if after[:1] in "\r\n":
            before = before.rstrip(" \t")
            if before[-1:] in "\n":
                after = after.removeprefix("\r").removeprefix("\n")
        prompt = before + after
    return prompt


def _without_layout(prompt: str) -> str:
    """Put line breaks in place of the headings and tags around rules, so that positions hold."""

    def blank(match: re.Match[str]) -> str:
        return "\n" * len(match[0])

    def blank_unless_inline(match: re.Match[str]) -> str:
        line = match.string[: match.start()].rpartition("\n")[2]
        return match[0] if f"<{match[1]}" in line else blank(match)

    prompt = _OPENING_TAG.sub(blank, _UNDERLINED.sub(blank, prompt))
    return _CLOSING_TAG.sub(blank_unless_inline, prompt)


def _blocks(prompt: str) -> Iterator[tuple[int, int]]:
    """Yield where each paragraph and each item of a list starts and ends, outside code."""
    start = end = 0
    in_code = in_item = False
    for line in prompt.splitlines(keepends=True):
        is_fence = bool(_FENCE.match(line))
        is_text = not (in_code or is_fence or _NO_RULE.fullmatch(line.strip()))
        is_item = bool(_ITEM.match(line))
        ends_item = in_item and line[0].isupper()
        if not is_text or is_item or ends_item:
            yield start, end
            start = end if is_text else end + len(line)
            in_item = is_text and is_item
        in_code ^= is_fence
        end += len(line)
    yield start, end
