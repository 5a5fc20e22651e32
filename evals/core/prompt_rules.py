"""The rules of a prompt: each item of a list, and each sentence outside a list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_ITEM = re.compile(r"\s*(?:[-*+•–]|\(?\d{1,3}[.)]|[a-z]\))\s+")
_FENCE = re.compile(r"\s*(?:```|~~~)")
# A heading, a tag or a line of dashes, and a few words that lead up to what follows them.
_NO_RULE = re.compile(r"#{1,6} .*|</?[\w -]+>|[\W_]*|(?:\S+ ){0,3}\S+:[*_]*|\*\*[^*.]+\*\*")
_ABBREVIATION = r"(?<!\b[eE]\.g)(?<!\b[iI]\.e)(?<!\bvs)(?<!\b[MD][rs])(?<!\bMrs)(?<!\b[A-Za-z])"
_END_OF_SENTENCE = re.compile(
    rf"(?:{_ABBREVIATION}\.|[!?])[\"'”)*]*(?=\s+[^\sa-z]|\s*\n)|[。！？]|:(?=[ \t]*\n)"
    r"|(?<=[^\s,])(?=[ \t]*\n\s*[A-Z][a-z]*(?: |:))"
)


@dataclass(frozen=True, slots=True)
class Rule:
    text: str
    """On one line, without its bullet."""
    start: int
    end: int
    """Where it stands in the prompt, with its bullet."""


def rules_of(prompt: str) -> list[Rule]:
    rules = []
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
