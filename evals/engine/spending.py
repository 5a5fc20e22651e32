"""A command's budget, and the places where it finds replies without paying for them."""

from collections.abc import Iterator
from pathlib import Path

from evals.config.options import Execution
from evals.core.events import OUTSIDE_PURPOSES, ModelCall, Source
from evals.core.results import Run, RunKind
from evals.drivers.journal import Reuser
from evals.models.limits import Budget
from evals.models.model import ModelPool
from evals.models.recording import Recordings, Reuse, entries_of
from evals.store.reader import Reader
from evals.util.errors import InputError
from evals.util.files import check_writable
from evals.util.jsontext import JsonObject

_MOST_EARLIER_RUNS = 50


def model_pool(execution: Execution) -> ModelPool:
    budget = None
    if (execution.budget or execution.budget_tokens) and not execution.replay:
        budget = Budget(execution.budget, execution.budget_tokens)
    return ModelPool(budget, offline=bool(execution.replay))


def recordings_of(execution: Execution) -> tuple[Recordings | None, Recordings | None]:
    """Check and open the folders to record in and to replay from."""
    to_record = to_replay = None
    if execution.record:
        folder = Path(execution.record).absolute()
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; --record takes a folder.")
        check_writable(folder / "recording")
        to_record = Recordings(folder)
    if execution.replay:
        to_replay = Recordings(Path(execution.replay).absolute())
        to_replay.check()
    return to_record, to_replay


class Cache:
    """The replies in the database, as it was before the command's own runs."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._runs = [run for run in reader.runs() if run.kind is not RunKind.IMPORT]

    def read(self, run: Run, task_id: str, repeat: int) -> Iterator[list[JsonObject]]:
        """Yield this trial's calls in earlier runs on the same model, newest first."""
        alike = [old for old in self._runs if _endpoint(old) == _endpoint(run)]
        for old in alike[:_MOST_EARLIER_RUNS]:
            if any(trial.repeat == repeat for trial in self._reader.trials(old, task_id)):
                entries = entries_of(self._reader.record(old, task_id, repeat).trace, repeat)
                yield [entry for entry in entries if "reply" in entry]


def _endpoint(run: Run) -> tuple[str | None, str | None]:
    return run.agent.get("model"), run.agent.get("base_url")


def with_earlier_attempts(reader: Reader, trial: int, repeat: int, then: Reuse | None) -> Reuser:
    """Answer a restarted trial's requests from its earlier attempts, so none is paid twice."""

    def is_repeatable(call: ModelCall) -> bool:
        is_asked_alike = call.sent is not None or call.purpose in OUTSIDE_PURPOSES
        return bool(is_asked_alike and call.message and call.source is Source.LIVE)

    attempts = reversed(reader.earlier_attempts(trial))
    own = Reuse([list(entries_of(t, repeat, is_repeatable)) for t in attempts], Source.RESUME)
    return lambda *asked: own(*asked) or (then(*asked) if then else None)
