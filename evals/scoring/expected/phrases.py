"""Where an expected phrase or list stands in a reply, in any of its spellings."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from evals.scoring.expected.languages import Language
from evals.scoring.expected.reply import Reply, initial_of
from evals.scoring.expected.words import Word, is_same, unit_of

_TITLES = frozenset(
    ["sir", "dame", "mr", "mrs", "ms", "dr", "professor", "king", "queen", "president"]
)
_PLACES_AND_TIMES = frozenset(["in", "on", "at", "from", "during"])
_MOST_JOINED = 5
_NEW_ITEM = re.compile(r"[;\n]\s*[-•]|;|\n\n")

_ITEM_GAP = r"[\"']?(?: ?\([^()]{0,60}\))?(?:[\s,;•/-]|\b(?:%s)\b)+[\"']?"
_ASKS_FOR_ORDER = re.compile(
    r"\b(?:sort|rank|arrange|sequence|alphabetic|chronologic|ascending|descending|reverse"
    r"|(?:in|what|which)(?: \w+)? order\b(?! #?\d)|order (?:the|these)|reihenfolge|ordre|orden)",
    re.I,
)
_ONE_MORE = r"[\"']?(?:,? %s \w|, \w+(?: \w+)?(?:,| %s |\.?$))"


class Mention(NamedTuple):
    """The positions of a reply's words."""

    first: int
    last: int


def mentions_of(wanted: Sequence[Word], reply: Reply) -> list[Mention]:
    """Find the words together and in order, or in another order that means the same."""
    wanted = essential(wanted, reply.language)
    found = list(_in_order(wanted, reply))
    return found or list(_reordered(wanted, reply))


def essential(words: Sequence[Word], language: Language) -> list[Word]:
    """Leave out articles, a possessive, a title before a full name, and the "in" of "in 1998"."""
    kept = [word for word in words[:-1] if not _is_article(word, language)] + list(words[-1:])
    for before, word in pairwise(words):
        if word.key == "s" and word.start == before.end + 1 and len(before.key) > 1:
            kept.remove(word)
    if len(kept) > 2 and kept[0].key in _TITLES and kept[2].is_capitalised:
        kept = kept[1:] if len(kept[2].key) > 4 else kept
    if len(kept) > 1 and kept[0].text.lower() in _PLACES_AND_TIMES:
        is_name = kept[1].is_capitalised and kept[0].text.islower()
        kept = kept[1:] if is_name or kept[1].number else kept
    if all(language.is_minor(word.key) for word in kept):  # as in "The Who"
        return list(words)
    return kept


def _is_article(word: Word, language: Language) -> bool:
    is_letter = word.text == "A" and word.start > 0
    return word.key in language.articles and not is_letter


def _in_order(wanted: Sequence[Word], reply: Reply) -> Iterator[Mention]:
    for first in reply.by_initial.get(initial_of(wanted[0]), ()):
        last = _match_from(first, wanted, reply)
        if last is not None:
            yield Mention(first, last)


def _match_from(position: int, wanted: Sequence[Word], reply: Reply) -> int | None:
    """Match the words from this position on, and return the position of the last."""
    words, done = reply.words, 0
    while done < len(wanted):
        if position >= len(words):
            return None
        is_adjacent = done and wanted[done].start - wanted[done - 1].end <= 1
        if is_adjacent and _is_apart(words[position - 1], words[position], reply):
            return None
        if is_same(wanted[done], words[position], reply.language) or (
            done and wanted[done - 1].number and _is_same_unit(wanted[done], position, reply)
        ):
            taken = (1, 1)
        elif joined := _joined(wanted[done:], words[position : position + _MOST_JOINED], reply):
            taken = joined
        elif done and _may_stand_between(position, wanted, reply):
            taken = (0, 1)
        else:
            return None
        done, position = done + taken[0], position + taken[1]
    return position - 1


def _is_apart(before: Word, word: Word, reply: Reply) -> bool:
    gap = reply.text[before.end : word.start]
    if gap in (" ", "\n"):
        return False
    return word.start not in reply.sentence_at(before.start) or bool(_NEW_ITEM.search(gap))


def _is_same_unit(wanted: Word, position: int, reply: Reply) -> bool:
    return unit_of(wanted, reply.language) == unit_of(reply.words[position], reply.language)


def _joined(wanted: Sequence[Word], found: Sequence[Word], reply: Reply) -> tuple[int, int] | None:
    """Count the words of each side that spell the same, as "U.S.A." and "USA" do."""
    for whole, parts in ((wanted[0], found), (found[0], wanted)):
        if not whole.key.startswith(parts[0].key):
            continue
        spelled = parts[0].key
        for count, (before, part) in enumerate(pairwise(parts[:_MOST_JOINED]), 2):
            is_word = len(before.key) > 1 and reply.language.is_minor(before.key)
            is_article = before.text == "a" and len(part.key) > 1
            if is_word or is_article or (before.number and part.number):
                break
            spelled += part.key
            if spelled == whole.key:
                return (1, count) if parts is found else (count, 1)
    return None


