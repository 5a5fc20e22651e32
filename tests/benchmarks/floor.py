"""evals beside the floor, a bare aiohttp loop that stores nothing, and beside its last release.

The machine's speed drifts. So the contenders take turns, each ratio is of one round's
measurements, and the figures are the medians of the rounds.
"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.harnesses import CALLS_A_TASK, other, ours, workbench
from tests.benchmarks.release import released_command

TASKS = 2000


def cpu_a_call(run, contender):
    [one, many] = (run(contender, tasks)[0].cpu for tasks in (1, 1 + TASKS))
    return (many - one) / (TASKS * CALLS_A_TASK) * 1000


def slow_replies(run, contender):
    return run(contender, TASKS, 256, 0.2)[0].seconds


def one_task(run, contender, **options):
    return run(partial(contender, **options), 1)[0].seconds


through_litellm = partial(one_task, transport="litellm")

# The measure, its unit, the rounds, what evals is divided by, and the most that this may give.
ROWS = {
    "CPU a call": (cpu_a_call, "ms", 9, "floor", 3),
    "2,000 tasks with 0.2 s replies": (slow_replies, "s", 5, "floor", 1.25),
    "One task through litellm": (through_litellm, "s", 7, "release", 0.5),
}


def main():
    print(
        "| | evals | release | floor | ratio (lowest to highest) | target |",
        "|---" * 6 + "|",
        sep="\n",
    )
    with tempfile.TemporaryDirectory() as folder, workbench() as run:
        released = released_command(Path(folder))
        everyone = {
            "evals": ours,
            "release": lambda *work, **options: [*released, *ours(*work, **options)[1:]],
            "floor": other(sys.executable, "aiohttp"),
        }
        for name in ("evals", "release"):  # so that neither pays for compiling its modules
            through_litellm(run, everyone[name])
        met = [show(name, row, run, everyone) for name, row in ROWS.items()]
    return all(met)


def show(name, row, run, everyone):
    measure, unit, rounds, base, target = row
    turns = dict.fromkeys([base, "evals", "release"])
    taken = [{who: measure(run, everyone[who]) for who in turns} for _ in range(rounds)]
    medians = {who: f"{statistics.median(one[who] for one in taken):.2f} {unit}" for who in turns}
    ratios = sorted(one["evals"] / one[base] for one in taken)
    is_met = (ratio := statistics.median(ratios)) <= target
    cells = [
        *(name, *(medians.get(who, "") for who in everyone)),
        f"{ratio:.2f} of the {base} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        f"{target}, {'met' if is_met else '**missed**'}",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return is_met
