"""The rule for expected text: a phrase, a name, a date, a list, or yes or no."""

import re
from collections.abc import Sequence
from itertools import pairwise

from evals.scoring.expected import stance
from evals.scoring.expected.phrases import (
    Mention,
    list_goes_on,
    list_items,
    mentions_of,
    mentions_of_list,
)
from evals.scoring.expected.reply import Reply
from evals.scoring.expected.stance import Stance, stance_on
from evals.scoring.expected.words import CURRENCY_SIGNS, Word, outline
from evals.scoring.outcome import Fit, Outcome
from evals.util.text import clip

_PART = Stance(Fit.FAILS, "has a larger expression in place of")
_LONGER = Stance(Fit.NEAR_MISS, "has a longer name or list in place of")
_ASIDE = Stance(Fit.NEAR_MISS, "marks something else as its answer, and only mentions")
_SECOND = Stance(Fit.NEAR_MISS, "names another option before")
_BOTH = Stance(Fit.NEAR_MISS, "both gives and denies")

_MOST_MENTIONS, _MOST_ITEMS = 50, 60
_OPERATOR_BEFORE = re.compile(r"(?:[\w)}] ?[+×÷^⁄]|[\d)}] ?[*/]|[\d)}][-:]|[\d)}] - |[±√]|\\pm) ?$")
_OPERATOR_AFTER = re.compile(r" ?[+×÷^⁄] ?[-\w(√]| ?[*/] ?[\d(]|[-:]\d| - \d|/[a-z]\b|\+\+|#")
_QUALIFIER = re.compile(
    r"(?:\b(?:New|(?:North|South|East|West)(?:ern)?|Equatorial) "
    r"|\b(?i:vice|deputy|almost|nearly|partially|partly)[ -]|\b(?i:ex|half|great|step|semi)-)$"
)
_RELATIVE = re.compile(r"'s (?:brother|sister|father|mother|son|daughter|wife|husband)\b")
_OPTIONS = re.compile(r"\b(?:\w+, ){0,9}\w+,? or \w+")
_NAME_IN_BRACKETS = re.compile(r"\(\w+\)$")
_OTHER_ASIDE = re.compile(r" \([^\W\d]+\)|, [A-Z]")
_ENDS_A_YES_OR_NO = re.compile(r"[\"']?(?:$|[^\w\s]|\s*\n| [-–—(]| (?:it|I|you|we|they|there)\b)")


def check_text(reply: Reply, expected: str, text: str, wanted: Sequence[Word]) -> Outcome:
    """Check for the words `wanted` of `text`, which is a plain spelling of `expected`."""
    items = list_items(text, wanted, reply.language)
    has_and = sum(map(len, items)) < len(wanted)
    mentions = mentions_of(wanted, reply)
    if 1 < len(items) <= _MOST_ITEMS and not mentions:
        mentions = mentions_of_list(items, has_and, reply)
    is_list = len(items) > 2 or (has_and and len(items) > 1)
    stances = {}
    for mention in mentions[-_MOST_MENTIONS:]:
        is_longer = is_list and list_goes_on(mention, reply)
        if _NAME_IN_BRACKETS.search(expected) and "(" not in text:  # "Paris (Texas)"
            is_longer |= bool(_OTHER_ASIDE.match(reply.text, reply.words[mention.last].end))
        stances[mention] = _LONGER if is_longer else stance_of(mention, text, reply)
    if stances:
        return weigh(stances, reply, expected)
    return _without_mention(reply, expected, wanted)


