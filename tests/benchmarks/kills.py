"""Kills a run at seeded random points, resumes it, and compares it with one left alone.

python -m tests.benchmarks.kills
"""

import random
import signal
import tempfile
from pathlib import Path

from tests.support.project import Project, wait_until
from tests.support.provider import Provider, call, say

CONCURRENCY, STEPS = 16, 5
RESULTS = """
SELECT task_id, status, output, steps, input_tokens,
    (SELECT group_concat(result) FROM tool_calls c WHERE c.task_id = t.task_id) AS results
FROM trials t ORDER BY task_id"""


def kill_and_resume(project, kills, tasks):
    """Returns the extra requests that each kill caused."""
    provider, chance = project.provider, random.Random(1)
    project.tools("@tool\ndef bump(state: State):\n    state['n'] += 1\n    return state['n']")
    project.tasks(
        *({"input": f"{n}", "state": {"n": n}, "expected": n + STEPS - 1} for n in range(tasks))
    )
    provider.respond = lambda s: call("bump", delay=0.02) if s.turn < STEPS - 1 else say(s.last)
    project.run("--concurrency", CONCURRENCY)
    undisturbed = project.rows(RESULTS)
    project.db.unlink()
    provider.requests.clear()

    arguments, lost = ["run", "--concurrency", CONCURRENCY], []
    for _ in range(kills):
        target = len(provider.requests) + chance.randint(1, tasks * STEPS // kills)
        command = project.start(*arguments)
        wait_until(lambda target=target: len(provider.requests) >= target)
        command.signal(signal.SIGKILL)
        assert command.wait().code == -signal.SIGKILL
        provider.settle()
        assert project.column("pragma_integrity_check", "integrity_check") == ["ok"]
        lost.append(len(provider.requests) - len(project.column("model_calls", "step")) - sum(lost))
        arguments = ["resume"]
    assert project.evals("resume", "--json").run["passed"] == tasks
    assert project.rows(RESULTS) == undisturbed
    assert len(provider.requests) == tasks * STEPS + sum(lost)
    return lost


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        extra = kill_and_resume(Project(Path(folder), Provider()), kills=100, tasks=1000)
        print(f"{len(extra)} kills: at most {max(extra)} extra requests, {sum(extra)} in all")
