"""evals beside the floor, a bare aiohttp loop that stores nothing, and beside its last release.

The machine's speed drifts, so each ratio is of one round's two measurements, and the figures are
the medians of the rounds.
"""

import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks.harnesses import CALLS_A_TASK, other, ours, workbench
from tests.benchmarks.release import released_command

TASKS = 2000
floor = other(sys.executable, "aiohttp")


def cpu_a_call(run, contender, tasks=TASKS):
    [one, many] = (run(contender, number)[0].cpu for number in (1, 1 + tasks))
    return (many - one) / (tasks * CALLS_A_TASK) * 1000


def cpu_on_one_core(run, other_run):
    """Both at once, so that a slow spell falls on both. The floor gets work for as long."""
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    with ThreadPoolExecutor(2) as pool:
        both = [
            pool.submit(cpu_a_call, run, lambda *work: [*pinned, *ours(*work)]),
            pool.submit(cpu_a_call, other_run, lambda *work: [*pinned, *floor(*work)], 3 * TASKS),
        ]
    return [one.result() for one in both]


def slow_replies(run, contender):
    return run(contender, TASKS, 256, 0.2)[0].seconds


def through_litellm(run, contender):
    return run(partial(contender, transport="litellm"), 1)[0].seconds


def main():
    print("| | evals | beside | ratio (lowest to highest) | target |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, workbench() as run, workbench() as other_run:
        released = released_command(Path(folder))

        def release(*work, **options):
            return [*released, *ours(*work, **options)[1:]]

        def in_turns(measure, beside):
            return lambda: (measure(run, ours), measure(run, beside))

        in_turns(through_litellm, release)()  # so that neither pays for compiling its modules
        at_once = partial(cpu_on_one_core, run, other_run)
        rows = [
            ("CPU a call, at once on one core", at_once, 5, "ms", "floor", 3),
            ("CPU a call, in turns", in_turns(cpu_a_call, floor), 7, "ms", "floor", None),
            ("Slow replies", in_turns(slow_replies, floor), 5, "s", "floor", 1.25),
            (
                "One task through litellm",
                in_turns(through_litellm, release),
                11,
                "s",
                "release",
                0.5,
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
        f"| {name} | {own:.2f} {unit} | {others:.2f} {unit}, the {beside}",
        f"| {ratio:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        f"| {target}, {'met' if is_met else '**missed**'} |" if target else "| |",
        flush=True,
    )
    return is_met
