"""How fast the viewer answers on 100,000 trials: two runs of 10,000 tasks at 5 repeats."""

import asyncio
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from dataclasses import replace
from pathlib import Path

from evals import Task
from evals.core.results import Run, RunStatus
from evals.drivers.journal import Journal
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess
from evals.store.changes import now
from evals.store.labels import put_label
from evals.store.locks import claim_run
from evals.store.writer import Writer
from tests.support.traces import made, trace_of
from tests.support.viewer import write

TASKS, REPEATS = 10_000, 5
PAGES = {
    "runs": "/",
    "trials": "/runs/a",
    "trials, last page": "/runs/a?page=1000",
    "by status and tag": "/runs/a?status=failed&tag=tag7",
    "by a tool that is never called": "/runs/a?tool=none",
    "by a finding that never occurs": "/runs/a?finding=wrong_order",
    "by cause": "/runs/a?cause=wrong_tool",
    "by a part of a tool's name": "/runs/a?tool=cancel",
    "by label": "/runs/a?label=fail",
    "search, rare word": "/runs/a?q=order9876",
    "search, common phrase": "/runs/a?q=about+order",
    "trace": "/runs/a/trial?task=t9876",
    "request": "/runs/a/request?task=t9876&call=3",
    "side by side": "/diff?a=a&b=b&task=t9876",
    "review": "/review?run=a",
    "review of a given trial": "/review?run=a&task=t9876&repeat=2",
    "diagnosis": "/runs/a/diagnosis",
    "comparison": "/compare?run=a&run=b",
    "comparison, disagreements": "/compare?run=a&run=b&show=disagree&page=20",
    "comparison, search": "/compare?run=a&run=b&q=cancel_order",
}
WHILE_RUNNING = {"runs": "/", "trials": "/runs/a", "trace": "/runs/a/trial?task=t9876"}


async def fill(path):
    """Five steps a trial, written through the product's own store."""
    chance = random.Random(1)
    tasks = [
        Task(id=f"t{n}", input=f"About order{n}", expected_calls=["refund"], tags=[f"tag{n % 20}"])
        for n in range(TASKS)
    ]
    scorers, lookups = default_scorers(), [made("get_order", page=page) for page in range(3)]
    async with Writer(path) as writer:
        for name in "ab":
            run = Run(name, "batch", name, "model", "tasks", now(), repeats=REPEATS)
            await writer.commit(lambda db, run=run: db.add_run(run, tasks))
            for repeat in range(1, REPEATS + 1):
                trials = []
                for task in tasks:
                    last = made("refund" if chance.random() < 0.8 else "cancel_order")
                    trace = trace_of(*lookups, last, question=task.input)
                    trace = replace(trace, duration_ms=chance.uniform(500, 9000))
                    trials.append(
                        (task, trace, await assess(task, trace, scorers, Journal.unsaved(), {}))
                    )
                await writer.commit(lambda db, args=(name, repeat, trials): store(db, *args))
            await writer.commit(lambda db, id=name: db.end_run(id, RunStatus.COMPLETE, now(), None))
        await writer.commit(add_labels)


def add_labels(db):
    for number in range(0, TASKS, 50):
        label = {"label": "pass" if number % 3 else "fail", "labelled_at": now()}
        put_label(db, "a", f"t{number}", 1, label)


def store(db, run_id, repeat, trials):
    for task, trace, verdict in trials:
        key = db.add_trial(run_id, task.id, repeat)
        db.add_events(key, 0, trace.events)
        db.end_trial(key, trace, verdict)


def milliseconds(url, headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    try:
        opener.open(urllib.request.Request(url, headers=headers), timeout=60).read()
    except urllib.error.HTTPError as error:
        if error.code != 304:
            raise
    return (time.perf_counter() - start) * 1000


def report(name, url, headers=None):
    first, *later = (milliseconds(url, headers or {}) for _ in range(5))
    print(f"| {name} | {first:.0f} | {max(later):.0f} |")


def measure(path):
    command = [sys.executable, "-m", "evals", "view", "--review", "--port", "0", "--db", path]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            print(f"| start, until it listens | {(time.perf_counter() - start) * 1000:.0f} | |")
            for name, page in PAGES.items():
                report(name, url + page)
            report("an open page's check for changes", url, {"If-None-Match": "*"})
            with claim_run(path, "a"):
                write(path, lambda db: db.reopen_run("a"))
                for name, page in WHILE_RUNNING.items():
                    report(f"{name}, while the run goes on", url + page)
        finally:
            server.terminate()


def main():
    print("| page | first request, ms | later, ms |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(fill(database := Path(folder) / "evals.db"))
        measure(database)
