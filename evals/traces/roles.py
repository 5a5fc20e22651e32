"""Telling an agent's callers apart by their prompts and tools, and naming them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile

from evals.core.messages import Message
from evals.util import jsontext

ONLY_ROLE = "agent"
"""The name of an agent's role if it has no other."""

_MOST_BRANCHES = 6
"""A prompt that goes on in more ways than this, most of them in one task alone, holds data."""
_WORDS_IN_A_NAME = 3
_FILLER = re.compile("you|your|are|is|a|an|the|to|of|for|and|in|on|with|that|who|helpful")
_END_OF_SENTENCE = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？：])|\s*\n\s*")
_MARK = re.compile(r"\{[a-z]+\}")
_HANDOFF = re.compile(r"(transfer|hand_?off)(_back)?_to_(?!human)", re.IGNORECASE)
_HANDOFF_ARGUMENTS = {
    "agent",
    "agent_name",
    "reason",
    "summary",
    "context",
    "task",
    "task_description",
}


@dataclass(frozen=True, order=True)
class Opening:
    """What a request begins with: its first message, with marks, and the names of its tools."""

    text: str
    tools: tuple[str, ...]


Uses = Mapping[Opening, set[tuple[str, int]]]
"""The task and the repeat of each trial that sent an opening."""


def is_handoff(name: str, arguments: Iterable[str]) -> bool:
    """Return whether a call passes the conversation to another role of the same agent.

    The names of its arguments tell `transfer_to_billing()` from `transfer_to_savings(amount=5)`.
    """
    if not _HANDOFF.match(name):
        return False
    return name.lower().endswith("agent") or _HANDOFF_ARGUMENTS.issuperset(arguments)


def opening_messages(messages: Sequence[Message]) -> list[Message]:
    """Return the messages of a request's system prompt, or else its first message."""
    return list(takewhile(lambda message: message.role == "system", messages)) or list(messages[:1])


def holds(message: Message, match: str) -> bool:
    """Return whether a role's `match` stands in a message, however its lines are broken."""
    return " ".join(match.split()) in " ".join(message.content.split())


def sentences_of(text: str) -> list[str]:
    return [sentence for sentence in _END_OF_SENTENCE.split(text.strip()) if sentence]


def name_roles(uses: Uses, declared: Iterable[str] = ()) -> dict[Opening, str]:
    """Group a run's openings into roles, and name each for what its prompt alone says."""
    by_tools = defaultdict(list)
    for opening in sorted(uses):
        by_tools[opening.tools].append(opening)
    groups = list(chain.from_iterable(_groups(alike, uses) for alike in by_tools.values()))
    taken = set(declared)
    if len(groups) == 1 and not taken:
        return dict.fromkeys(groups[0], ONLY_ROLE)

    telling = telling_sentences([[opening.text for opening in group] for group in groups])
    plain_names = [name_for(sentence) for sentence in telling]
    counts = Counter([*plain_names, *taken])
    names: dict[Opening, str] = {}
    for group, sentence, name in zip(groups, telling, plain_names, strict=True):
        if counts[name] > 1:
            name += "-" + jsontext.digest([sentence, group[0].tools])[:4]
        names |= dict.fromkeys(group, name)
    return names


def telling_sentences(roles: Sequence[Sequence[str]]) -> list[str]:
    """Choose for each role the first sentence that all of its prompts have, and no other role's."""
    shared = [_shared_sentences(prompts) for prompts in roles]
    counts = Counter(chain.from_iterable(map(set, shared)))
    chosen = []
    for sentences in shared:
        own = [sentence for sentence in sentences if counts[sentence] == 1]
        chosen.append(next(iter(own or sentences), ""))
    return chosen


def name_for(sentence: str) -> str:
    words = re.findall(r"[^\W_]+", _MARK.sub(" ", sentence).lower())
    telling = [word[:20] for word in words if not _FILLER.fullmatch(word)]
    return "-".join(telling[:_WORDS_IN_A_NAME]) or ONLY_ROLE


def match_for(sentence: str) -> str:
    """Return the sentence's longest stretch without a mark, which every such prompt holds."""
    return max(_MARK.split(sentence), key=len).strip()


def _shared_sentences(prompts: Sequence[str]) -> list[str]:
    first, *others = map(sentences_of, prompts)
    everywhere = set(first).intersection(*others)
    shared = [one for one in first if one in everywhere and name_for(one) != ONLY_ROLE]
    if shared:
        return shared
    columns = zip(*(prompt.split() for prompt in prompts), strict=False)
    same_start = takewhile(lambda words: len(set(words)) == 1, columns)
    return [" ".join(words[0] for words in same_start)]


def _groups(openings: list[Opening], uses: Uses) -> Iterator[list[Opening]]:
    """Read the openings word by word, and part them where they differ by more than data."""
    words = {opening: opening.text.split() for opening in openings}
    unread = [(openings, 0)]
    while unread:
        alike, position = unread.pop()
        branches = defaultdict(list)
        for opening in alike:
            branches[tuple(words[opening][position : position + 1])].append(opening)
        is_one_text = len(alike) == 1 or list(branches) == [()]
        if is_one_text or (len(branches) > 1 and _is_data(list(branches.values()), position, uses)):
            yield alike
        else:
            unread += [(branch, position + 1) for branch in branches.values()]


def _is_data(branches: Sequence[Sequence[Opening]], position: int, uses: Uses) -> bool:
    """Return whether prompts that part at this word are one prompt with something filled in.

    Roles differ in their first sentence, or else show themselves by meeting in one trial.
    """
    trials = [set().union(*(uses[opening] for opening in branch)) for branch in branches]
    of_one_task = sum(len({task for task, _ in sent}) == 1 for sent in trials)
    if len(branches) > _MOST_BRANCHES and of_one_task > len(branches) / 2:
        return True
    first_sentence = "".join(sentences_of(branches[0][0].text)[:1])
    is_in_first_sentence = position < len(first_sentence.split())
    have_met = sum(map(len, trials)) > len(set().union(*trials))
    return not (is_in_first_sentence or have_met)
