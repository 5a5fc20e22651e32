"""The gate on a user's own program: it shows the prompt that changed, and trusts no impostor."""

import json
import shutil
import subprocess
import sys

import pytest

import evals
from tests.support.provider import say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")

TEAM = """
    import datetime, os, uuid
    def prompt(name):
        stamp = f"Today is {datetime.datetime.now()}. Session {uuid.uuid4()} in {os.getcwd()}."
        return open(f"prompts/{name}.md").read() + "\\n" + stamp
    question = input()
    loop(question, system=prompt("triage"))
    print(loop(question, system=prompt("answer")))
"""
KIND, RUDE = "Answer customers kindly.", "Answer customers rudely."


def answer(provider, drifted=False):
    def respond(seen):
        is_wrong = seen.question == "0" and (drifted or not seen.system.startswith(KIND))
        return say("no" if is_wrong else "ok")

    provider.respond = respond
    provider.requests.clear()


@pytest.fixture
def team(here, provider):
    """Temperature 0 makes one trial a task enough."""
    here.program(TEAM, params={"temperature": 0})
    here.write("prompts/triage.md", "Sort the request.")
    here.write("prompts/answer.md", KIND)
    here.write(".gitignore", "__pycache__\n.venv\n")
    here.numbered_tasks(2)
    answer(provider)
    return here


def confirmed():
    gate = evals.gate(confirm=True)
    return gate.verdict, gate.runs.drifted[0], " ".join(gate.warnings)


@pytest.mark.parametrize("history", ["whole", "shallow", "no git", "with the baseline"])
def test_a_changed_prompt_file_fails_the_gate_and_is_shown(team, monkeypatch, history):
    if history in ("whole", "shallow"):
        team.commit()
    evals.baseline(repeats=1)
    if history in ("whole", "shallow"):
        team.commit()
    team.write("prompts/answer.md", RUDE)
    if history != "no git":
        team.commit()
    if history == "shallow":
        team.git("clone", "-q", "--depth=1", team.path.as_uri(), team.logs / "clone")
        monkeypatch.chdir(team.logs / "clone")
    gate = evals.gate(confirm=True, markdown=team.logs / "comment.md")
    assert (gate.verdict, gate.runs.drifted[0]) == ("regressed", [])
    assert ("Nothing was cleared" in " ".join(gate.warnings)) == (history != "whole")
    [change] = gate.runs.prompt_changes[0]
    stamp = "\nToday is {date}. Session {id} in {folder}."
    assert (change["before"], change["after"]) == (KIND + stamp, RUDE + stamp)
    assert f"-{KIND}\n+{RUDE}" in (team.logs / "comment.md").read_text()


def test_drift_is_told_by_an_old_agent_whose_prompt_holds_a_date_and_an_id(team, provider):
    evals.baseline(repeats=1)
    team.commit()
    answer(provider, drifted=True)
    assert confirmed() == ("passed", ["t0"], "")


def test_an_old_agent_that_sends_another_prompt_is_dropped(team, provider):
    team.write(".gitignore", "__pycache__\nprompts\n")
    team.commit()
    evals.baseline(repeats=1)
    team.write("prompts/answer.md", RUDE)
    verdict, drifted, warning = confirmed()
    assert (verdict, drifted) == ("regressed", [])
    assert "It sent a prompt that the baseline did not see" in warning


def test_two_prompts_in_each_others_place_are_shown(team):
    evals.baseline(repeats=2)
    team.write("prompts/triage.md", KIND)
    team.write("prompts/answer.md", "Sort the request.")
    [change] = evals.gate().runs.prompt_changes[0]
    assert change["before"].startswith("Sort the request.")
    assert change["after"].startswith(KIND)


@pytest.mark.parametrize("tasks", [2, 3])
def test_an_update_refuses_another_prompt_with_no_setting(team, tasks):
    path = evals.baseline(repeats=1).path
    before = path.read_bytes()
    team.numbered_tasks(tasks)
    team.write("prompts/answer.md", RUDE)
    with pytest.raises(evals.InputError, match=f"(?s)two versions.*\\+{RUDE}"):
        evals.baseline(repeats=1, update=True)
    assert path.read_bytes() == before


