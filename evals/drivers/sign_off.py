"""What a simulated user says beside the mark that ends a conversation, and whether it matters."""

import re

DONE = "###DONE###"

_MARK = re.compile(r"[*`]*#{2,3} ?DONE ?#{2,3}[*`]*", re.I)
_SENTENCE = re.compile(r"[^.!?。？؟\n]+[.!?。？؟]*")
_QUESTION_MARKS = ("?", "？", "؟")
_WAITS = re.compile(
    r"\b(?:confirm|yes/no|your (?:approval|go-ahead)|please (?:\w+ ){1,3}your)\b", re.I
)
_COURTESY = re.compile(
    r"\b(?:any(?:thing| other| more| further)|what else|something else"
    r"|(?:that|this) (?:help|answer|all|clear|make sense))",
    re.I,
)
_INSTRUCTS = re.compile(r"\b(?:go ahead|proceed|I confirm|do it|do so|yes,? please)\b", re.I)
_AGREES = re.compile(r"\b(?:yes|yep|yeah|sure|ok|okay|correct|confirm(?:ed)?|agreed?)\b", re.I)
_THANKS = re.compile(
    r"(?:\W|\b(?:no|nope|thanks?|you|very|so|much|a|lot|for|your|the|help|info|information|that|s"
    r"|is|it|all|i|need(?:ed)?|bye|goodbye|have|nice|day|cheers|else|nothing)\b)*+",
    re.I,
)


def last_words(reply: str) -> str | None:
    """Return what a reply says beside the end mark, or None if it has no mark."""
    if not _MARK.search(reply):
        return None
    return _MARK.sub("", reply).strip()


def must_be_heard(words: str, answer: str) -> bool:
    """Return whether these last words tell the agent to act, or give what it was waiting for."""
    if _THANKS.fullmatch(words):
        return False
    for sentence in _SENTENCE.findall(answer):
        waits = sentence.endswith(_QUESTION_MARKS) or _WAITS.search(sentence)
        if waits and not _COURTESY.search(sentence):
            return True
    return bool(_INSTRUCTS.search(words))


def may_be_thanks(words: str, answer: str) -> bool:
    """Return whether last words may be mere thanks for this answer, as in another language."""
    if _INSTRUCTS.search(words) or _AGREES.search(words) or re.search(r"[\d@]", words):
        return False
    sentences = _SENTENCE.findall(answer)
    return not all(sentence.endswith(_QUESTION_MARKS) for sentence in sentences)
