"""Whether a reply gives the words that it mentions as its answer, or denies or doubts them."""

import re
from functools import cache
from typing import NamedTuple

from evals.scoring.expected.doubt import CONTEXT, is_in_doubt
from evals.scoring.expected.languages import ENGLISH, Language, negations_for
from evals.scoring.expected.reply import Reply
from evals.scoring.outcome import Fit
from evals.scoring.wording import CORRECTION


class Stance(NamedTuple):
    fit: Fit
    verb: str
    """Completes "the answer ... it"."""


GIVES = Stance(Fit.HOLDS, "gives")
DENIES = Stance(Fit.FAILS, "denies")
GUESSES = Stance(Fit.FAILS, "guesses at")
WITHDRAWS = Stance(Fit.FAILS, "takes back")
MAY_DENY = Stance(Fit.NEAR_MISS, "may deny")
DOUBTS = Stance(Fit.NEAR_MISS, "does not commit to")
OFFERS = Stance(Fit.NEAR_MISS, "gives an alternative to")

_CLAUSE_START = re.compile(
    r"[,;:()—、=]|\s[-–]\s|\b(?:but|then|however|because|since|although|though|so|while|whereas|and"
    r"|sondern|aber|mais|sino|pero|ma|mas|maar|но|а)\s",
    re.I,
)
_QUOTED = re.compile(r"\"\w[^\"]{0,80}\"|(?<!\w)'\w[^']{0,80}'(?!\w)")
_MAIN_VERB = re.compile(r"(?<!not )\b(?:is|are|was|were|has|have)\b", re.I)
_BELIEF = re.compile(
    r"\b(?:think|believe|sure|certain|know|true|say|confirm|verify|tell|evidence|record|sign"
    r"|indication|case|seem|appear|look|mean|glaube|denke|pense|crois|creo)s?\b",
    re.I,
)
_NO_DENIAL = re.compile(
    r"\b(?:not (?:only|just|until|to worry|surprisingly)|do not worry|no (?:doubt|problem|worries)"
    r"|without (?:a )?doubt|no(?:ne)? other than|nicht nur|pas seulement|no s[oó]lo)\b",
    re.I,
)
_DENIAL_BEFORE = re.compile(
    r"(?:\b(?:rather than|instead of|unlike|other than|except(?: for)?|any\w+ but|apart from"
    r"|(?:fail(?:ed|s)?|unable|yet|refused?) to(?: be)?|rul(?:es?|ed) out|far from|wrong to say"
    r"|(?:false|untrue|a myth|misconception) that(?: \w+){0,6}|confused with)"
    r"(?: the| an?)? [\"']?|\b(?:has|have|is|was) not, [^,]{1,40}, (?:been )?"
    r"|\b(?:non[ -]|un-|anti-)|(?:不是|并非|没有?|尚未|还未|未|不)(?:在|被)?|(?:^| )(?:안|못) )$",
    re.I,
)
_DENYING_SUBJECT = re.compile(
    r" ?(?:nothing|nobody|none of|no)(?: \w+){0,3} (?:has|have|is|are|was|were)(?: been)? $", re.I
)
_DENIAL_AFTER = re.compile(
    r"[\"')]?(?:(?: (?:is|was|would be|can be|ist|est|es))?"
    r" (?:wrong|incorrect\w?|false|ruled out|a mistake|falsch|faux)\b(?! \w)"
    r"|(?: (?:is|was|would be)) (?:the wrong|an? (?:wrong|incorrect)|not (?:correct|right|it)\b"
    r"|not the (?:\w+ )?answer)|[:?] (?:no|false|not yet|nope)(?:[.!,\n]|$)|\": false"
    r"|(?: (?:ist|war) (?:es|er|sie))? nicht[.,!]| değil| (?:में |से )?नहीं"
    r"|で[はも]?(?:ありません|ない|なく)|じゃ(?:ない|ありません)|(?:され|し)て?い?(?:ません|ない)"
    r"|[이가은는]? ?(?:아니|아닙|아닌)|(?:되|하)?지 않)",
    re.I,
)
_NEGATED_VERB = re.compile(
    r"[\"')]? (?:(?:is|are|was|were|has|have|does|did|can|will) (?:not|never|no longer)(?! only)"
    r"|(?:ist|wurde|is) (?:nicht|niet)|n'(?:est|a) pas|no (?:es|está|fue)|non è|não (?:é|foi)"
    r"|не)\b",
    re.I,
)
_GUESSING = re.compile(
    r"\b(?:either|one of|maybe|perhaps|possibly|probably|could|might|may|not sure|guess|entweder"
    r"|soit)\b",
    re.I,
)
_OPTIONS = re.compile(
    r"\btorn between[^.]*$"
    r"|\b(?:possib(?:le \w+|ilities)|options|candidates|guesses|one of(?: these| the following)?)"
    r"(?: (?:are|include)\b:?|:)[^.]*$",
    re.I,
)
_GLOSS_AFTER = re.compile(r" \(or [^()?]{1,40}\)|, or [^,]{1,40}, (?:is|are|was) ")
"""Another name for the same thing, as in "Ghent (or Gent)" and "Lignite, or brown coal, is"."""
_ALSO_CALLED = re.compile(
    r"\b(?:known as|called|referred to as|termed|named|spel(?:led|t)|or simply|or just|or more)\b",
    re.I,
)


