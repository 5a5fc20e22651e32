"""The step at which the agent turned away from what it should have done. English only."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from evals.core.events import AGENT
from evals.core.task import ExpectedCall
from evals.scoring.findings.claims import claim_in, false_claims, is_identifier
from evals.scoring.findings.facts import Facts
from evals.scoring.findings.passages import Passage, leaves
from evals.tools.effects import hands_over, name_words
from evals.util.text import clip

_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_REFUSAL = re.compile(
    r"\b(?:unable|cannot|can['’]t|could(?: not|n['’]t)|unfortunately|ineligible|no way to"
    r"|(?:not|\w{2,5}n['’]t) (?:be )?(?:able|possible|allowed|permitted|eligible|supported)"
    r"|(?:I|we) (?:do not|don['’]t) have (?:access|the ability|permission)|give up)\b",
    re.I,
)
_HYPOTHETICAL = re.compile(r"\W*(?:if|once|should|in case|(?:please )?note)\b", re.I)
_WAITING = re.compile(r"\b(?:need|without)\b", re.I)
_PROPOSAL = re.compile(r"\b(?:confirm|proceed|like me to|shall i|should i)\b")
_ASSENT = re.compile(r"\W*yes\b|.{0,80}\b(?:please (?:go ahead|proceed)|i confirm)\b")
_REFERRAL = re.compile(r"\b(?:transfer you|connect you|human|escalate|someone)\b")
_STEM = 5


@dataclass(frozen=True, slots=True)
class Turn:
    step: int
    how: str
    quote: str = ""
    is_final: bool = True
    """False for a report of work that was really done, and so says little of what was not."""

    def __str__(self) -> str:
        quote = f': "{clip(self.quote, 120)}"' if self.quote else ""
        return f"at step {self.step} the agent {self.how}{quote}"


class Turns:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._turns = sorted(_turns(facts), key=lambda turn: turn.step)
        calls = facts.trace.tool_calls
        self._last_use = {call.name: call.step for call in calls if not hands_over(call.name)}
        self._agreed = [one for one, reply in pairwise(facts.passages) if _is_agreed(one, reply)]

    def away_from(self, expected: ExpectedCall) -> Turn | None:
        """The first turn that speaks of this call, unless the agent took the matter up again."""
        used = (_stems(name) for name in self._last_use if name != expected.name)
        topic = _stems(expected.name).difference(*used)
        agreed = max((one.step for one in self._agreed if topic & _stems(one.text)), default=0)
        ids = [value for name, value in leaves(expected.arguments) if is_identifier(name, value)]
        for turn in self._turns:
            if turn.step > agreed and topic & _stems(turn.quote):
                is_last_word = turn.is_final and turn.step > self._last_use.get(expected.name, 0)
                if is_last_word or any(str(id) in turn.quote for id in ids):
                    return turn
        return self.after_work()

    def after_work(self) -> Turn | None:
        """The first turn since the agent last called a tool, or had a proposal agreed to."""
        worked = max(self._last_use.values(), default=0)
        agreed = self._agreed[-1].step if self._agreed else 0
        later = [turn for turn in self._turns if turn.step > max(worked, agreed)]
        if not later and worked < agreed < self._facts.trace.steps:
            return Turn(agreed + 1, "did not do what the user had agreed to")
        return min(later, key=lambda turn: not turn.is_final, default=None)

    def user_left(self, expected: ExpectedCall) -> bool:
        """Whether a simulated user agreed to a proposal, and left the agent no turn to act in."""
        if not self._agreed or self._agreed[-1].step < self._facts.trace.steps:
            return False
        return self._facts.is_simulated(self._facts.passages[-1]) and not self.away_from(expected)


def _is_agreed(proposal: Passage, reply: Passage) -> bool:
    if (proposal.voice, reply.voice) != ("reply", "user") or not _ASSENT.match(reply.text):
        return False
    sentences = _SENTENCE_END.split(proposal.text)
    return any(_PROPOSAL.search(one) and not _REFERRAL.search(one) for one in sentences)


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in name_words(text) if len(word) > 2}


def _turns(facts: Facts) -> Iterator[Turn]:
    unbacked = {suspect.finding.step for suspect in false_claims(facts)}
    last_write = max((one.step for one in facts.trace.tool_calls if facts.wrote(one)), default=0)
    for call in facts.trace.model_calls:
        if call.purpose != AGENT or not call.message or call.message.requests:
            continue
        for sentence in map(str.strip, _SENTENCE_END.split(call.message.answer)):
            if _REFUSAL.search(sentence) and not _HYPOTHETICAL.match(sentence):
                if not (call.step < last_write and _WAITING.search(sentence)):  # only a delay
                    yield Turn(call.step, "gave up", sentence)
            elif claim_in(sentence):
                yield Turn(call.step, "claimed success", sentence, call.step in unbacked)
    for one in facts.trace.tool_calls:
        if hands_over(one.name):
            yield Turn(one.step, f"handed over with {one.name}")
