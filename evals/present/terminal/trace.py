"""One trial, step by step."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from evals.core.agent import OWN_AGENT_KEYS
from evals.core.events import AGENT, COMPACTION, EMBEDDING, Event, Finish, Said, Source, ToolCall
from evals.core.messages import Message
from evals.core.results import Finding, Score, TrialRecord
from evals.present import figures
from evals.present.runs import shown_status
from evals.present.terminal.parts import STATUS_STYLES, paragraphs, text
from evals.traces.steps import (
    Step,
    asides_of,
    call_label,
    call_text,
    no_result,
    steps_of,
    told_text,
)
from evals.util import jsontext

_SHOWN_CHARACTERS = 600
_SHOWN_LINES = 12

_Labelled = tuple[Text, Text]
"""A label, and the text beside it."""


def trace_view(record: TrialRecord, full: bool = False) -> RenderableType:
    steps: list[RenderableType] = []
    missing_result = no_result(record)
    for step in steps_of(record):
        lines: list[_Labelled] = []
        for event in _in_reading_order(step, record):
            lines += _event_lines(event, full, missing_result)
        for request in step.unanswered:
            lines.append((text("asked for", "cyan"), _body(call_text(request), full)))
        grid = _grid(lines + [_finding_line(finding) for finding in step.findings])
        steps.append(Group(_step_header(step), grid) if step.number else grid)
    return paragraphs(_header(record), *steps, _verdict(record, full))


def _in_reading_order(step: Step, record: TrialRecord) -> list[Event]:
    """Put the prompt first. A user's own agent is given its task before we see its prompt."""
    if step.number or not any(map(record.run.agent.get, OWN_AGENT_KEYS)):
        return step.events
    return sorted(step.events, key=lambda e: not (e.message and e.message.role == "system"))


def event_view(event: Event) -> RenderableType:
    return _grid(list(_event_lines(event, full=not isinstance(event, ToolCall))))


def _header(record: TrialRecord) -> RenderableType:
    trial = record.trial
    title = text(f"{record.run.name} · task {trial.task_id} · repeat {trial.repeat} · ", "bold")
    facts = [
        record.run.model,
        figures.steps(trial.steps),
        *_spend(trial.input_tokens, trial.output_tokens, trial.cost_usd, trial.duration_ms),
    ]
    status = text(shown_status(record.run, trial), STATUS_STYLES[trial.status])
    return Group(title + status, text(" · ".join(facts), "dim"))


def _step_header(step: Step) -> Text:
    header = text(f"Step {step.number}", "bold")
    if step.role:
        header.append(text(f"  {step.role}", "not bold magenta"))
    if step.caller is not None:
        header.append(f"  sub-agent of step {step.caller}", "not bold")
    call = step.reply
    if call and call.source is not Source.LIVE:
        header.append(f"  reply reused ({call.source})", "not bold dim")
    elif call:
        usage = call.usage
        spend = _spend(usage.input_tokens, usage.output_tokens, call.cost_usd, step.duration_ms)
        header.append(text(f"  {' · '.join(spend)}", "not bold dim"))
    return header


def _spend(
    tokens_in: int | None, tokens_out: int | None, cost: float | None, duration_ms: float | None
) -> Iterator[str]:
    if tokens_in is not None:
        yield f"{figures.tokens(tokens_in)} tokens in, {figures.tokens(tokens_out)} out"
    if cost is not None:
        yield figures.money(cost)
    if duration_ms is not None:
        yield figures.duration(duration_ms)


def _event_lines(event: Event, full: bool, missing_result: str = "") -> Iterator[_Labelled]:
    if isinstance(event, ToolCall):
        yield from _tool_lines(event, full, missing_result)
    elif isinstance(event, Said):
        if full or event.purpose in (AGENT, COMPACTION):
            yield from _said_lines(event.message, full)
    elif event.message is None:
        error = event.error or "The provider's reply had no message."
        yield text(f"attempt {event.attempt}", "yellow"), text(error, "yellow")
    elif event.purpose == EMBEDDING:
        yield text("embedding", "dim"), text(figures.embedding(event), "dim")
    else:
        label = "model" if event.purpose == AGENT else event.purpose
        for name, aside in asides_of(event.message):
            yield text(name, "dim"), _body(aside, full, "dim italic")
        if event.message.answer or not event.message.requests:
            yield text(label, "green"), _body(event.message.answer or "(empty)", full)
        if event.finish is not Finish.COMPLETE:
            yield text("ended by", "yellow"), text(event.finish, "yellow")


def _said_lines(message: Message, full: bool) -> Iterator[_Labelled]:
    calls = [call_text(request) for request in message.requests]
    images = [f"[{message.attachment or 'image'}]"] * len(message.images)
    content = "\n".join(filter(None, [message.content, *calls, *images]))
    if message.role == "user":
        yield text("user", "blue"), _body(content, full)
    else:
        yield text(message.role, "dim"), _body(content, full, "dim")


def _tool_lines(call: ToolCall, full: bool, missing_result: str) -> Iterator[_Labelled]:
    yield text(call_label(call), "cyan"), _body(call_text(call), full, "cyan")
    if call.error is None and call.result is None and not call.images:
        yield text("result", "dim"), text(missing_result, "dim")
    elif call.error is None:
        result = "\n".join(filter(None, [call.result, *["[image]"] * len(call.images)]))
        yield text("result", "dim"), _body(result, full)
    else:
        yield text("error", "red"), _body(call.error, full, "red")
    if call.told is not None:
        yield text("model told", "magenta"), _body(told_text(call), full, "magenta")
    for change in call.state_change:
        value = f" = {jsontext.show(change['value'])}" if "value" in change else " removed"
        yield text("state", "dim"), _body(change["path"] + value, full, "dim")


def _finding_line(finding: Finding) -> _Labelled:
    style = "bold red" if finding.primary else "yellow"
    label = "cause" if finding.primary else "finding"
    return text(label, style), text(f"{finding.kind}: {finding.detail}", style)


def _verdict(record: TrialRecord, full: bool) -> RenderableType:
    trace, lines = record.trace, []
    if trace.own_answer:
        lines.append((text("answer", "green"), _body(trace.own_answer, full)))
    if trace.log:
        lines.append((text("log", "dim"), _body(trace.log, full, "dim")))
    lines.append((text("stopped", "dim"), text(trace.stop_reason or "not yet")))
    if trace.error:
        lines.append((text("error", "yellow"), _body(trace.error, full, "yellow")))
    lines += map(_score_line, record.scores)
    lines += ((text("metric", "dim"), text(f"{k}: {v:g}")) for k, v in record.metrics.items())
    return _grid(lines)


def _score_line(score: Score) -> _Labelled:
    marks = {True: ("pass", "green"), False: ("fail", "red"), None: ("unscored", "magenta")}
    reason = text(score.name, "bold") + text(f": {score.reason}", "not bold")
    return text(*marks[score.passed]), reason


def _body(content: str, full: bool, style: str = "") -> Text:
    shown = "\n".join(content[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    if full or shown == content:
        return text(content, style)
    rest = f" … {len(content) - len(shown):,} more characters (--full)"
    return text(shown, style) + text(rest, "dim")


def _grid(lines: list[_Labelled]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", width=10)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*line)
    return grid
