"""evals beside the floor, a bare aiohttp loop that stores nothing.

The machine's speed drifts, so each ratio is of one round's two measurements, and the figures are
the medians of the rounds.
"""

import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.benchmarks.harnesses import CALLS_A_TASK, other, ours, workbench

TASKS = 2000
floor = other(sys.executable, "aiohttp")


def cpu_a_call(run, contender, tasks=TASKS):
    [one, many] = (run(contender, number)[0].cpu for number in (1, 1 + tasks))
    return (many - one) / (tasks * CALLS_A_TASK) * 1000


def cpu_on_one_core(*contests):
    """Run both at once, so that a slow spell falls on both. Each gets work for about as long."""
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]

    def measure(contest):
        run, contender, tasks = contest
        return cpu_a_call(run, lambda *work: [*pinned, *contender(*work)], tasks)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(measure, contests))


def slow_replies(run, contender):
    return run(contender, TASKS, 256, 0.2)[0].seconds


def one_task(run, contender):
    return run(contender, 1)[0].seconds


def without_base_url(folder, url, *work):
    """The README's agent, which finds the endpoint in OPENAI_BASE_URL."""
    return ["env", f"OPENAI_BASE_URL={url}", "OPENAI_API_KEY=none", *ours(folder, None, *work)]


def main():
    print("| | evals | beside | ratio (lowest to highest) | target |\n" + "|---" * 5 + "|")
    with workbench() as run, workbench() as other_run:

        def in_turns(measure, first, second):
            return lambda: (measure(run, first), measure(run, second))

        one_task(run, ours)  # so that no round pays for compiling the modules
        with_floor = partial(cpu_on_one_core, (run, ours, TASKS), (other_run, floor, 3 * TASKS))
        with_url = partial(
            cpu_on_one_core, (run, without_base_url, TASKS), (other_run, ours, TASKS)
        )
        rows = [
            ("CPU a call, at once on one core", with_floor, 5, "ms", "the floor", 2.9),
            ("CPU a call, in turns", in_turns(cpu_a_call, ours, floor), 5, "ms", "the floor", None),
            ("Slow replies", in_turns(slow_replies, ours, floor), 3, "s", "the floor", None),
            ("No `base_url`: CPU a call", with_url, 3, "ms", "with one", 1.1),
            (
                "No `base_url`: one task",
                in_turns(one_task, without_base_url, ours),
                11,
                "s",
                "with one",
                1.1,
            ),
        ]
        missed = [row for row in rows if not meets_target(*row)]
    return not missed


def meets_target(name, one_round, rounds, unit, beside, target):
    """Prints the row."""
    taken = [one_round() for _ in range(rounds)]
    own, others = map(statistics.median, zip(*taken, strict=True))
    ratios = sorted(a / b for a, b in taken)
    is_met = (ratio := statistics.median(ratios)) <= (target or ratio)
    print(
        f"| {name} | {own:.2f} {unit} | {others:.2f} {unit}, {beside}",
        f"| {ratio:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        f"| {target}, {'met' if is_met else '**missed**'} |" if target else "| |",
        flush=True,
    )
    return is_met