def test_an_update_takes_a_role_that_a_new_task_alone_reaches(team, provider):
    team.program('n = input(); print(loop(n, system="Refund." if n == "2" else "Answer."))')
    provider.script(say("ok"))
    evals.baseline(repeats=1)
    team.numbered_tasks(3)
    path = evals.baseline(repeats=1, update=True).path
    sent = json.loads(path.read_text())["runs"]["agent"]["sent"]
    assert sorted(prompt["text"] for prompt in sent) == [["Answer."], ["Refund."]]
    assert evals.gate().runs.prompt_changes[0] == []


@pytest.mark.parametrize(
    ("keys", "edit"),
    [
        ({"files": ["prompts/**"]}, "prompts/answer.md"),
        ({"files": ["prompts"]}, "prompts/new.md"),
        ({"command": ["python", "-S", "mine.py", "--config=team.yaml"]}, "team.yaml"),
    ],
)
def test_declared_files_and_those_in_the_command_have_digests(team, provider, keys, edit):
    team.write("team.yaml", "size: 1")
    team.program(TEAM, **keys)
    evals.baseline(repeats=1)
    team.write(edit, "size: 2")
    provider.requests.clear()
    with pytest.raises(evals.InputError, match=f"the file {edit}"):
        evals.baseline(update=True)
    assert not provider.requests


def test_a_pattern_that_matches_nothing_is_refused(team):
    team.program(TEAM, files=["promts/**"])
    with pytest.raises(evals.InputError, match=r"line \d+: no file matches promts"):
        evals.run()


def install(project, how):
    """Make the package in src/ importable, as pip would."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    packages = next(project.path.glob(".venv/lib/*/site-packages"))
    if how == "editable":
        (packages / "shop.pth").write_text(f"{project.path}/src\n")
    if how == "copy":
        shutil.copytree("src/shop", packages / "shop", dirs_exist_ok=True)
        source = {"url": project.path.as_uri(), "dir_info": {}}
        project.write(packages / "shop-1.dist-info/direct_url.json", json.dumps(source))
        project.write(packages / "shop-1.dist-info/RECORD", "shop/__init__.py,,\n")


@pytest.mark.parametrize("how", ["editable", "copy", "PYTHONPATH", "env", "sys.path", "isolated"])
def test_the_old_agent_never_imports_todays_package(team, monkeypatch, how):
    source = f"{team.path}/src"
    first = f"import sys; sys.path.insert(0, {source!r})\n" if how == "sys.path" else ""
    team.write("run.py", first + "import shop; print(shop.answer(input()))")
    team.write("src/shop/__init__.py", "def answer(n): return 'ok'")
    command = [".venv/bin/python", "-B", *(["-I"] if how == "isolated" else []), "run.py"]
    team.program(
        command=command,
        params={"temperature": 0},
        env={"PYTHONPATH": source} if how == "env" else None,
    )
    if how == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", source)
    install(team, "editable" if how == "isolated" else how)
    evals.baseline(repeats=1)
    team.commit()
    team.write("src/shop/__init__.py", "def answer(n): return 'no' if n == '0' else 'ok'")
    if how == "copy":
        install(team, how)
    verdict, drifted, warning = confirmed()
    assert (verdict, drifted) == ("regressed", [])
    if how == "isolated":
        assert "ignores PYTHONPATH" in warning
    else:
        assert (warning, set(evals.load("agent/baseline").trials.status)) == ("", {"passed"})


def test_an_old_agent_that_reads_todays_file_by_its_full_path_is_dropped(team):
    team.write("run.py", f"print(open({str(team.path / 'words')!r}).read())")
    team.write("words", "ok")
    team.program(command=["python", "run.py"], params={"temperature": 0})
    evals.baseline(repeats=1)
    team.commit()
    team.write("words", "no")
    verdict, drifted, warning = confirmed()
    assert (verdict, drifted, "It used today's words" in warning) == ("regressed", [], True)


def test_an_old_agent_that_cannot_start_shows_no_drift(team, provider):
    team.write(".gitignore", "__pycache__\nprompts\n")
    team.commit()
    evals.baseline(repeats=1)
    shutil.rmtree("prompts")
    verdict, drifted, warning = confirmed()
    assert (verdict, drifted, "It crashed before" in warning) == ("regressed", [], True)