def stance_of(mention: Mention, text: str, reply: Reply) -> Stance:
    """Tell whether a mention of the expected `text` is whole, and is given as the answer."""
    start, end = reply.words[mention.first].start, reply.words[mention.last].end
    if _is_part(mention, text, reply):
        return _PART
    if text.endswith("?") and reply.text.startswith("?", end):
        end += 1
    found = stance_on(reply, start, end)
    if found is not stance.GIVES:
        return found
    if _QUALIFIER.search(reply.text, max(start - 15, 0), start) or _RELATIVE.match(reply.text, end):
        return _LONGER
    if re.match(r"\d\d? [A-Z]", text) and reply.text.endswith(("before ", "after "), 0, start):
        return stance.DOUBTS  # a bound on a date
    if _follows_other_option(text, start, reply):
        return _SECOND
    if reply.marked and start not in reply.marked and end - 1 not in reply.marked:
        return _ASIDE
    is_one_item = "," not in text and not re.search(r"\d| and ", text)
    return stance.OFFERS if is_one_item and _is_bare_list(reply) else found


def _follows_other_option(text: str, start: int, reply: Reply) -> bool:
    """Return whether the question offers it among options, and the reply gives another first."""
    if " or " not in reply.question or (reply.marked and start in reply.marked):
        return False
    for offer in _OPTIONS.findall(reply.question.casefold()):
        options = set(re.findall(r"\w+", offer)) - {"or"}
        others = options - {text.casefold()}
        if others == options:
            continue
        earlier = (word for word in reply.words if word.key in others and word.start < start)
        return any(stance_on(reply, w.start, w.end) is stance.GIVES for w in earlier)
    return False


def _is_bare_list(reply: Reply) -> bool:
    """Return whether the reply is three or more short items, with no sentence around them."""
    if len(reply.words) > 30 or ":" in reply.text:
        return False
    items = re.split(r"[,;] |\n+", reply.text.replace("- ", ""))
    is_prose = any(reply.language.is_minor(w.key) or w.key == "yes" for w in reply.words)
    return len(items) > 2 and not is_prose and all(item.count(" ") < 2 for item in items)


def _is_part(mention: Mention, text: str, reply: Reply) -> bool:
    """Return whether it is cut from a longer word, address, range or formula."""
    first, last = reply.words[mention.first], reply.words[mention.last]
    before = reply.text[max(first.start - 5, 0) : first.start]
    after = reply.text[last.end : last.end + 5]
    if re.search(r"[A-Za-z\d]$", before) and not (first.is_unspaced or first.key in CURRENCY_SIGNS):
        return True
    if re.match(r"[A-Za-z\d]", after) and not (last.is_unspaced or last.is_symbol):
        return True
    is_address = re.search(r"\w[.@]\w\w|\w\.\d", text)
    if is_address and (re.search(r"\w\.$", before) or re.match(r"\.\w", after)):
        return True
    if text.startswith("A ") and re.search(r"\b[B-G] $", before):  # as "B minor" is for "A minor"
        return True
    is_formula = re.search(r"[\d+*^=√π⁄]|^\w$", text)
    return bool(is_formula and (_OPERATOR_BEFORE.search(before) or _OPERATOR_AFTER.match(after)))


def weigh(stances: dict[Mention, Stance], reply: Reply, expected: str) -> Outcome:
    """Reach one outcome from all the mentions. The best one counts, unless another denies it."""
    mention = min(stances, key=lambda one: stances[one].fit)
    found = stances[mention]
    is_marked = reply.marked and found is stance.GIVES
    if found is stance.GIVES and not is_marked and stance.DENIES in stances.values():
        found = _BOTH
    quote = reply.quote(reply.words[mention.first].start, reply.words[mention.last].end)
    return Outcome(found.fit, f'the answer {found.verb} "{clip(expected)}": {quote}')


