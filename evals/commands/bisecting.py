"""The command that finds a cause by experiment."""

from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from evals.options import Several, TrialKeywords, selection_of, session_of
from evals.store.locks import holding
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.text import count

if TYPE_CHECKING:
    from evals.present.bisection import BisectResults


class BisectKeywords(TrialKeywords, total=False):
    repeat: int | None
    models: Several[str]
    settings: dict[str, Any] | None
    scorers: list[Any]


@overload
def bisect(
    run: str,
    task: str | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[BisectKeywords],
) -> "BisectResults": ...
@overload
def bisect(
    run: str, task: str | None = None, *, dry_run: Literal[True], **options: Unpack[BisectKeywords]
) -> JsonObject: ...
def bisect(
    run: str, task: str | None = None, *, dry_run: bool = False, **options: Unpack[BisectKeywords]
) -> "BisectResults | JsonObject":
    """Find the step at which a failed trial was lost; with no task, for each failed trial."""
    from evals.diagnosis.bisecting import bisect_all, failed_trials, load_agent_of, possible_writes
    from evals.present.bisection import BisectResults, bisect_plan, writes_refusal

    with session_of(options, BisectKeywords) as session:
        stored = session.reader.find_run(run)
        if not dry_run:
            stored = session.lasting.enter_context(holding(session.reader, stored))
        trials = failed_trials(session.reader, stored, task, options.get("repeat"))
        loaded = load_agent_of(session, stored, trials, selection_of(options))
        writes = possible_writes(session.reader, stored, trials, loaded)
        if dry_run:
            return bisect_plan(trials, writes, session.allow_writes)
        if writes and not session.allow_writes:
            raise InputError(writes_refusal(writes))
        notice = "Forks run real tools, unless the task has mocks."
        session.tell(f"Bisecting {count(len(trials), 'failed trial')}. {notice}")
        return BisectResults(stored.id, bisect_all(session, stored, loaded, trials))
