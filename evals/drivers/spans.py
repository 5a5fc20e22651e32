"""The spans that a user's own agent sends in one trial, over OTLP or from within our process.

Exporters send late and in batches, so spans join the trace when the trial ends. Until then, the
calls that only they show are stored as drafts: if we are killed, they have still been made.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, count

from evals.core.events import AGENT, Cause, Event, ModelCall, ToolCall, gap
from evals.drivers.merging import merged
from evals.drivers.seen_twice import Stored, bypassing, event_of
from evals.drivers.supervisor import Supervisor
from evals.models.failures import http_failure
from evals.models.wire.format import BAD_SHAPE
from evals.secrets import hide_in_error
from evals.traces.spans.otlp import RawSpan
from evals.traces.spans.span_data import SpanData
from evals.traces.spans.trace import calls_in, read_nodes
from evals.util.errors import describe
from evals.util.waits import waiting_for

MAX_TRIAL_BYTES = 256 * 2**20
LONGEST_WAIT = 6.0
"""For a service's spans. OpenTelemetry's SDKs send a batch every 5 seconds."""
QUIET_SECONDS = 1.0

_DRAFT = "span"
"""The purpose of a model call that a span has shown, until the trial ends."""
_POLL_SECONDS = 0.05


class TrialSpans:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._trial = supervisor, supervisor.trial
        self._spans: dict[tuple[str, str], RawSpan] = {}
        self._drafts: set[int] = set()
        """Their positions in the journal."""
        self._drafted_at: list[float] = []
        self._losses: list[str] = []
        self._exported_bytes = 0
        self._began = time.time()
        self._last_arrival = self._blamed_until = 0.0
        self._is_closed = False

    async def take_export(self, spans: Sequence[RawSpan], size: int) -> None:
        self._exported_bytes += size
        if self._exported_bytes > MAX_TRIAL_BYTES:
            self.note_loss(f"The trial's spans are over {MAX_TRIAL_BYTES >> 20} MB.")
        else:
            await self.take(spans)

    async def take(self, spans: Sequence[RawSpan]) -> None:
        """Keep spans. One that an exporter sends again counts once."""
        if self._is_closed:
            return
        self._last_arrival = time.time()
        new = [span for span in spans if (span.trace_id, span.key) not in self._spans]
        new = _on_our_clock(new, self._began, self._last_arrival)
        self._spans |= {(span.trace_id, span.key): span for span in new}
        try:
            drafts = [draft for span in calls_in(read_nodes(new)) if (draft := self._draft(span))]
        except BAD_SHAPE:  # the merge will meet it again, and say so
            return
        if drafts:
            journal = self._trial.journal
            self._drafts.update(range(len(journal.events), len(journal.events) + len(drafts)))
            await journal.add(*drafts)

    def note_loss(self, reason: str) -> None:
        if reason not in self._losses:
            self._losses.append(reason)

    def note_failures(self) -> None:
        """Tell the supervisor how the turn's model calls ended that did not come through us."""
        since, self._blamed_until = self._blamed_until, time.time()
        if not any(span.error for span in self._spans.values()):
            return
        failed_calls = self._supervisor.failed_calls
        for span in bypassing(self._calls(), self._stored()):
            if not span.is_model_call or span.ended_at < since:
                continue
            failed_calls.begin(span.sent, span.started_at)
            call = event_of(span)
            if isinstance(call, ModelCall) and call.error:
                call = replace(call, error=hide_in_error(call.error, ()))
                failed = replace(call, cause=http_failure(400, call.error or "").cause)
                if not failed.is_final:  # an outage, unless the provider blames the request
                    failed = replace(call, cause=Cause.TRANSIENT)
                failed_calls.add(span.sent, failed, span.ended_at)

    async def finish(self, waits_for_more: bool) -> None:
        """Add the calls that got no result, and put each span's call at its place."""
        if waits_for_more:
            await self._wait_for_late_ones()
        self._is_closed = True
        await self._trial.journal.add(*self._supervisor.history.unanswered())
        if not (self._spans or self._losses):
            return
        journal, stored = self._trial.journal, self._stored()
        pattern = self._trial.agent.settings.tool_error_pattern
        events = merged(journal.events, stored, self._calls(), pattern, self._priced)
        shows_more = _count_calls(events) > _count_calls(one.event for one in stored)
        if shows_more and self._exported_bytes and self._lacks_parents():
            self.note_loss("Some spans never came. Flush the exporter before the agent ends.")
        last_step = max((event.step for event in events), default=0)
        events += [gap(last_step, reason) for reason in self._losses]
        if events != journal.events:
            await journal.rewrite(events)

    async def _wait_for_late_ones(self) -> None:
        """Wait until a service seems to have sent all, and has then been quiet for a moment."""
        responded = time.time()
        with waiting_for("the spans of the agent's url"):
            while time.time() < responded + LONGEST_WAIT:
                has_sent = self._last_arrival > responded and not self._lacks_parents()
                is_quiet = time.time() > max(self._last_arrival, responded) + QUIET_SECONDS
                if is_quiet and (has_sent or self._has_outermost()):
                    return
                await asyncio.sleep(_POLL_SECONDS)

    def _calls(self) -> list[SpanData]:
        try:
            return calls_in(read_nodes(list(self._spans.values())))
        except BAD_SHAPE as error:
            self.note_loss(f"The spans could not be read: {describe(error)}")
            return []

    def _stored(self) -> list[Stored]:
        journal = self._trial.journal
        times = accumulate(journal.added_at, max)  # the clock may have been set back
        stored = map(Stored, count(), journal.events, times)
        return [one for one in stored if one.position not in self._drafts]

    def _draft(self, span: SpanData) -> Event | None:
        """Make the event of a call that nothing but its span has shown so far."""
        event, step = event_of(span), self._supervisor.step
        if isinstance(event, ToolCall) and event.name not in self._tools_known():
            return replace(event, step=max(step, 1), call_id=f"span {len(self._drafts)}")
        if not (span.is_model_call and isinstance(event, ModelCall)):
            return None
        starts = [*self._supervisor.call_times, *self._drafted_at]
        if any(span.started_at <= start <= span.ended_at for start in starts):
            return None
        self._drafted_at.append(span.started_at)
        step += len(self._drafted_at)
        return self._priced(replace(event, step=step, context=(), purpose=_DRAFT))

    def _tools_known(self) -> set[str]:
        """Name the tools that we run, or that a reply has asked for."""
        names = {tool.name for tool in self._trial.agent.toolbox.schemas}
        for event in self._trial.journal.events:
            if isinstance(event, ModelCall) and event.purpose == AGENT and event.message:
                names.update(request.name for request in event.message.requests)
        return names

    def _priced(self, event: Event) -> Event:
        if not isinstance(event, ModelCall):
            return event
        if event.error:
            return replace(event, error=hide_in_error(event.error, ()))
        return replace(event, cost_usd=self._trial.agent.model.cost(event.usage, None, event.model))

    def _lacks_parents(self) -> bool:
        """Return whether a span's parent has not come. It ends later, so more may be missing."""
        spans = [span for span in self._spans.values() if not span.is_log]
        has_orphan = any(span.parent_id and not self._has_parent(span) for span in spans)
        return has_orphan and not self._has_outermost()

    def _has_outermost(self) -> bool:
        """Return whether a span has come that holds others, and ended after all else began."""
        spans = [span for span in self._spans.values() if not span.is_log]
        parents = {(span.trace_id, span.parent_id) for span in spans}
        starts = [*self._supervisor.call_times, *(span.start / 1e9 for span in spans)]
        latest = max(starts, default=0)
        for span in spans:
            is_top = (span.trace_id, span.span_id) in parents and not self._has_parent(span)
            is_whole = span.is_root or span.start / 1e9 <= min(starts)  # its caller may trace too
            if is_top and is_whole and span.end / 1e9 >= latest:
                return True
        return False

    def _has_parent(self, span: RawSpan) -> bool:
        return (span.trace_id, span.parent_id) in self._spans


def _on_our_clock(spans: list[RawSpan], began: float, now: float) -> list[RawSpan]:
    """Move spans whose times lie outside the trial, as from another clock, to the present."""
    inside, outside = [], []
    for span in spans:
        if span.end / 1e9 < began or span.start / 1e9 > now:
            outside.append(span)
        else:
            inside.append(span)
    shift = int(now * 1e9) - max((span.start for span in outside), default=0)
    return inside + [replace(one, start=one.start + shift, end=one.end + shift) for one in outside]


def _count_calls(events: Iterable[Event]) -> int:
    return sum(isinstance(event, ToolCall | ModelCall) for event in events)
