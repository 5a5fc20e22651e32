import subprocess
import sys

import pytest

import evals
from tests.support.project import ROOT
from tests.support.provider import call, say


def test_async_tools_that_block_are_not_charged_for_each_others_time(here, provider):
    here.tools("import time\n@tool\nasync def slow(): time.sleep(0.3)")
    here.agent(tool_timeout=1.5, timeout=2.5)
    here.numbered_tasks(12, expected_calls=["slow"])
    provider.script(call("slow", until=provider.crowd_of(12)), say("ok"))
    results = evals.run(concurrency=12)
    assert (results.runs.passed[0], results.tool_calls.error.count()) == (12, 0)
    assert results.tool_calls.duration_ms.min() >= 300


def test_nor_are_async_entries_and_scorers(here):
    source = "import time\nasync def agent(q): time.sleep(0.3); return 'ok'\n"
    here.write("mine.py", source + "async def check(task, trace): time.sleep(0.3); return True")
    here.write("agent.yaml", "{entry: 'mine.py:agent', timeout: 1}")
    here.suite(scorers=[{"mine.py:check": {"timeout": 1}}])
    here.numbered_tasks(6)
    assert evals.run().runs.passed[0] == 6


@pytest.mark.parametrize(
    ("seconds", "outcomes"), [(2, ["passed"] * 3), (60, ["passed", "error", "passed"])]
)
def test_one_that_blocks_past_its_limit_fails_no_other_trial(
    here, provider, monkeypatch, seconds, outcomes
):
    """The second task is half-way when the first blocks, and the third has not begun."""
    monkeypatch.setattr("evals.util.user_calls._MOST_BLOCKED_SECONDS", 3 if seconds == 60 else 30)
    here.tools(f"""
        import asyncio, os, time
        @tool
        async def work(n: int):
            open(f"began{{n}}", "w").close()
            while n == 1 and not os.path.exists("began0"):
                await asyncio.sleep(0.01)
            time.sleep(0 if n else {seconds})
    """)
    here.agent(tool_timeout=1)
    here.numbered_tasks(3)

    def respond(seen):
        n = int(seen.question)
        after = here.path / ["began1", "tools.py", "began0"][n]
        return say("ok") if seen.turn else call("work", {"n": n}, until=after.exists)

    provider.respond = respond
    results = evals.run()
    assert results.trials.status.tolist() == outcomes
    assert results.tool_calls.dropna(subset="fault").task_id.tolist() == ["t0"]


def test_a_hung_call_does_not_keep_a_program_from_ending():
    source = """
import asyncio, time
from evals.util.user_calls import call_user_code
async def main():
    calls = [call_user_code(lambda: time.sleep(600)), call_user_code(lambda: 5)]
    done, _ = await asyncio.wait(map(asyncio.create_task, calls), return_when="FIRST_COMPLETED")
    print(done.pop().result().value)
asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", source], cwd=ROOT, timeout=60) == b"5\n"
