"""Ray through a budget and two losses. `make frameworks` runs it, inside a network namespace."""

import math
import multiprocessing
import os
import signal
from dataclasses import replace

import pytest

from tests.support.namespace import two_nodes
from tests.support.project import Project, wait_until
from tests.support.provider import call, say

TASKS, STEPS = 24, 4
RESULTS = """
SELECT task_id, status, output, steps, input_tokens,
    (SELECT group_concat(result) FROM tool_calls c WHERE c.task_id = t.task_id) AS results
FROM trials t ORDER BY task_id"""

multiprocessing.set_forkserver_preload(["ray", "evals.commands"])  # litellm is not needed here


@pytest.fixture
def cluster():
    with two_nodes() as started:
        yield started


@pytest.fixture
def counting(tmp_path, provider, cluster):
    """With the local executor's results to compare with, and the flags for the cluster."""
    project = Project(tmp_path, provider)
    project.log = project.logs / "pids"
    project.tools(f"""
        import os, time
        @tool
        def bump(state: State):
            print(os.getpid(), os.getppid(), __file__, file=open({str(project.log)!r}, "a"))
            time.sleep(0.1)
            state["n"] += 1
            return state["n"]
    """)
    project.tasks(
        *({"input": f"{n}", "state": {"n": n}, "expected": n + 3 - n % 2} for n in range(TASKS))
    )
    provider.respond = lambda seen: call("bump") if seen.turn < STEPS - 1 else say(seen.last)
    assert project.run()["passed"] == TASKS / 2
    project.local = project.rows(RESULTS)
    project.db.unlink()
    project.log.write_text("")
    provider.requests.clear()
    project.flags = ["--executor", "ray", "--ray-address", cluster.address]
    yield project
    project.close()


def workers(project):
    return {tuple(line.split()) for line in project.log.read_text().splitlines()}


@pytest.mark.timeout(280)
def test_two_nodes_give_the_local_results_through_a_budget_and_two_losses(
    counting, provider, cluster
):
    counting.run(*counting.flags, "--budget-tokens", 110 * 30, code=3)
    assert len(provider.requests) == 30
    bought = [seen.body for seen in provider.requests]
    counting.log.write_text("")

    respond, open_turns = provider.respond, {0}
    provider._holds_end = math.inf  # on a slow machine, Ray's starts alone take over a minute
    provider.respond = lambda seen: replace(respond(seen), until=lambda: seen.turn in open_turns)
    command = counting.start("resume", *counting.flags, "--concurrency", TASKS)
    wait_until(lambda: len(workers(counting)) == 2, 60)
    on_node = {int(node): int(worker) for worker, node, _ in workers(counting)}
    assert len(on_node) == 2
    os.kill(on_node[cluster.head_node.all_processes["raylet"][0].process.pid], signal.SIGKILL)
    open_turns.add(1)
    wait_until(lambda: len(workers(counting)) == 3, 60)
    cluster.remove_node(cluster.second)
    open_turns.update(range(STEPS))

    assert command.wait().code == 0
    assert counting.rows(RESULTS) == counting.local
    assert not any(seen.body in bought for seen in provider.requests[30:])
    assert len(counting.column("model_calls", "step")) == TASKS * STEPS
    assert len(workers(counting)) == 4
    assert not any(path.startswith(str(counting.path)) for _, _, path in workers(counting))
