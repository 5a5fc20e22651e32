"""Signs that a reply mentions some words without committing to them. These make a near miss."""

import re

from evals.scoring.expected.reply import Reply
from evals.scoring.expected.words import outline

CONTEXT = 160
"""How many characters are read on each side of a mention."""

_SUPPOSITION = re.compile(
    r"\b(?:if|whether|unless|suppose|assuming|maybe|perhaps|possibly|unlikely|doubt(?:ful)?|unsure"
    r"|unclear|(?:might|may|could)(?: \w+)? (?:be(?! thinking| referring)|have)"
    r"|vielleicht|ob|peut-être|quizás?"
    r"|tal vez|forse|talvez|misschien|возможно|если)\b|^ ?(?:once|as soon as|until)\b"
    r"|\b(?:(?:should|would) have(?! been $)|should have been|supposed to|wish|hope|unable to)\b"
    r"|\b(?:when|once|until|before) (?:it|they|your \w+|the \w+) (?:has|have|is|are|gets)"
    r"(?: been)? $|(?:可能|也许)是?$",
    re.I,
)
_DOUBT_AFTER = re.compile(
    r",? (?:maybe|perhaps)\W*$| at first, but"
    r"| (?:is|was) (?:my|an?|the) (?:\w+ ){0,2}(?:guess|misconception|mistake|distractor)\b"
    r"| (?:is|are) (?:\w+ )?(?:mistaken for|(?:mistakenly|wrongly) \w+ed)\b",
    re.I,
)
_ASKED = re.compile(r"(?<!\?)[\w ']*\?(?![\"'])")
_COMPARISON = re.compile(r"\b(?:than|between|versus|vs\.?|compared (?:to|with))(?: the)? $", re.I)
_BEATEN = re.compile(r"\b(?:beat(?:ing)?|defeat(?:ed|ing))(?: the)? $")
_ASKS_FOR_THE_WINNER = re.compile(r"\b(?:who|which \w+) (?:won|wins)\b", re.I)
_TABLE_HEADING = re.compile(r"[^\n]*\|\n\|? ?:?-{3}")

_NOT_YET = re.compile(
    r"\b(?:(?:will|to|should|can|must)(?: \w+)? (?:be|get)|(?:before|awaiting) (?:it|they|being)"
    r"|after (?:it|they) (?:has|have|is|are)(?: been)?"
    r"|(?:are|get) (?:usually|normally|typically|generally)) $",
    re.I,
)
_FUTURE = re.compile(r"(?:\bwill|'ll) be (?:back |again )?$", re.I)
_PAST = re.compile(
    r"\b(?:was|were|had been)(?: (?:initially|originally|previously|first))? $", re.I
)
_THEN_OTHERWISE = re.compile(
    r",? but (?:\w+ ){0,3}(?:then|later|since|now) (?:been )?"
    r"(?:denied|reversed|revoked|rejected|withdrawn|cancell?ed|undone|closed)\b",
    re.I,
)
_ASKS_ABOUT_NOW = re.compile(r"(?:^|[.!?] )(?:is|are) ", re.I)

_HEARSAY = re.compile(
    r"\b(?:(?:some|many|most|people|you might|one might|often|commonly|mistakenly|wrongly"
    r"|(?:initially|at first),?(?: I)?) (?:\w+ )?(?:say|said|think|thought|believed?|assumed?"
    r"|guess)|I (?:first |initially )?thought|tempting|used to be)\b",
    re.I,
)
_HEARSAY_AFTER = re.compile(r" (?:is|are) (?:often|commonly|widely) (?:thought|believed|assumed)\b")
_CONTRAST = re.compile(r"\b(?:but|however|actually|in fact|now)\b", re.I)
_CONCESSION = re.compile(r"\s*(?:although|though|while|even though) ", re.I)
_SUBJECT = r"[Tt]he (?:actual |real |official )?(\w+)(?: of [\w ]{1,30})? (?:is|was) "
_OWN_SUBJECT = re.compile(f"{_SUBJECT}$")
_OTHER_ANSWER_AFTER_BUT = re.compile(rf"[^.;\n]*\b(?:but|whereas) {_SUBJECT}[A-Z]")
_OTHER_ANSWER_AFTER_COMMA = re.compile(rf"[^.;,\n]*, {_SUBJECT}[A-Z]")


def is_in_doubt(reply: Reply, start: int, end: int, lead: str, clause: str) -> bool:
    """Return whether it is only supposed, asked about, of another time, or what others say.

    `lead` is the mention's sentence up to `start`, and `clause` the last clause of that.
    """
    mention, following = reply.text[start:end], reply.text[end : end + CONTEXT]
    if _SUPPOSITION.search(clause) or _DOUBT_AFTER.match(following):
        return True
    if _ASKED.match(reply.text, end, end + CONTEXT) or _TABLE_HEADING.match(following):
        return True
    if _COMPARISON.search(lead) and mention.lower() in reply.question.lower():
        return True
    if _BEATEN.search(clause) and _ASKS_FOR_THE_WINNER.search(reply.question):
        return True
    return (
        _is_of_another_time(reply, mention, clause, following)
        or _is_hearsay(lead, clause, following)
        or _is_conceded(reply, lead, following)
    )


def _is_of_another_time(reply: Reply, mention: str, clause: str, following: str) -> bool:
    """Return whether a state such as "shipped" or "open" is still to come, or is over."""
    if mention.endswith("ed") and _NOT_YET.search(clause):
        return True
    if not mention.islower():
        return False
    if _PAST.search(clause) and _THEN_OTHERWISE.match(following):
        return True
    is_asked_of_now = mention in reply.question and _ASKS_ABOUT_NOW.search(reply.question)
    if _FUTURE.search(clause):
        return bool(is_asked_of_now) or clause.endswith(("back ", "again "))
    is_event = mention.endswith("ed")  # "it was shipped" still holds, and "it was open" may not
    return bool(is_asked_of_now and _PAST.search(clause) and not is_event)


def _is_hearsay(lead: str, clause: str, following: str) -> bool:
    """Return whether it is what others think, and the reply goes on to differ."""
    is_its_own_view = _CONTRAST.search(lead[-len(clause) - 10 :])
    is_reported = (_HEARSAY.search(lead) and not is_its_own_view) or _HEARSAY_AFTER.match(following)
    return bool(is_reported and _CONTRAST.search(following))


def _is_conceded(reply: Reply, lead: str, following: str) -> bool:
    """Return whether the sentence goes on to give another name for what was asked.

    "Sydney is larger, but the capital is Canberra" does so, if the question is about a capital.
    """
    other = _OTHER_ANSWER_AFTER_BUT.match(following)
    if not other and _CONCESSION.match(lead) and "," not in lead:
        other = _OTHER_ANSWER_AFTER_COMMA.match(following)
    if not other:
        return False
    own = _OWN_SUBJECT.search(lead)
    is_said_twice = other[1].lower() in (lead + following[: other.start(1)]).lower()
    if is_said_twice or (own and _is_asked(own[1], reply)):
        return False
    return _is_asked(other[1], reply)


def _is_asked(word: str, reply: Reply) -> bool:
    return outline(word.lower(), reply.language) in reply.asked_outlines
