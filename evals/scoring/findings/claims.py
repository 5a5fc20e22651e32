"""Things that the model states, or passes to a tool, with nothing behind them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

from evals.core.events import AGENT, RETRIEVAL, Event, ModelCall, ToolCall
from evals.core.results import Finding
from evals.scoring.findings.facts import MAX_PER_KIND, Candidate, Facts, at_call
from evals.scoring.findings.passages import leaves
from evals.scoring.wording import negation_of
from evals.tools.effects import WRITING, name_words
from evals.util.text import clip

_IDENTIFIER_NAMES = frozenset({"id", "ids", "uuid", "number", "code", "email", "sku", "reference"})
_SHORTEST_IDENTIFIER = 3

_CLAIM = re.compile(
    r"\b(?:(?P<own>I(?:['’]ve| have)?|we(?:['’]ve| have))"
    r"|(?:has|have) been|is now|was successfully)"
    r"(?: (?:now|just|successfully))* (?P<verb>[a-z]+ed|sent|paid|bought|written|set|put)\b",
    re.I,
)
_CONDITION = re.compile(r"\b(if|once|when|after|until|unless|whether|before)\b[^.!?]*$", re.I)
_IRREGULAR = {"sent": "send", "paid": "pay", "bought": "buy", "written": "write"}


@dataclass
class _ModelInput:
    """Searches what the model was told. For each text, `before` must only ever grow."""

    events: Sequence[Event]
    without_prompt: bool = False
    _searched: dict[str, int] = field(default_factory=dict)
    _found: set[str] = field(default_factory=set)

    def holds(self, sought: str, before: int) -> bool:
        if sought not in self._found:
            text, starts = self._text
            if text.rfind(sought, self._searched.get(sought, 0), starts[before]) >= 0:
                self._found.add(sought)
            self._searched[sought] = starts[before]
        return sought in self._found

    @cached_property
    def _text(self) -> tuple[str, list[int]]:
        """All that the model was told, and where each event starts in it."""
        texts = [_told(e) if e.step or not self.without_prompt else "" for e in self.events]
        return "\0".join(texts), [0, *accumulate(len(text) + 1 for text in texts)]


def invented_identifiers(facts: Facts) -> Iterator[Candidate]:
    """Find ids in arguments that appear nowhere earlier.

    They are decisive only without expected calls, which say more exactly what was wrong.
    """
    if facts.trace.gaps:  # an id may have come from what was not read
        return
    events = facts.trace.events
    calls = [(index, event) for index, event in enumerate(events) if isinstance(event, ToolCall)]
    told = _ModelInput(events)
    found, has_cause = 0, False
    for position, (index, call) in enumerate(calls):
        identifiers = [leaf for leaf in leaves(call.arguments) if is_identifier(*leaf)]
        if not call.ran or not identifiers:
            continue
        harmful = facts.wrote(call) or not facts.recovered(position, call.name)
        decisive = harmful and facts.task.expected_calls is None
        if found >= MAX_PER_KIND and (has_cause or not decisive):
            continue  # it would not be kept, and looking in vain reads the whole trace
        for name, value in identifiers:
            if not told.holds(str(value).lower(), before=index):
                detail = f'{name} is "{clip(str(value))}", which appears nowhere earlier'
                yield at_call(call, "invented_identifier", detail, decisive)
                found += 1
                has_cause = has_cause or decisive
                break


def false_claims(facts: Facts) -> Iterator[Candidate]:
    """Find replies that report a change which no tool call made."""
    if facts.trace.gaps:  # the change may be what was not read
        return
    told = _ModelInput(facts.trace.events, without_prompt=True)
    for index, event in enumerate(facts.trace.events):
        if not isinstance(event, ModelCall) or event.purpose != AGENT:
            continue
        if not event.message or event.message.requests:
            continue
        for claim, action in _claims(event.message.answer):
            if not claim["own"] and told.holds(claim["verb"].lower(), before=index):
                continue  # it may be passing on what a tool or the user said
            if not _is_backed(action, facts, event):
                quote = clip(claim.string[claim.start() :].partition(".")[0])
                detail = f'the model says "{quote}", but no successful call did that'
                finding = Finding("false_claim", event.step, detail)
                yield Candidate(finding, decisive=facts.task.expected_calls is None)
                break


def negated_matches(facts: Facts) -> Iterator[Candidate]:
    for expected in facts.task.answers:
        denial = negation_of(facts.trace.output or "", expected)
        if denial:
            detail = f'the answer has "{expected}" but denies it: "{denial}"'
            finding = Finding("negated_match", facts.trace.steps, detail, None, expected)
            yield Candidate(finding, decisive=False)


def claims_change(sentence: str) -> bool:
    return any(_claims(sentence))


def is_identifier(name: str, value: Any) -> bool:
    if type(value) not in (str, int):
        return False
    text = str(value)
    if len(text) < _SHORTEST_IDENTIFIER or " " in text or not re.search(r"[\d@]", text):
        return False
    return not _IDENTIFIER_NAMES.isdisjoint(name_words(name)[-1:])


def _claims(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each unconditional report that something was changed, with its verb's base form."""
    for claim in _CLAIM.finditer(text):
        action = _action(claim["verb"].lower())
        if action and not _CONDITION.search(text, max(claim.start() - 120, 0), claim.start()):
            yield claim, action


def _told(event: Event) -> str:
    """Return what an event told the model. Its own words and errors that echo them do not count."""
    if isinstance(event, ToolCall):
        return (event.result or "").lower()
    if isinstance(event, ModelCall):
        return event.frame.stored.lower() if event.step == 1 else ""
    return event.message.content.lower() if event.purpose in (AGENT, RETRIEVAL) else ""


def _action(participle: str) -> str | None:
    """Return the verb of writing that this is the participle of, as "cancel" for "cancelled"."""
    stems = (participle[:-1], participle[:-2], participle[:-3], f"{participle[:-3]}y", participle)
    return next((s for s in (_IRREGULAR.get(participle), *stems) if s in WRITING), None)


def _is_backed(action: str, facts: Facts, claim: ModelCall) -> bool:
    """Return whether the tool named for the action ran or, if none is, any that may write."""
    done = [name for name, step in facts.first_successes.items() if step < claim.step]
    offered = [tool.name for tool in claim.frame.tools]
    if any(name_words(name)[:1] == [action] and facts.effect(name) != "read" for name in offered):
        return any(action in name_words(name) for name in done)
    has_tools = bool(offered or facts.trace.tool_calls)
    return not has_tools or any(facts.effect(name) != "read" for name in done)
