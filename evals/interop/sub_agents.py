"""Adding the tool calls of sub-agents, which have logs of their own, to their callers' traces.

A sub-agent's model calls stay in its own trial, so that their tokens count once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evals.core.events import Event, EventRange, ModelCall, ToolCall, gap
from evals.core.trace import Trace
from evals.interop.imported import ImportedTrial, SubAgent

Place = tuple[Path, int]
"""A trial's file, and its position among that file's trials."""


def with_calls_of(trace: Trace, started: SubAgent, inner: Trace | None) -> Trace:
    """Put a sub-agent's calls before the result of the call that started it, or else a gap."""
    events = trace.events
    at, step = len(events), max(trace.steps, 1)
    for position, event in enumerate(events):
        is_call = isinstance(event, ToolCall) and event.call_id == started.call_id
        if is_call and event.step == started.step:
            at, step = position, event.step
    if inner is None:
        reason = f"The log of the sub-agent {started.name} is missing. Import it with this one."
        return replace(trace, events=(*events, gap(step, reason)))
    calls = [replace(call, step=step) for call in inner.tool_calls]
    later = [_moved(event, at, len(calls)) for event in events[at:]]
    gaps = [gap(step, reason) for reason in inner.gaps]
    return replace(trace, events=(*events[:at], *calls, *later, *gaps))


class Logs:
    """The trials of the files that are imported together."""

    def __init__(self, files: dict[Path, Sequence[ImportedTrial]]) -> None:
        self._files = files
        self._by_name: defaultdict[str, list[Place]] = defaultdict(list)
        self._by_parent: defaultdict[str, list[Place]] = defaultdict(list)
        self._named: set[str] = set()
        """The names and the paths of the sub-agents that any log mentions."""
        for path, trials in files.items():
            self._by_name[str(path.resolve())].append((path, 0))
            if path.stem.startswith("agent-"):  # Claude Code's, whose lines may not name it
                self._by_name[path.stem.removeprefix("agent-")].append((path, 0))
            for position, trial in enumerate(trials):
                self._by_name[trial.log.name].append((path, position))
                self._by_parent[trial.log.parent].append((path, position))
                for started in trial.log.sub_agents:
                    self._named.add(_name_of(started, path))

    def __contains__(self, path: Path) -> bool:
        return path in self._files

    def is_of_a_sub_agent(self, path: Path) -> bool:
        log = self._files[path][0].log
        return bool(log.parent or self._named & {log.name, str(path.resolve())})

    def whole_trials(self, path: Path) -> Iterator[ImportedTrial]:
        for position, trial in enumerate(self._files[path]):
            yield replace(trial, trace=self._whole_trace(trial, (path, position), set()))

    def _whole_trace(self, trial: ImportedTrial, place: Place, seen: set[Place]) -> Trace:
        """Add the sub-agents that a log names, and those that only their own logs tie to it."""
        seen.add(place)
        trace, log = trial.trace, trial.log
        children = self._by_parent.get(log.name, []) if log.name else []
        unnamed = [child for child in children if self._trial(child).log.name not in self._named]
        found = [(one, self._find(one, place[0], unnamed)) for one in log.sub_agents]
        found += [(SubAgent(""), child) for child in unnamed]
        for started, child in found:
            if child is None:
                trace = with_calls_of(trace, started, None)
            elif child not in seen:  # a sub-agent may be resumed
                inner = self._whole_trace(self._trial(child), child, seen)
                trace = with_calls_of(trace, started, inner)
        return trace

    def _find(self, started: SubAgent, path: Path, unnamed: list[Place]) -> Place | None:
        """Find a sub-agent by its file or its name. Older logs only have them in order."""
        places = self._by_name.get(_name_of(started, path))
        if places:
            return min(places, key=lambda one: (one[0] != path, one[0].parent != path.parent))
        in_same_file = [child for child in unnamed if child[0] == path]
        if not in_same_file:
            return None
        unnamed.remove(in_same_file[0])
        return in_same_file[0]

    def _trial(self, place: Place) -> ImportedTrial:
        return self._files[place[0]][place[1]]


def _name_of(started: SubAgent, path: Path) -> str:
    return str((path.parent / started.file).resolve()) if started.file else started.name


def _moved(event: Event, at: int, count: int) -> Event:
    """Make a request's ranges pass over events that were put in at a position."""
    if not isinstance(event, ModelCall):
        return event
    ranges: list[EventRange] = []
    for start, end in event.context:
        if start < at:
            ranges.append((start, min(end, at)))
        if end > at:
            ranges.append((max(start, at) + count, end + count))
    return replace(event, context=tuple(ranges))
