"""Five scripted models by two prompts on a support desk's tasks, written straight to the store.

python -m tests.present.ten_runs draws the README's picture of their report.
"""

import asyncio
import random
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import evals
from evals.core.results import Run, RunStatus, Status, Verdict
from evals.core.trace import StopReason
from evals.drivers.journal import Journal
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess
from evals.store.changes import now
from evals.store.writer import Writer
from tests.support.browser import opened_page
from tests.support.project import ROOT
from tests.support.traces import made, trace_of

# A call's cost, and the share of tasks passed with each prompt.
MODELS = {
    "large": (0.019, 0.90, 0.93),
    "medium": (0.004, 0.84, 0.94),
    "small": (0.0009, 0.78, 0.92),
    "tiny": (0.0005, 0.55, 0.62),
    "preview": (0.002, 0.95, 0.97),
}
PROMPTS = {"brief": "Help the customer.", "rules": "Help the customer.\nCancel before you refund."}
TOPICS = {
    "refunds": (
        "My order {} came with a cracked screen, and I would like my money back.",
        "refund",
    ),
    "tracking": ("Order {} should have come on Monday. Where is it now?", "track"),
    "addresses": ("I have moved. Can order {} go to my new address instead?", "change_address"),
    "invoices": ("Please send me the invoice of order {} once more.", "send_invoice"),
}


def tasks_of(number):
    tasks = []
    for n in range(number):
        tag = list(TOPICS)[n % len(TOPICS)]
        question, tool = TOPICS[tag]
        keys = {"input": question.format(1000 + n), "expected_calls": [tool], "tags": [tag]}
        tasks.append(evals.Task(id=f"t{n}", **keys))
    return tasks


async def trial_of(task, position, model, prompt, difficulty):
    """The preview model has errors. The small one cancels some orders that it should refund."""
    cost, *rates = MODELS[model]
    passes = difficulty < rates[prompt == "rules"]
    if (model, prompt) == ("small", "rules") and position in (0, 4, 8):
        passes = False
    calls = [made(task.expected_calls[0].name if passes else "cancel_order")]
    trace = trace_of(*calls, question=task.input, cost=cost * (1.2 if prompt == "rules" else 1))
    trace = replace(trace, duration_ms=900 + 200_000 * cost)
    if model == "preview" and position % 8 == 3:
        return replace(trace, stop_reason=StopReason.ERROR, error="503"), Verdict(Status.ERROR)
    return trace, await assess(task, trace, default_scorers(), Journal.unsaved(), {})


async def store_runs(path, number_of_tasks):
    tasks = tasks_of(number_of_tasks)
    difficulties = [n / len(tasks) for n in range(len(tasks))]
    random.Random(3).shuffle(difficulties)
    async with Writer(path) as writer:
        for number, (model, prompt) in enumerate(product(MODELS, PROMPTS)):
            run = Run(f"r{number}", "batch", f"desk/{model}/{prompt}", model, "support", now())
            run = replace(run, agent={"prompt": PROMPTS[prompt]})
            trials = []
            for position, task in enumerate(tasks):
                trials.append(await trial_of(task, position, model, prompt, difficulties[position]))
            await writer.commit(lambda db, run=run, trials=trials: _store(db, run, tasks, trials))


def _store(db, run, tasks, trials):
    db.add_run(run, tasks)
    for task, (trace, verdict) in zip(tasks, trials, strict=True):
        key = db.add_trial(run.id, task.id, 1)
        db.add_events(key, 0, trace.events)
        db.end_trial(key, trace, verdict)
    db.end_run(run.id, RunStatus.COMPLETE, now(), None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(store_runs(Path(folder, "evals.db"), 400))
        report = evals.report(output=Path(folder, "report.html"), db=Path(folder, "evals.db"))
        with opened_page() as page:
            page.goto(report.as_uri())
            page.wait_for_selector(".annotation-text")
            chart = page.locator(".charts").bounding_box()
            area = {"x": 0, "y": 0, "width": 1280, "height": chart["y"] + chart["height"] + 7}
            page.screenshot(path=ROOT / "docs/report.png", full_page=True, clip=area)
