"""A release's baseline, whose answers were scored by its rules, gates under today's."""

import shutil
from types import SimpleNamespace

import pytest

import evals
from tests.release.in_process import succeeds
from tests.support.provider import Provider, say

EXPECTED = {"denied": "shipped", "plain": "shipped", "name": "Ada Lovelace"}
# The release passed all three.
ANSWERS = {"denied": "It has not shipped.", "plain": "It has shipped.", "name": "Ada Lovelace"}


def respond(seen):
    if seen.body["model"] == "judge":
        return say('{"reason": "Only a part.", "verdict": "fail"}')
    worse = {"Deny": {"plain": "It has not shipped."}, "Shorten": {"name": "Ada"}}
    return say((ANSWERS | worse.get(seen.system, {}))[seen.question])


@pytest.fixture(scope="module")
def written(release_of, tmp_path_factory):
    provider = Provider()
    provider.respond = respond
    project = release_of(2).project(tmp_path_factory.mktemp("written"), provider)
    project.agent(tools=None)
    project.tasks(*({"id": id, "input": id, "expected": value} for id, value in EXPECTED.items()))
    assert project.evals("baseline", "--repeats", 5, "--json").run["passed"] == 15
    yield SimpleNamespace(project=project, provider=provider)
    provider.close()


@pytest.fixture
def provider(written):
    return written.provider


@pytest.fixture
def today(written, here):
    shutil.copytree(written.project.path, here.path, dirs_exist_ok=True)
    return here


def gate():
    return evals.gate().outcome.runs[0]


def test_the_same_agent_passes_and_is_told_how_to_upgrade(today):
    today.suite(models={"judge": {**today.endpoint, "model": "openai/judge"}})
    run = gate()
    assert (run.decision.verdict, run.decision.cleared) == ("passed", ["denied"])
    assert "has changed" in run.warnings[0] and "`evals baseline`" in run.warnings[0]
    succeeds("baseline", "--repeats", 3)
    assert not any("has changed" in warning for warning in gate().warnings)


def test_the_old_agent_shows_a_break_that_only_todays_rules_see(today):
    today.agent(tools=None, prompt="Deny")
    assert gate().decision.broken == ["plain"]


def test_without_the_old_agent_only_what_failed_before_is_a_break(today):
    today.suite(gate={"rerun_baseline": False})
    decision = gate().decision
    assert (decision.verdict, decision.exit_code) == ("inconclusive", 0)
    assert "today's scoring alone" in decision.reasons[0]
    today.agent(tools=None, prompt="Shorten")
    assert gate().decision.broken == ["name"]