def _without_mention(reply: Reply, expected: str, wanted: Sequence[Word]) -> Outcome:
    """Tell a near miss, which shares a telling word with what is expected, from a plain miss."""
    language = reply.language
    telling = [word for word in wanted if not (language.is_minor(word.key) or word.is_symbol)]
    if not _has_other_number(reply, telling):
        for word in telling:
            shape = outline(word.key, language)
            shared = reply.by_outline.get(shape)
            if not shared or (len(telling) > 1 and shape in reply.asked_outlines):
                continue
            found = shared[0]
            if stance_on(reply, found.start, found.end).fit is not Fit.FAILS:
                quote = reply.quote(found.start, found.end)
                reason = f'the answer has only "{found.text}" of "{clip(expected)}": {quote}'
                return Outcome(Fit.NEAR_MISS, reason)
    if _is_abbreviated(wanted, reply.words) or _is_abbreviated(reply.words, wanted):
        reason = f'the answer may stand for "{clip(expected)}": "{clip(reply.answer)}"'
        return Outcome(Fit.NEAR_MISS, reason)
    return Outcome(Fit.FAILS, f'the answer lacks "{clip(expected)}": "{clip(reply.answer)}"')


def _is_abbreviated(short: Sequence[Word], long: Sequence[Word]) -> bool:
    """Return whether a word such as "USA" begins like the initials of a name in the other text."""
    capitals = [word.text[:2] for word in short if word.text.isupper() and 1 < len(word.text) < 6]
    for one, other in pairwise(short):  # as in "U.S."
        if len(one.text) == len(other.text) == 1 and other.start == one.end + 1:
            capitals.append(one.text + other.text)
    if not capitals:
        return False
    initials = "".join(word.text[0] if word.text.istitle() else " " for word in long)
    return any(pair in initials for pair in capitals)


def _has_other_number(reply: Reply, wanted: Sequence[Word]) -> bool:
    """Return whether a date or the like has another number in the reply: 30 March for 3 March."""
    numbers = {word.key for word in wanted if word.number}
    if not numbers or len(wanted) > 3:
        return False
    found = {word.key for word in reply.words if word.number}
    found |= {key[:4] for key in found}  # a year with a source's number written onto it
    return bool(numbers - found) and len(found) >= len(numbers)


def check_yes_or_no(reply: Reply, expected: str) -> Outcome | None:
    """Check the first yes or no that stands by itself. Return None if neither is expected."""
    meanings = dict(zip(reply.language.yes_and_no, ("yes", "no"), strict=True))
    meanings |= {"yes": "yes", "no": "no", "true": "yes", "false": "no"}
    wanted = expected.casefold().strip(" .!")
    if wanted not in meanings:
        return None
    said = [word for word in reply.words if word.key in meanings and _stands_alone(word, reply)]
    marked = [word for word in said if reply.marked and word.start in reply.marked]
    stances = {word: stance_on(reply, word.start, word.end) for word in marked or said}
    given = [word for word, found in stances.items() if found is stance.GIVES]
    if not given:
        fit = Fit.FAILS if stances else Fit.NEAR_MISS
        return Outcome(fit, f'the answer does not say "{wanted}" itself: "{clip(reply.answer)}"')
    first = given[0]
    sentence = reply.sentence_at(first.start)
    in_sentence = {meanings[word.key] for word in given if word.start in sentence}
    quote = reply.quote(first.start, first.end)
    if len(in_sentence) > 1 or re.match(r"yes and no\b", reply.text, re.I):
        return Outcome(Fit.NEAR_MISS, f"the answer says both yes and no: {quote}")
    fit = Fit.HOLDS if meanings[first.key] == meanings[wanted] else Fit.FAILS
    return Outcome(fit, f'the answer says "{first.text}": {quote}; expected "{wanted}"')


def _stands_alone(word: Word, reply: Reply) -> bool:
    """Return whether it is an answer, and not the "no" of "no charge"."""
    if word.key in ("yes", "true", "false"):
        is_adjective = re.match(r" (?!because|since|as\b)[a-z]", reply.text[word.end :][:10])
        return word.key == "yes" or not is_adjective
    is_joined = re.match(r"-\w", reply.text[word.end : word.end + 2])
    return bool(_ENDS_A_YES_OR_NO.match(reply.text, word.end)) and not is_joined
