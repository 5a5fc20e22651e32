"""What a release has written of a `command` agent, which the second was the first to have."""

import shutil
import signal
from types import SimpleNamespace

import pytest

import evals
from tests.release.conftest import RELEASES
from tests.release.in_process import succeeds
from tests.support.project import wait_until
from tests.support.provider import Provider, say

PROGRAM = """
    said = [{"role": "system", "content": "Think twice."}, {"role": "user", "content": input()}]
    said += [ask(said), {"role": "user", "content": "Sure?"}]
    print(ask(said)["content"])
"""
TASKS = 1


def respond(seen):
    return say("ok" if seen.last == "Sure?" else "Perhaps.")


@pytest.fixture(scope="module", params=[version for version in RELEASES if version >= 2])
def written(request, release_of, tmp_path_factory):
    provider = Provider()
    project = release_of(request.param).project(tmp_path_factory.mktemp("written"), provider)
    project.program(PROGRAM)
    project.numbered_tasks(TASKS)
    provider.respond = respond
    project.evals("run", "--record", "tapes")
    trace = project.evals("trace", "last", "t0", "--request", 2, "--json").json
    project.evals("export", "last", "-o", "out.jsonl")
    project.evals("baseline", "--db", "baseline.db", "--repeats", 5)

    provider.requests.clear()
    provider.respond = lambda seen: say("Perhaps.", until=lambda: seen.last != "Sure?")
    command = project.start("run", "--db", "killed.db")
    wait_until(lambda: len(provider.requests) == 2 * TASKS)
    command.signal(signal.SIGKILL)
    command.wait()
    provider.settle()
    yield SimpleNamespace(project=project, provider=provider, second_request=trace)
    provider.close()
    assert not provider.refusals


@pytest.fixture
def provider(written):
    """The same one, since its address is in what was stored."""
    written.provider.respond = respond
    written.provider.requests.clear()
    return written.provider


@pytest.fixture
def today(written, here):
    shutil.copytree(written.project.path, here.path, dirs_exist_ok=True)
    return here


def outcomes(results):
    return results.trials[["status", "output", "steps"]].values.tolist()


PASSED = [["passed", "ok", 2]] * TASKS


def test_its_run_opens_imports_and_replays_with_no_request(written, today, provider):
    assert outcomes(evals.load()) == PASSED
    assert succeeds("trace", "last", "t0", "--request", 2, "--json").json == (
        written.second_request
    )
    assert outcomes(evals.import_traces("out.jsonl")) == PASSED
    assert outcomes(evals.run(replay="tapes")) == PASSED
    assert not provider.requests


def test_its_killed_run_resumes_and_buys_no_finished_call_again(today, provider):
    assert outcomes(evals.resume(db="killed.db")) == PASSED
    assert [seen.last for seen in provider.requests] == ["Sure?"] * TASKS


def test_its_baseline_passes_the_same_agent_and_fails_a_worse_one(today):
    assert succeeds("gate", "--json").run["verdict"] == "passed"
    today.program("print('No.')")
    assert sorted(today.evals("gate", "--json", code=1).run["broken"]) == ["t0"]