def _may_stand_between(position: int, wanted: Sequence[Word], reply: Reply) -> bool:
    """Return whether a word changes nothing: an article, a "was", a middle initial or nickname."""
    word, language = reply.words[position], reply.language
    if word.key in language.links or word.key == "s" or _is_article(word, language):
        return not wanted[0].number and not _starts_a_compound(word, reply)
    around = reply.text[word.start - 1 : word.start] + reply.text[word.end : word.end + 1]
    is_initial = len(word.text) == 1 and all(len(one.text) > 1 for one in wanted)
    return word.is_capitalised and (around == '""' or (is_initial and around == " ."))


def _starts_a_compound(word: Word, reply: Reply) -> bool:
    return reply.text.startswith("-", word.end) and reply.text[word.start - 1] == " "


def _reordered(wanted: Sequence[Word], reply: Reply) -> Iterator[Mention]:
    """Find "Perry, Matthew" for "Matthew Perry", and "structure of DNA" for "DNA structure"."""
    if not 2 <= len(wanted) <= 4 or any(word.number or word.is_symbol for word in wanted):
        return
    keys = [word.key for word in wanted]
    if any(word.key != "of" and initial_of(word) not in reply.by_initial for word in wanted):
        return
    if "of" in keys[1:-1]:
        middle = keys.index("of")
        yield from _together([*wanted[middle + 1 :], *wanted[:middle]], reply)
    elif not any(map(reply.language.is_minor, keys)):
        of = Word("of", "of", 0, 0)
        yield from _together([wanted[-1], of, *wanted[:-1]], reply)
        is_name = len(wanted) == 2 and all(word.is_capitalised for word in wanted)
        has_comma = wanted[1].start - wanted[0].end > 1
        for cut in range(1, len(wanted)):
            for mention in _together([*wanted[cut:], *wanted[:cut]], reply):
                found = reply.words[mention.first : mention.last + 1]
                is_turned = is_name or has_comma or reply.text[found[0].end] == ","
                goes_on = re.match(" [A-Z]", reply.text[found[-1].end :][:2])
                if is_turned and not goes_on and all(word.is_capitalised for word in found):
                    yield mention


def _together(wanted: Sequence[Word], reply: Reply) -> Iterator[Mention]:
    """Find words in an order that is not the expected text's, within one sentence."""
    return _in_order([word._replace(start=0, end=0) for word in wanted], reply)


def list_items(text: str, words: Sequence[Word], language: Language) -> list[list[Word]]:
    """Split the words of an expected list at its commas and its "and"."""
    items: list[list[Word]] = [[]]
    for word in words:
        is_and = word.key in ("and", language.and_word)
        if is_and or (items[-1] and re.search("[,;、]", text[items[-1][-1].end : word.start])):
            items.append([])
        if not is_and:
            items[-1].append(word)
    return [item for item in items if item]


def mentions_of_list(items: Sequence[list[Word]], has_and: bool, reply: Reply) -> list[Mention]:
    """Find all the items side by side. Their order counts if it may be what was asked for."""
    at: dict[int, list[tuple[int, Mention]]] = {}
    for index, item in enumerate(items):
        for mention in mentions_of(item, reply):
            at.setdefault(mention.first, []).append((index, mention))
    is_series = not has_and and all(item[0].number for item in items)
    keeps_order = is_series or bool(_ASKS_FOR_ORDER.search(reply.question))
    starts, found = sorted(at), []
    for begin, first in enumerate(starts):
        left, last = list(range(len(items))), None
        for start in starts[begin : begin + 3 * len(items)]:
            if last is not None and start <= last:
                continue
            allowed = left[:1] if keeps_order else left
            fitting = [(index, mention) for index, mention in at[start] if index in allowed]
            if not fitting or (last is not None and not _are_neighbours(last, start, reply)):
                break
            index, mention = max(fitting, key=lambda pair: pair[1].last)
            left.remove(index)
            last = mention.last
        if not left and last is not None:
            found.append(Mention(first, last))
    return found


def _are_neighbours(last: int, first: int, reply: Reply) -> bool:
    language = reply.language
    joining = "|".join(sorted({"and", "then", "、", "和", language.and_word, *language.articles}))
    gap = reply.text[reply.words[last].end : reply.words[first].start]
    return len(gap) < 100 and bool(re.fullmatch(_ITEM_GAP % joining, gap.replace("、", ","), re.I))


def list_goes_on(mention: Mention, reply: Reply) -> bool:
    """Return whether the reply's list has a further item before or after these."""
    words, text, and_word = reply.words, reply.text, reply.language.and_word
    first, last = words[mention.first], words[mention.last]
    is_closed = any(word.key == and_word for word in words[mention.first : mention.last])
    one_more = re.compile(_ONE_MORE % (and_word, and_word))
    if text.startswith("\n- ", last.end) or (not is_closed and one_more.match(text, last.end)):
        return True
    if not mention.first:
        return False
    before = words[mention.first - 1]
    gap = text[before.end : first.start]
    if gap == "\n- ":
        return text.startswith("- ", text.rfind("\n", 0, before.start) + 1)
    is_alike = (before.is_capitalised, not before.number) == (last.is_capitalised, not last.number)
    is_opener = before.key in ("sure", "yes", "well", "so", "order", "okay")
    return gap == ", " and is_alike and not is_opener
