"""An audit of many tasks, beside running them on an endpoint that answers at once."""

import json
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.harnesses import EVALS, ROUNDS, TOOL, median_of, served, timed

TASKS = 10_000
PROMPT = " ".join(f"Rule {n}: use the tool for sums, and answer briefly." for n in range(40))


def answer_alone(number):
    return {"input": f"Task {number}: say the lowest count.", "expected": "0"}


def one_call(number):
    calls = [{"name": "add", "arguments": {"a": 0, "b": 1}}]
    return {"input": f"Task {number}: count up once.", "expected": "1", "expected_calls": calls}


WORKLOADS = {"an answer": (answer_alone, 1), "a call and an answer": (one_call, 2)}
"""How each task is made, and the model calls that it takes."""


def write_suite(folder, url, make_task, tasks):
    agent = {"model": "openai/bench", "base_url": url, "prompt": PROMPT, "tools": ["tools.py:add"]}
    suite = {"agents": [agent], "datasets": ["tasks.jsonl"], "concurrency": 64}
    (folder / "evals.yaml").write_text(json.dumps(suite))
    (folder / "tools.py").write_text(TOOL)
    lines = [json.dumps(make_task(number)) for number in range(2, tasks + 2)]
    (folder / "tasks.jsonl").write_text("\n".join(lines))


def main(tasks=TASKS, rounds=ROUNDS):
    print(f"| {tasks:,} tasks that expect | audit | run | audit's CPU | run's CPU | target |")
    print("|---" * 6 + "|")
    are_met = []
    with tempfile.TemporaryDirectory() as root, served("endpoint.py") as address:
        for name, (make_task, steps) in WORKLOADS.items():
            audits, runs = [], []
            for _ in range(rounds):
                folder = Path(tempfile.mkdtemp(dir=root))
                write_suite(folder, f"{address}/0/{steps}/v1", make_task, tasks)
                runs.append(timed([EVALS, "run"], folder))
                audits.append(timed([EVALS, "audit"], folder))  # with that run to read
            audit, run = median_of(audits), median_of(runs)
            are_met.append(audit.seconds <= run.seconds)
            figures = (audit.seconds, run.seconds, audit.cpu, run.cpu)
            cells = " | ".join(f"{figure:.1f} s" for figure in figures)
            print(f"| {name} | {cells} | {'met' if are_met[-1] else '**missed**'} |", flush=True)
    return all(are_met)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
