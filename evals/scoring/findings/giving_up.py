"""The step at which the agent gave up, handed over or claimed success. English only."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from evals.core.events import AGENT
from evals.core.task import ExpectedCall
from evals.scoring.findings.claims import claims_change, false_claims, is_identifier
from evals.scoring.findings.facts import Facts
from evals.scoring.findings.passages import SENTENCE_END, Passage, leaves
from evals.tools.effects import hands_over, name_words
from evals.util.text import clip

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
_STEM_LENGTH = 5


@dataclass(frozen=True, slots=True)
class Stop:
    """A point at which the agent stopped working on something."""

    step: int
    how: str
    quote: str = ""
    is_final: bool = True
    """False for a report of work that was really done, and so says little of what was not."""

    def __str__(self) -> str:
        quote = f': "{clip(self.quote, 120)}"' if self.quote else ""
        return f"at step {self.step} the agent {self.how}{quote}"


class Stops:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._stops = sorted(_find_stops(facts), key=lambda stop: stop.step)
        calls = facts.trace.tool_calls
        self._last_use = {call.name: call.step for call in calls if not hands_over(call.name)}
        self._accepted = [a for a, b in pairwise(facts.passages) if _is_accepted(a, b)]
        """The agent's proposals that the user agreed to."""

    def before_call(self, expected: ExpectedCall) -> Stop | None:
        """Find the first stop that speaks of this call, unless the agent took it up again."""
        topic = _stems(expected.name)
        for name in self._last_use.keys() - {expected.name}:
            topic -= _stems(name)
        agreed = max((one.step for one in self._accepted if topic & _stems(one.text)), default=0)
        ids = [value for name, value in leaves(expected.arguments) if is_identifier(name, value)]
        for stop in self._stops:
            if stop.step > agreed and topic & _stems(stop.quote):
                is_last_word = stop.is_final and stop.step > self._last_use.get(expected.name, 0)
                if is_last_word or any(str(id) in stop.quote for id in ids):
                    return stop
        return self.after_work()

    def after_work(self) -> Stop | None:
        """Find the first stop since the agent last called a tool, or had a proposal agreed to."""
        worked = max(self._last_use.values(), default=0)
        agreed = self._accepted[-1].step if self._accepted else 0
        later = [stop for stop in self._stops if stop.step > max(worked, agreed)]
        if not later and worked < agreed < self._facts.trace.steps:
            return Stop(agreed + 1, "did not do what the user had agreed to")
        return min(later, key=lambda stop: not stop.is_final, default=None)

    def user_left(self, expected: ExpectedCall) -> bool:
        """Return whether a simulated user agreed to a proposal, and left before the agent acted."""
        if not self._accepted or self._accepted[-1].step < self._facts.trace.steps:
            return False
        last = self._facts.passages[-1]
        return self._facts.is_simulated(last) and not self.before_call(expected)


def _is_accepted(proposal: Passage, reply: Passage) -> bool:
    if (proposal.kind, reply.kind) != ("reply", "user") or not _ASSENT.match(reply.text):
        return False
    sentences = SENTENCE_END.split(proposal.text)
    return any(_PROPOSAL.search(one) and not _REFERRAL.search(one) for one in sentences)


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LENGTH] for word in name_words(text) if len(word) > 2}


def _find_stops(facts: Facts) -> Iterator[Stop]:
    falsely_claimed = {claim.finding.step for claim in false_claims(facts)}
    last_write = max((one.step for one in facts.trace.tool_calls if facts.wrote(one)), default=0)
    for call in facts.trace.model_calls:
        if call.purpose != AGENT or not call.message or call.message.requests:
            continue
        for sentence in map(str.strip, SENTENCE_END.split(call.message.answer)):
            if _REFUSAL.search(sentence) and not _HYPOTHETICAL.match(sentence):
                is_only_delay = call.step < last_write and _WAITING.search(sentence)
                if not is_only_delay:
                    yield Stop(call.step, "gave up", sentence)
            elif claims_change(sentence):
                yield Stop(call.step, "claimed success", sentence, call.step in falsely_claimed)
    for one in facts.trace.tool_calls:
        if hands_over(one.name) and not facts.hands_off(one):
            yield Stop(one.step, f"handed over with {one.name}")
