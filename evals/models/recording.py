"""A trial's model calls in a form that can answer the same requests again."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

from evals.config.migration import hide_as_released
from evals.core.events import JUDGE, Cause, Finish, ModelCall, Source, Usage
from evals.core.messages import Message
from evals.core.request import Request
from evals.core.trace import Trace
from evals.models.model import Model
from evals.models.protocols import request_body
from evals.models.variables import HISTORIES, Swap, Variables, without_session_ids
from evals.models.wire.stored import request_of
from evals.secrets import hide, request_without_secrets
from evals.util import jsontext
from evals.util.errors import InputError, StoreError
from evals.util.files import read_text, save
from evals.util.jsontext import JsonObject
from evals.util.text import encodable

_MOST_DIFF_LINES = 30
_STREAMING = ("stream", "stream_options")
VERSION = 1

_ONCE_LEFT_OUT = ("metadata", "user", "prompt_cache_key", "safety_identifier", *_STREAMING)


def full_request(model: str, request: Request) -> JsonObject:
    """Write a request as a recording has it, with no credentials and no session ids."""
    if request.raw:
        body = without_session_ids(request.raw.body)
        body = {k: v for k, v in body.items() if k not in _STREAMING}
    else:
        body = request_body(Request(request.frame, request.messages))
    return request_without_secrets({"model": model, **body})


def _key_of(body: JsonObject, repeat: int) -> str:
    return jsontext.digest([body, repeat])


def entries_of(
    trace: Trace, repeat: int, wanted: Callable[[ModelCall], bool] = lambda call: True
) -> Iterator[JsonObject]:
    """Yield a trace's calls as entries, each request as its change to the last of its purpose."""
    last: dict[str, JsonObject] = {}
    for call in filter(wanted, trace.model_calls):
        if not call.is_final or call.source is Source.FORK:
            continue
        request = request_of(trace, call, repeat)
        body = full_request(call.model, request)
        usage = {
            name: value for name, value in asdict(call.usage).items() if value not in (None, {})
        }
        outcome = {
            "reply": call.message and call.message.as_json(),
            "finish": call.finish,
            "cause": call.cause,
            "error": call.error,
            "variables": dict(call.variables),
            "cost_usd": call.full_cost_usd,
            "usage": usage,
        }
        yield {
            "key": _key_of(body, repeat),
            "step": call.step,
            "purpose": call.purpose,
            "request": _changes(last.get(call.purpose, {}), body),
            **{name: value for name, value in outcome.items() if value},
        }
        last[call.purpose] = body


def _as_call(entry: JsonObject, blank: ModelCall, source: Source) -> ModelCall:
    swap = Swap(entry.get("variables", {}), blank.variables)
    return replace(
        blank,
        message=swap.message(Message.from_json(entry["reply"])) if "reply" in entry else None,
        finish=Finish(entry["finish"]) if "finish" in entry else None,
        cause=Cause(entry["cause"]) if "cause" in entry else None,
        error=entry.get("error"),
        usage=Usage(**entry.get("usage", {})),
        cost_usd=0,
        source=source,
        original_cost_usd=entry.get("cost_usd"),
    )


def _explain_miss(entries: list[JsonObject], request: Request, blank: ModelCall) -> str:
    recorded: JsonObject = {}
    for entry in entries:
        if entry["purpose"] != blank.purpose:
            continue
        recorded = _with_changes(recorded, entry["request"])
        if entry["step"] == blank.step:
            swap = Swap(entry.get("variables", {}), blank.variables)
            old = request_without_secrets(swap.data(recorded))
            diff = _diff(old, full_request(blank.model, request))
            return f"The request of step {blank.step} differs from the recorded one:\n{diff}"
    return f"The recording has no {blank.purpose} call for step {blank.step}. Record it again."


def _diff(old: JsonObject, new: JsonObject) -> str:
    def lines(body: JsonObject) -> list[str]:
        return json.dumps(body, indent=1, sort_keys=True, ensure_ascii=False).split("\n")

    diff = list(difflib.unified_diff(lines(old), lines(new), n=2, lineterm=""))
    return "\n".join(line[:300] for line in diff[2 : 2 + _MOST_DIFF_LINES])


def _changes(before: JsonObject, body: JsonObject) -> JsonObject:
    """Return the keys that changed. A history gives how many items it keeps, and the new ones."""
    changes = {key: body.get(key) for key in before | body if before.get(key) != body.get(key)}
    for key in HISTORIES:
        if not isinstance(changes.get(key), list):
            continue
        old = before[key] if isinstance(before.get(key), list) else []
        new, kept = body[key], 0
        while kept < min(len(old), len(new)) and old[kept] == new[kept]:
            kept += 1
        changes |= {f"after_{key}": kept, key: new[kept:]}
    return changes


