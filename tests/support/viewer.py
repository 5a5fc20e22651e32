"""The viewer in this process, and runs for it that are written straight to the store."""

import asyncio
import contextlib
import threading
from concurrent.futures import Future

from evals import Task
from evals.core.results import Run, RunStatus, Score, Status, Verdict
from evals.present.viewer.server import application, serve
from evals.store.changes import now
from evals.store.labels import put_label
from evals.store.writer import Writer
from evals.util.threads import wait_for


@contextlib.contextmanager
def served(db, review=False, port=0):
    started = Future()

    async def work():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        with contextlib.suppress(asyncio.CancelledError):
            app = application(db, review=review)
            await serve(app, port, lambda url: started.set_result((url, loop, task)))

    thread = threading.Thread(target=asyncio.run, args=[work()])
    thread.start()
    url, loop, task = started.result(30)
    try:
        yield url
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()


def write(path, change):
    async def commit():
        async with Writer(path) as writer:
            await writer.commit(change)

    wait_for(commit())


def verdict(status, *findings):
    passed = {"passed": True, "failed": False}.get(status)
    scores = () if status == "error" else (Score(passed, "as checked", name="check"),)
    return Verdict(Status(status), scores, findings)


def add_run(path, name, trials, ended=True):
    """`trials` has a trace and a verdict for each task id, or for each task id and repeat."""
    trials = {key if isinstance(key, tuple) else (key, 1): one for key, one in trials.items()}
    tasks = [Task(id=id, input="Go.") for id in dict.fromkeys(id for id, _ in trials)]

    def change(db):
        db.add_run(Run(name, name, name, "m", "tasks", now()), tasks)
        for (task_id, repeat), (trace, given) in trials.items():
            key = db.add_trial(name, task_id, repeat)
            db.add_events(key, 0, trace.events)
            db.end_trial(key, trace, given)
        if ended:
            db.end_run(name, RunStatus.COMPLETE, now(), None)

    write(path, change)


def add_labels(path, run, labels, note=None, step=None):
    """Label the first repeat of each of these tasks."""

    def change(db):
        for task_id, label in labels.items():
            row = {"label": label, "note": note, "step": step, "labelled_at": now()}
            put_label(db, run, task_id, 1, row)

    write(path, change)
