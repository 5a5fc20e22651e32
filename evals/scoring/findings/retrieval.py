"""Whether the answer never reached the model, or was there and was not used."""

import re
from collections.abc import Iterator

from evals.core.events import EMBEDDING, RETRIEVAL, Event, ToolCall
from evals.core.results import Finding
from evals.core.trace import StopReason
from evals.scoring.context import Context, says_nothing_found
from evals.scoring.findings.facts import Candidate, Facts
from evals.tools.effects import name_words
from evals.util.jsontext import preview
from evals.util.text import clip

_SEARCHING = frozenset({"search", "retrieve", "retriever", "retrieval", "rag"})
_ADMISSION = re.compile(
    r"\b(?:no|not|none|nothing|cannot|unable|unknown|sorry|unfortunately|without)\b|n['’]t\b|\?",
    re.I,
)
_WORKED_OUT = re.compile(r".{0,2}|yes|true|false|none|unknown|[\W\d]+", re.I)
"""Answers that a model may rightly give though no document spells them."""


def missing_context(facts: Facts) -> Iterator[Candidate]:
    """Find expected context that the model never got, or else a wrong answer in spite of it."""
    if not facts.task.expected_context:
        return
    context = Context(facts.task, facts.trace)
    if context.missing and not context.unseen:
        detail = f"{', '.join(map(preview, context.missing[:3]))} never reached the model"
        yield Candidate(_never_reached(facts, detail, context.missing[0]), decisive=True)
    elif not context.missing and _has_wrong_answer(facts):
        given = filter(None, map(context.find, facts.task.expected_context))
        places = " and ".join(dict.fromkeys(one.place for one in given))
        yield _unused(facts, f"{places} had the expected context")


def answer_in_documents(facts: Facts) -> Iterator[Candidate]:
    """Look for the expected answer itself in what was retrieved, if the task names no context."""
    if facts.task.expected_context or not _has_wrong_answer(facts):
        return
    trace = facts.trace
    if not any(map(_is_search, trace.events)) or _may_act(facts):
        return
    answers = [answer for answer in facts.missed_answers if not _WORKED_OUT.fullmatch(answer)]
    context = Context(facts.task, trace)
    for answer in answers:
        given = context.find(answer)
        if given:
            yield _unused(facts, f"{given.place} had the expected {preview(answer)}")
            return
    if len(answers) < len(facts.missed_answers) or context.unseen:
        return
    # A document that has all of an answer's words may give it in another order.
    if not any(all(map(context.find, re.findall(r"\w+", answer))) for answer in answers):
        detail = f"the expected {preview(answers[0])} is in nothing that the model was given"
        yield Candidate(_never_reached(facts, detail, answers[0]), decisive=True, last_resort=True)


def ungrounded_answers(facts: Facts) -> Iterator[Candidate]:
    """Find a failed trial whose searches all came back empty, and whose answer does not say so."""
    trace = facts.trace
    if not facts.failed or trace.stop_reason is not StopReason.ANSWERED or trace.gaps:
        return
    results = [call.result for call in trace.tool_calls]
    results += [e.message.content for e in trace.events if e.purpose == RETRIEVAL and e.message]
    if not results or not all(text is not None and says_nothing_found(text) for text in results):
        return
    answer = trace.output or ""
    replies = [message.answer for message in trace.messages if message.role == "assistant"]
    if any(map(_ADMISSION.search, [answer, *replies])):
        return
    if any(map(_is_search, trace.events)):
        detail = f'every search came back empty, and the agent answers "{clip(answer)}"'
        finding = Finding("ungrounded_answer", trace.steps, detail)
        yield Candidate(finding, decisive=True, last_resort=True)


def _has_wrong_answer(facts: Facts) -> bool:
    return bool(facts.missed_answers) and facts.trace.stop_reason is StopReason.ANSWERED


def _is_search(event: Event) -> bool:
    if isinstance(event, ToolCall):
        return not _SEARCHING.isdisjoint(name_words(event.name))
    return event.purpose in (RETRIEVAL, EMBEDDING)


def _may_act(facts: Facts) -> bool:
    """Return whether it has a tool that writes, so that its answer may be a report of its work."""
    names = {tool.name for call in facts.trace.model_calls for tool in call.frame.tools}
    names.update(call.name for call in facts.trace.tool_calls)
    return any(facts.effect(name) == "write" for name in names)


def _never_reached(facts: Facts, detail: str, expected: str) -> Finding:
    """Point to the last search, which was the last chance to find it, or else to the answer."""
    trace = facts.trace
    searches = [call for call in trace.tool_calls if _is_search(call)]
    if not searches:
        return Finding("missing_context", trace.steps, detail, None, expected)
    last = searches[-1]
    detail += f"; the last search was {last.name} {preview(last.arguments)}"
    return Finding("missing_context", last.step, detail, last.name, expected)


def _unused(facts: Facts, where: str) -> Candidate:
    detail = f"{where}, and the answer is still wrong"
    finding = Finding("unused_context", facts.trace.steps, detail, None, facts.missed_answers[0])
    return Candidate(finding, decisive=True, last_resort=True)
