"""`--confirm` runs the baseline's agent on the code that it had, or clears nothing."""

import json
import shutil

import pytest

import evals
from tests.support.provider import call, say

TOOLS = """
    @tool
    def look(n: int):
        from helpers import find
        open("log.txt", "a").write("x")
        return find(n) + open("ending.txt").read()
"""
GOOD, BROKEN = "def find(n): return 'ok'", "def find(n): return 'ok' if n else 'no'"


def answer(provider, drifted=False):
    def respond(seen):
        if not seen.turn:
            return call("look", {"n": int(seen.question)})
        return say("no" if drifted and seen.question == "0" else seen.last)

    provider.respond = respond


@pytest.fixture
def shop(here, provider):
    """Git ignores its data file and its log."""
    here.tools(TOOLS)
    here.write("helpers.py", GOOD)
    here.write("ending.txt", ".")
    here.write("log.txt", "")
    here.write(".gitignore", "*.txt\n__pycache__")
    here.agent(params={"temperature": 0})
    here.numbered_tasks(3)
    answer(provider)
    return here


def confirmed():
    gate = evals.gate(confirm=True)
    return gate.verdict, gate.runs.cleared[0], " ".join(gate.warnings)


def test_a_broken_helper_fails_the_gate(shop):
    shop.commit()
    evals.baseline(repeats=1)
    shop.commit()
    shop.write("helpers.py", BROKEN)
    shop.commit()
    out = shop.evals("gate", "--confirm", code=1).out
    assert "Confirmed" in out
    assert "Changed the files helpers.py" in out
    assert shop.git("status", "--porcelain") == ""
    assert len(shop.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("history", ["with its change", "with the break", "squashed"])
def test_the_old_code_is_that_of_whichever_commit_matches(shop, provider, history):
    shop.write("helpers.py", GOOD if history == "with the break" else "")
    shop.commit()
    shop.write("helpers.py", GOOD)
    evals.baseline(repeats=1)
    if history == "squashed":
        shutil.rmtree(shop.path / ".git")
    if history != "with the break":
        shop.commit()
    shop.write("helpers.py", BROKEN)
    shop.commit()
    assert confirmed() == ("regressed", [], "")
    answer(provider, drifted=True)
    assert confirmed() == ("passed", ["t0"], "")


@pytest.mark.parametrize("history", ["no git", "never committed", "shallow", "ignored data"])
def test_nothing_is_cleared_where_the_old_code_cannot_be_had(shop, provider, monkeypatch, history):
    if history in ("shallow", "ignored data"):
        shop.commit()
    evals.baseline(repeats=1)
    shop.write(*("ending.txt", "!") if history == "ignored data" else ("helpers.py", BROKEN))
    if history != "no git":
        shop.commit()
    if history == "shallow":
        shop.git("clone", "-q", "--depth=1", shop.path.as_uri(), shop.logs / "clone")
        shutil.copy("ending.txt", shop.logs / "clone")
        monkeypatch.chdir(shop.logs / "clone")
    answer(provider, drifted=True)
    verdict, cleared, warning = confirmed()
    assert (verdict, cleared) == ("regressed", [])
    assert "Nothing was cleared" in warning
    reasons = {"ignored data": "ending.txt differs", "shallow": "nothing shows"}
    assert reasons.get(history, "helpers.py differs") in warning


def test_a_project_in_a_subfolder_with_a_scorer_and_a_key(shop, provider):
    shop.write("check.py", "def right(task, trace): return 'ok' in trace.output")
    shop.suite(scorers=["check.py:right"])
    shop.agent(params={"temperature": 0, "api_key": "sk-planted-0123456789abcdef"})
    shop.git("init", "-q", "..")
    (shop.path.parent / ".gitignore").write_text("logs")
    shop.git("add", "-A", "..")
    shop.git("commit", "-qm", "Start")
    assert "planted" not in evals.baseline(repeats=1).path.read_text()
    shop.write("helpers.py", BROKEN)
    shop.path = shop.path.parent
    shop.write("ending.txt", ".")
    run = shop.evals("gate", "project/evals.yaml", "--confirm", "--json", code=1).run
    assert (run["broken"], run["warnings"]) == (["t0"], [])
    assert {seen.key for seen in provider.requests} == {"sk-planted-0123456789abcdef"}


def test_a_baseline_that_records_no_code_gates_without_its_agent(shop):
    path = evals.baseline(repeats=1).path
    document = json.loads(path.read_text())
    del document["runs"]["agent"]["code"]
    path.write_text(json.dumps(document))
    shop.commit()
    shop.write("helpers.py", BROKEN)
    verdict, cleared, warning = confirmed()
    assert (verdict, cleared, "does not record its code" in warning) == ("regressed", [], True)


@pytest.mark.parametrize(("variable", "is_run"), [("OLD_KEY", False), ("NEW_KEY", True)])
def test_todays_key_never_goes_to_the_old_endpoint(shop, provider, monkeypatch, variable, is_run):
    monkeypatch.setenv("OLD_KEY", "key-of-the-old-vendor")
    shop.agent(params={"temperature": 0}, api_key_env="OLD_KEY")
    evals.baseline(repeats=1)
    shop.commit()
    monkeypatch.setenv(variable, "key-of-the-new-vendor")
    elsewhere = f"{provider.url}/v1".replace("127.0.0.1", "localhost")
    shop.agent(params={"temperature": 0}, api_key_env=variable, base_url=elsewhere)
    shop.write("helpers.py", BROKEN)
    provider.requests.clear()
    verdict, _, warning = confirmed()
    at_old = {seen.key for seen in provider.requests if "localhost" not in seen.headers["Host"]}
    assert (verdict, at_old) == ("regressed", {"key-of-the-old-vendor"} if is_run else set())
    assert ("old endpoint" in warning) != is_run


def test_two_files_that_swap_their_contents_have_changed(shop):
    shop.tools("@tool\ndef look(n: int): return open('a.md').read() + open('b.md').read()")
    shop.write("a.md", "o")
    shop.write("b.md", "k")
    evals.baseline(repeats=1)
    shop.write("a.md", "k")
    shop.write("b.md", "o")
    gate = evals.gate(confirm=True)
    assert (gate.verdict, gate.runs.changes[0]["code"]) == ("regressed", ["a.md", "b.md"])