def _with_changes(before: JsonObject, changes: JsonObject) -> JsonObject:
    body = {key: value for key, value in (before | changes).items() if value is not None}
    for key in HISTORIES:
        if f"after_{key}" in body:
            kept = body.pop(f"after_{key}")
            body[key] = [*before.get(key, ())[:kept], *changes[key]]
    return body


class Recordings:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(
        self, run: str, task_id: str, repeat: int, calls: list[JsonObject], secrets: Iterable[str]
    ) -> None:
        document = {"version": VERSION, "task_id": task_id, "repeat": repeat, "calls": calls}
        text = hide(encodable(json.dumps(document, indent=2, ensure_ascii=False)), secrets)
        path = self.folder / _file_name(run) / _trial_name(task_id, repeat)
        try:
            save(path, text + "\n")
        except InputError as error:
            raise StoreError(str(error)) from error

    def read(self, run: str, task_id: str, repeat: int) -> list[list[JsonObject]]:
        """Read the run's own calls, then other runs', since a name depends on what was varied."""
        folders = sorted(self.folder.iterdir(), key=lambda f: (f.name != _file_name(run), f.name))
        paths = (folder / _trial_name(task_id, repeat) for folder in folders)
        return [_read_calls(path) for path in paths if path.is_file()]

    def check(self) -> None:
        paths = list(self.folder.glob("*/*.json"))
        if not paths:
            raise InputError(f"{self.folder} holds no recordings. Make some with --record.")
        for path in paths:
            _read_calls(path)


def _read_calls(path: Path) -> list[JsonObject]:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"{path} was written by a newer version of evals. Upgrade evals.")
        case {"version": int(), "calls": list(calls)} if all(map(_is_call, calls)):
            return calls
    raise InputError(f"{path} is not a recording. Restore it from git, or record it again.")


def _is_call(call: object) -> bool:
    return isinstance(call, dict) and {"key", "step", "purpose", "request"} <= call.keys()


def _trial_name(task_id: str, repeat: int) -> str:
    return f"{_file_name(task_id)}.{repeat}.json"


def _file_name(name: str) -> str:
    """Make a file name that is safe, and distinct even on a file system that ignores case."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60]
    return safe if safe == name else f"{safe}-{jsontext.digest(name)[:8]}"


class Reuse:
    """Answers requests from earlier trials of one task and repeat, which are read as needed."""

    def __init__(self, trials: Iterable[list[JsonObject]], source: Source) -> None:
        self._unread = iter(trials)
        self._source = source
        self._closest: list[JsonObject] = []
        self._entries: dict[str, list[JsonObject]] = {}
        self._variables: list[Variables] = []
        """Each distinct set of variables among the entries."""

    def __call__(self, model: Model, request: Request, blank: ModelCall) -> ModelCall | None:
        current = full_request(blank.model, request)
        for body in chain([current], _earlier_forms(model, request, blank)):
            entry = self._take(body, request.repeat, blank.variables)
            if entry is None:
                continue
            call = _as_call(entry, blank, self._source)
            cost = model.cost(call.usage, call.original_cost_usd, call.model)
            return replace(call, original_cost_usd=cost)
        if self._source is not Source.REPLAY:
            return None
        error = _explain_miss(self._closest, request, blank)
        return replace(blank, error=error, cause=Cause.REJECTED, source=self._source)

    def _take(self, body: JsonObject, repeat: int, variables: Variables) -> JsonObject | None:
        """Remove the entry whose request is this one, but for the two trials' own values."""
        keys, tried = [_key_of(body, repeat)], 0
        while True:
            for theirs in self._variables[tried:]:
                swap = Swap(variables, theirs)
                if swap:
                    keys.append(_key_of(swap.data(body), repeat))
            tried = len(self._variables)
            for key in keys:
                if self._entries.get(key):
                    return self._entries[key].pop(0)
            if not self._read_next_trial():
                return None

    def _read_next_trial(self) -> bool:
        entries = next(self._unread, None)
        if entries is None:
            return False
        self._closest = self._closest or entries
        for entry in entries:
            self._entries.setdefault(entry["key"], []).append(entry)
            if "variables" in entry and entry["variables"] not in self._variables:
                self._variables.append(entry["variables"])
        return True


def _earlier_forms(model: Model, request: Request, blank: ModelCall) -> Iterator[JsonObject]:
    """Write a request as earlier releases did, so that their recordings and runs still match.

    A recording has a request's digest, and hides its values, so it cannot be brought up to date.
    """
    if request.raw:
        body = {k: v for k, v in request.raw.body.items() if k not in _ONCE_LEFT_OUT}
        yield {"model": blank.model, **body}
        return
    frames = [request.frame]
    if blank.purpose == JUDGE:  # the first release gave a judge no structured output
        frames.append(model.frame())
    for frame in frames:
        marked = replace(frame, params=hide_as_released(frame.params))
        yield {"model": blank.model, **request_body(Request(marked, request.messages))}
