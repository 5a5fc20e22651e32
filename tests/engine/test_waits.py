"""A command that stalls says what it waits for, and no wait is endless."""

import asyncio
import contextlib
import sys
import threading

import pytest

import evals
from evals.core.trace import TrialEnded
from evals.models import limits
from evals.models.limits import Budget, Throttle
from evals.present.terminal import progress
from tests.drivers.clients.plain import post
from tests.support.project import wait_until
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
ASKED = {"model": "m", "messages": [{"role": "user", "content": "x"}]}


@pytest.fixture
def shown(monkeypatch, capsys):
    """Tells whether stderr has had a text yet. Stalls are noticed at once, and again and again."""
    monkeypatch.setattr(progress, "STALL_SECONDS", 0.05)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_NOTICES", 0)
    return lambda text: text in sys.stderr.getvalue()


def test_a_stall_names_the_reply_the_tool_and_the_scorer(here, provider, shown):
    reply = "a reply of openai/test-model: agent, task t1"

    def look() -> bool:
        """Look."""
        return wait_until(lambda: shown("the tool look: agent, task t1"), 5)

    def slow(task, trace):
        return wait_until(lambda: shown("the scorer slow"), 5) and not trace.tool_calls[0].error

    provider.script(call("look", until=lambda: shown(reply)), say("5"))
    agent = evals.Agent(**here.endpoint, name="agent", tools=[look])
    assert evals.run(agents=agent, scorers=[slow]).runs.passed[0] == 1
    assert shown(reply)


def test_each_trial_of_an_own_agent_has_its_own_waits(here, provider, shown):
    def agent(said, context):
        wait_until(lambda: shown(f"the agent's own program: agent, task t{said}"), 5)
        post(ASKED, url=context.base_url)
        return "ok"

    here.numbered_tasks(2)
    busy = Failure(503, "busy", {"Retry-After": "0.3"})
    second = "a reply of openai/test-model: agent, task t1"
    provider.sequence(busy, say("ok"), say("ok", until=lambda: shown(second)))
    mine = evals.Agent(**here.endpoint, name="agent", entry=agent)
    assert evals.run(agents=mine, concurrency=1).runs.passed[0] == 2
    assert shown("a retry of openai/test-model (HTTP 503: busy): agent, task t0") and shown(second)


def test_a_trial_in_a_worker_names_the_reply_or_else_the_worker(here, provider, shown, monkeypatch):
    here.tools("import time\n@tool\ndef nap() -> None:\n    'Sleep.'\n    time.sleep(0.3)")
    provider.script(Failure(400))
    evals.run(progress=False)
    reply = "a reply of openai/test-model: agent, task t1"
    provider.script(call("nap", until=lambda: shown(reply)), say("5"))
    monkeypatch.chdir(here.logs)
    assert evals.resume(db=here.db).runs.passed[0] == 1
    assert shown(reply) and shown("the worker that runs its agent, tools and scorers: agent")


def test_a_queue_that_never_moves_ends_the_trial(monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_WAIT", 0.01)

    async def wait_in_both():
        budget, throttle = Budget(1, None), Throttle(None, None)
        await budget.reserve(lambda: None)
        with pytest.raises(TrialEnded, match="room in the budget"):
            await budget.reserve(lambda: None)
        throttle.leave(await throttle.enter(0), None, limited=True)
        await throttle.enter(0)
        with pytest.raises(TrialEnded, match="rate limit"):
            await throttle.enter(0)

    asyncio.run(wait_in_both())


@pytest.mark.parametrize(("stays", "error"), [(True, "has ended for"), (False, "still under way")])
def test_a_call_that_does_not_return_ends_an_own_agents_trial(
    here, provider, monkeypatch, stays, error
):
    def ask(url):
        with contextlib.suppress(OSError):
            post(ASKED, url=url)

    def agent(said, context):
        asking = threading.Thread(target=ask, args=[context.base_url], daemon=True)
        asking.start()
        wait_until(lambda: provider.requests)
        asking.join(1 if stays else 0)
        return "5"

    monkeypatch.setattr(limits, "LONGEST_WAIT", 0.01)
    provider.script(Failure(503, headers={"Retry-After": "500"}))
    mine = evals.Agent(**here.endpoint, entry=agent, timeout=0.7, request_timeout=0.3)
    trials = evals.run(agents=mine, progress=False).trials
    assert trials.status[0] == "error" and error in trials.error[0]