class _Cues(NamedTuple):
    negation: re.Pattern[str]
    or_before: re.Pattern[str]
    or_after: re.Pattern[str]


@cache
def _cues(language: Language) -> _Cues:
    words = negations_for(language)
    word = f"(?:{language.or_word}|or|oder|eller|veya|или)"
    minor = "|".join(sorted(language.articles | language.others))
    between = rf"(?: (?:{minor}|maybe|perhaps|possibly|else|even|(?:it|they) \w+(?: be| been)?))"
    item = r"[^\s,.;:()]+(?: [^\s,.;:()]+){0,2}"
    return _Cues(
        re.compile(rf"\b(?:{'|'.join(sorted(words))})\b", re.I),
        re.compile(rf"(?:\b{word}{between}{{0,3}} [\"'$]?|或者?|还是|또는 )$", re.I),
        re.compile(rf"[\"']?(?:(?:, {item}){{0,8}},? \(?{word} |或|还是| 또는)", re.I),
    )


def stance_on(reply: Reply, start: int, end: int) -> Stance:
    """Tell how the reply treats the characters from `start` to `end`."""
    text = reply.text
    lead = text[max(start - CONTEXT, reply.sentence_at(start).start) : start]
    rest = text[end : min(end + CONTEXT, reply.sentence_at(end - 1).stop)]
    own_words = _NO_DENIAL.sub("", _QUOTED.sub("title", lead))
    clause = _CLAUSE_START.split(own_words)[-1]
    following = text[end : end + CONTEXT]
    if _DENIAL_BEFORE.search(own_words[-60:]) or _DENIAL_AFTER.match(following):
        return DENIES
    negated = _negated(reply, clause)
    if negated:
        return negated
    if CORRECTION.search(following):
        return WITHDRAWS
    alternative = _alternative(reply, start, lead, rest)
    if alternative:
        return alternative
    if _NEGATED_VERB.match(rest) and not _asks_for_a_negative(reply):
        return MAY_DENY
    return DOUBTS if is_in_doubt(reply, start, end, lead, clause) else GIVES


def _negated(reply: Reply, clause: str) -> Stance | None:
    """Tell whether a negation earlier in the clause reaches its end."""
    if _DENYING_SUBJECT.match(clause):
        return DENIES
    negations = list(_cues(reply.language).negation.finditer(clause))
    if not negations:
        return None
    negation, between = negations[-1][0].lower(), clause[negations[-1].end() :]
    words = re.findall(r"\w+", between.lower())
    major = [word for word in words if not reply.language.is_minor(word)]
    if _BELIEF.search(between):
        return DENIES
    if negation in ("no", "without") and reply.language is ENGLISH:
        is_near = words[:1] == ["longer"] or set(words) <= ENGLISH.articles
        return DENIES if is_near else None
    if _MAIN_VERB.search(between) and (major or _asks_for_a_negative(reply)):
        return None  # as in "the country that has not signed is Peru"
    return DENIES if len(major) <= 1 and len(words) <= 4 else MAY_DENY


def _alternative(reply: Reply, start: int, lead: str, rest: str) -> Stance | None:
    """Tell whether the words are one of several that are offered."""
    cues = _cues(reply.language)
    has_slash = re.search(r"(?<![\w/.])[^\W\d]{2,}/$", lead[-30:]) or re.match(r"/[^\W\d]{2}", rest)
    if has_slash and reply.text[start].isalpha():
        return OFFERS
    if not (cues.or_before.search(lead[-40:]) or cues.or_after.match(rest)):
        return OFFERS if _OPTIONS.search(reply.text, max(start - CONTEXT, 0), start) else None
    if _GUESSING.search(lead) or _GUESSING.search(rest[:30]):
        return GUESSES
    is_bracketed = lead.endswith("(or ") and rest.startswith(")")
    is_between_commas = lead.endswith(", or ") and re.match(", (?:is|are|was) ", rest)
    is_gloss = _GLOSS_AFTER.match(rest) or is_bracketed or is_between_commas
    is_other_name = is_gloss and not re.search(r"\d", lead[-20:] + reply.text[start] + rest[:20])
    return None if is_other_name or _ALSO_CALLED.search(lead + rest[:20]) else OFFERS


def _asks_for_a_negative(reply: Reply) -> bool:
    return any(word.key in reply.language.negations for word in reply.asked)
