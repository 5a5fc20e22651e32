"""Live progress: a bar on a terminal, a plain line now and then in a log."""

import contextlib
import threading
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from evals.core.results import Status
from evals.engine.progress import Progress
from evals.present import figures
from evals.present.terminal.parts import text
from evals.util.text import clip, count

_SECONDS_BETWEEN_LINES = 10
_REFRESH_SECONDS = 0.2
STALL_SECONDS = 30.0
_SECONDS_BETWEEN_NOTICES = 300
_MOST_WAITS_SHOWN = 5


@contextlib.contextmanager
def showing(progress: Progress, console: Console) -> Iterator[None]:
    over = threading.Event()
    show = _show_bar if console.is_terminal and not console.is_dumb_terminal else _show_lines
    threads = [
        threading.Thread(target=target, args=(progress, console, over), daemon=True)
        for target in (show, _show_stalls)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in threads:
            thread.join()


def _show_stalls(progress: Progress, console: Console, over: threading.Event) -> None:
    """Say what the command waits for once nothing has moved for a while, and then seldom."""
    quiet_until = 0.0
    while not over.wait(STALL_SECONDS / 10):
        now = time.monotonic()
        stalled_for = now - progress.moved_at
        if stalled_for < STALL_SECONDS or now < quiet_until:
            continue
        waits = progress.waits()
        if waits:
            for line in _stall_lines(stalled_for, waits):
                console.print(text(line), soft_wrap=True)
            quiet_until = now + _SECONDS_BETWEEN_NOTICES


def _stall_lines(seconds: float, waits: dict[str, list[str]]) -> Iterator[str]:
    yield f"No progress for {seconds:.0f} s. Waiting for:"
    for what, trials in list(waits.items())[:_MOST_WAITS_SHOWN]:
        if len(trials) > 1:
            yield f"  {what}: {trials[0]}, and {count(len(trials) - 1, 'other trial')}"
        elif trials:
            yield f"  {what}: {trials[0]}"
        else:
            yield f"  {what}"
    if len(waits) > _MOST_WAITS_SHOWN:
        yield f"  and {count(len(waits) - _MOST_WAITS_SHOWN, 'other thing')}"


def _show_bar(progress: Progress, console: Console, over: threading.Event) -> None:
    while progress.started is None:  # a model's download draws its own bar
        if over.wait(_REFRESH_SECONDS):
            return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while not over.is_set():
            bar = ProgressBar(progress.planned, progress.done, width=20, pulse=not progress.done)
            grid = Table.grid(padding=(0, 1))
            grid.add_row(bar, text(_line(progress)))
            live.update(grid, refresh=True)
            over.wait(_REFRESH_SECONDS)


def _show_lines(progress: Progress, console: Console, over: threading.Event) -> None:
    while not over.wait(_SECONDS_BETWEEN_LINES):
        if progress.started is not None:
            console.print(text(_line(progress)), soft_wrap=True)
    if progress.done:
        console.print(text(_line(progress)), soft_wrap=True)


def _line(progress: Progress) -> str:
    statuses = progress.statuses
    parts = [f"{progress.done:,}/{progress.planned:,} trials"]
    scored = statuses[Status.PASSED] + statuses[Status.FAILED]
    if scored:
        parts.append(f"{figures.percent(statuses[Status.PASSED] / scored)} pass")
    if statuses[Status.ERROR]:
        parts.append(count(statuses[Status.ERROR], "error"))
    if progress.cost_usd:
        parts.append(figures.money(progress.cost_usd) + ("+" if progress.unpriced else ""))
    parts.append(f"{figures.tokens(progress.tokens)} tokens")
    if progress.done < progress.planned:
        if left := progress.seconds_left:
            parts.append(f"{figures.duration(max(left, 1) * 1000)} left")
        if progress.failed_requests:
            failed = count(progress.failed_requests, "failed request")
            parts.append(f"{failed} ({clip(progress.last_failure, 40)})")
    return " · ".join(parts)
