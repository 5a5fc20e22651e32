"""The workflow that `evals init --ci` writes, and its own steps run in a clean clone.

GitHub's actions are left out. `pip` is a script that notes its arguments, and puts this checkout's
`evals` in the new environment when asked for EVALS_SOURCE; `gh` keeps its comments in a file.
"""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

import evals
from evals.gating.workflow import writing as workflow
from evals.gating.workflow.evals_source import source_for_ci
from tests.support.needs import program
from tests.support.project import ROOT
from tests.support.provider import say

SOURCE = {"url": "https://example.com/team/evals", "vcs_info": {"vcs": "git", "commit_id": "abc1"}}
BOT = {"login": "github-actions[bot]"}

GH = """
import json, os, pathlib, subprocess, sys
_, verb, path, *flags = sys.argv
store = pathlib.Path(os.environ["COMMENTS"])
comments = json.loads(store.read_text())
value = lambda flag: flags[flags.index(flag) + 1]
assert verb == "api" and os.environ["GH_TOKEN"]
if "--method" not in flags:
    assert path == "repos/team/app/issues/7/comments"
    sys.exit(subprocess.run(["jq", "-r", value("--jq"), store]).returncode)
if os.environ["GH_TOKEN"] == "read-only":
    sys.exit("gh: Resource not accessible by integration (HTTP 403)")
body = pathlib.Path(value("--field").removeprefix("body=@")).read_text()
assert len(body) <= 65536
if value("--method") == "POST":
    assert path == "repos/team/app/issues/7/comments"
    comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
else:
    comments[int(path.removeprefix("repos/team/app/issues/comments/"))]["body"] = body
store.write_text(json.dumps(comments))
"""
PIP = f"""
import os, pathlib, sys
if sys.argv[1] == "show":
    sys.exit(1)
print("pip", *sys.argv[1:])
if sys.argv[2] == os.environ.get("EVALS_SOURCE"):
    command = pathlib.Path(os.environ["VIRTUAL_ENV"], "bin/evals")
    command.parent.mkdir(parents=True)
    command.write_text('#!/bin/sh\\nexec "{sys.executable}" "{ROOT}/evals_harness.py" "$@"')
    command.chmod(0o755)
"""
PYTHON = """
import os, sys
if sys.argv[1:3] != ["-m", "venv"]:
    os.execv(sys.executable, [sys.executable, "-S", *sys.argv[1:]])
"""


class Runner:
    def __init__(self, project):
        program("jq")
        self.project, self.home, self.jobs = project, project.path.parent, 0
        self.store = self.home / "comments.json"
        self.store.write_text("[]")
        for name, source in {"gh": GH, "pip": PIP, "python": PYTHON}.items():
            project.write(f"../bin/{name}", f"#!{sys.executable} -S{source}").chmod(0o755)

    @property
    def comments(self):
        return json.loads(self.store.read_text())

    def job(self, token="may-write", only="", markdown=None):
        """The exit code of the first step that failed."""
        self.jobs += 1
        self.clone, temp = self.home / f"clone{self.jobs}", self.home / f"temp{self.jobs}"
        self.project.git("clone", "-q", "--no-local", ".", self.clone)
        files = {f"GITHUB_{name}": temp / name for name in ("ENV", "PATH", "OUTPUT")}
        for path in files.values():
            self.project.write(path, "")
        if markdown:
            self.project.write(temp / "gate.md", markdown.encode())
        given = {"RUNNER_TEMP": temp, "COMMENTS": self.store, "GITHUB_REPOSITORY": "team/app"}
        context = {"github.token": token, "github.event.pull_request.number": "7"}
        context["secrets.SHOP_KEY"] = "the-key"
        document = yaml.safe_load(next(self.clone.glob(".github/workflows/*")).read_text())
        self.log, result = "", 0
        for step in document["jobs"]["gate"]["steps"]:
            if "run" not in step or only not in step["name"] or (result and "if" not in step):
                continue
            assert "${{" not in step["run"]
            env = os.environ | given | files
            env |= dict(line.split("=", 1) for line in files["GITHUB_ENV"].read_text().splitlines())
            added = files["GITHUB_PATH"].read_text().splitlines()
            env["PATH"] = os.pathsep.join([*added, str(self.home / "bin"), env["PATH"]])
            for name, value in step.get("env", {}).items():
                env[name] = re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], value)
            folder = self.clone / (document["defaults"]["run"] | step)["working-directory"]
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            self.log += done.stdout + done.stderr
            result = result or done.returncode
        return result


@pytest.fixture
def written(here, monkeypatch):
    """Runs `init --ci`, and gives the workflow's text once actionlint has passed it."""
    monkeypatch.setattr(workflow, "installed_from", lambda: SOURCE)

    def write(folder="."):
        print(evals.init(folder, ci=True))
        [path] = here.path.glob(".github/workflows/*")
        subprocess.run([program("actionlint"), path], check=True)
        assert str(here.path) not in path.read_text()
        return path.read_text()

    return write


def secrets(text):
    return dict(re.findall(r"(\w+): \$\{\{ secrets\.(\w+)", text))


def test_the_steps_gate_a_clean_clone_and_keep_one_comment(here, written):
    here.agent(api_key_env="SHOP_KEY", params={"temperature": 0})
    here.tasks({"id": "$(touch ran)", "input": "What is 2 + 3?", "expected": "5"})
    here.write("requirements.txt", "tabulate\n")
    here.write(".gitignore", ".evals/\n__pycache__/\n")
    here.provider.respond = lambda seen: say("5" if "brief" in seen.system else "`touch ran`")
    written()
    here.commit()
    here.evals("baseline", "--repeats", 1, env={"SHOP_KEY": "mine"})
    here.commit()
    runner = Runner(here)
    others = [
        {"id": 0, "user": {"login": "someone"}, "body": "<!-- evals gate --> quoted"},
        {"id": 1, "user": BOT, "body": "Coverage is 90%."},
    ]
    runner.store.write_text(json.dumps(others))

    assert runner.job() == 0, runner.log
    assert "pip install -r requirements.txt\n" in runner.log
    assert "pip install git+https://example.com/team/evals@abc1\n" in runner.log
    assert here.provider.requests[-1].key == "the-key"
    *_, first = runner.comments
    assert "passed" in first["body"].lower()

    here.agent(api_key_env="SHOP_KEY", params={"temperature": 0}, prompt="Ramble.")
    here.commit()
    assert runner.job() == 1, runner.log
    *kept, second = runner.comments
    assert kept == others
    assert "regressed" in second["body"].lower()
    assert "touch ran" in second["body"]
    assert not list(runner.home.rglob("ran"))

    here.agent(api_key_env="SHOP_KEY", params={"temperature": 0})
    here.commit()
    assert runner.job(token="read-only") == 0, runner.log
    assert "No comment was written" in runner.log
    assert runner.comments == [*others, second]


def test_a_long_comment_is_cut_at_a_line(here, written):
    written()
    here.commit()
    runner = Runner(here)
    assert runner.job(only="Comment", markdown="Verdict\n" + "€€€€€€\n" * 20_000) == 0
    [comment] = runner.comments
    assert "Verdict\n" in comment["body"]
    assert "\n€€€€€€\n\nThis comment is cut short." in comment["body"]


def test_with_no_source_init_and_the_job_say_what_to_set(here, written, monkeypatch, capsys):
    monkeypatch.setattr(workflow, "installed_from", dict)
    written()
    assert "cannot install evals yet" in capsys.readouterr().out
    here.commit()
    runner = Runner(here)
    assert runner.job() == 2
    assert "Set EVALS_SOURCE in .github/workflows/evals.yml" in runner.log
    assert "pip install" not in runner.log
    assert "no verdict" in runner.comments[0]["body"]


def test_a_commit_that_is_on_no_branch_is_fetched(here, written):
    here.suite(gate={"baseline": "it's here.json"})
    written()
    here.commit()
    squashed = here.git("commit-tree", "HEAD^{tree}", "-m", "Squashed")
    here.git("update-ref", "refs/pull/1/head", squashed)
    runs = {"a": {"code": {"commit": "0" * 39 + "1"}}, "b": {"code": {"commit": squashed}}}
    here.write("it's here.json", json.dumps({"runs": runs}))
    here.commit()
    runner = Runner(here)
    assert runner.job(only="Fetch") == 0
    assert here.git("-C", runner.clone, "cat-file", "-t", squashed) == "commit"
    assert runner.log.count("could not be fetched") == 1


def test_the_keys_are_those_that_the_suite_uses(here, written, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "set-on-this-machine")
    server = {"command": "uvx server", "pass_env": ["GITHUB_TOKEN", "PATH"]}
    here.agent(mcp=[server], user_model="claude-sonnet-4-5")
    here.tasks({"input": "Hello", "scorers": [{"judge": "Is it kind?"}]})
    here.suite(models={"judge": {"model": "groq/x"}, "unused": {"model": "mistral/x"}})
    text = written()
    assert secrets(text) == {
        "ANTHROPIC_API_KEY": "ANTHROPIC_API_KEY",
        "GITHUB_TOKEN": "EVALS_GITHUB_TOKEN",
        "GROQ_API_KEY": "GROQ_API_KEY",
    }
    assert "pip install uv" in text
    assert "set-on-this-machine" not in text


@pytest.mark.parametrize(
    ("model", "variables"),
    [
        ("openai/any", ["OPENAI_API_KEY"]),
        ("bedrock/any", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
        ("ollama_chat/any", ["OLLAMA_API_BASE"]),
        ("of-no-known-provider", ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"]),
    ],
)
def test_a_model_needs_its_providers_variables(here, written, model, variables):
    here.agent(user_model=model)
    assert list(secrets(written())) == variables


@pytest.mark.parametrize(
    ("agent", "scorers", "needed"),
    [
        ({}, [], False),
        ({"tools": ["run_command"]}, [], True),
        ({"tools": ["execute_code"], "sandbox": {"wrapper": "docker run x"}}, [], False),
        ({}, [{"hidden_tests": "pytest"}], True),
    ],
)
def test_bubblewrap_is_installed_where_it_is_used(here, written, agent, scorers, needed):
    here.agent(**agent)
    here.suite(scorers=scorers)
    assert ("install -qy bubblewrap" in written()) == needed


@pytest.mark.parametrize(
    ("files", "present", "absent"),
    [
        ({"uv.lock": "", "requirements.txt": ""}, "uv sync --frozen", "-r requirements"),
        ({"poetry.lock": "", "pyproject.toml": "[build-system]"}, "poetry install", "-e ."),
        ({"pyproject.toml": "[project]\n[build-system]"}, "pip install -e .", "uv pip"),
        ({"pyproject.toml": "[project]"}, "-r pyproject.toml", "-e ."),
        ({"pyproject.toml": "[tool.ruff]", "package.json": ""}, "-f requirements.txt", "npm"),
    ],
)
def test_dependencies_come_from_the_projects_files(here, written, files, present, absent):
    for name, content in files.items():
        here.write(name, content)
    text = written()
    assert present in text
    assert absent not in text


def test_a_suite_in_a_folder_gets_its_workflow_at_the_top(here, written):
    for name in ("requirements.txt", "my bot/js/package.json", "my bot/js/package-lock.json"):
        here.write(name, "")
    here.write("my bot/js/main.js", "")
    agent = {**here.endpoint, "command": "node js/main.js"}
    here.write("my bot/evals.yml", json.dumps({"agents": [agent], "datasets": "../tasks.jsonl"}))
    here.commit()
    document = yaml.safe_load(written("my bot"))
    assert document["defaults"]["run"]["working-directory"] == "my bot"
    steps = [s for s in document["jobs"]["gate"]["steps"] if "dependencies" in s.get("name", "")]
    assert [(step["working-directory"], step["run"]) for step in steps] == [
        (".", "pip install -r requirements.txt\n"),
        ("my bot/js", "npm ci\n"),
    ]


def test_each_folder_has_its_own_workflow_and_check(here, written):
    folders = ["店", "a/b", "a-b", "."]
    here.commit()
    for folder in folders[:-1]:
        suite = {"agents": [here.endpoint], "datasets": [str(here.path / "tasks.jsonl")]}
        here.write(f"{folder}/evals.yaml", json.dumps(suite))
    for folder in folders * 2:
        evals.init(folder, ci=True)
    documents = [yaml.safe_load(path.read_text()) for path in here.path.glob(".github/*/*")]
    checks = sorted(document["jobs"]["gate"]["name"] for document in documents)
    assert checks == ["gate", "gate (a-b)", "gate (a/b)", "gate (店)"]
    assert len({document["concurrency"]["group"] for document in documents}) == len(folders)
    assert documents[0]["jobs"]["gate"]["steps"][0]["with"]["fetch-depth"] == 0


def test_a_faulty_suite_still_gets_a_workflow(here, written, capsys):
    here.suite(datasets=["absent.jsonl"])
    assert "OPENAI_API_KEY" in secrets(written())
    assert "absent.jsonl" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("remote", "public"),
    [
        ("https://me:token@example.com/team/evals.git", "https://example.com/team/evals.git"),
        ("git@example.com:team/evals.git", "https://example.com/team/evals.git"),
        ("ssh://git@example.com:2222/team/evals", "https://example.com/team/evals"),
        ("/srv/git/evals.git", None),
        ("mirror.d/evals", None),
        ("https://127.0.0.1/evals", None),
        ("work-alias:team/evals", None),
    ],
)
def test_a_clone_is_installed_from_its_remote_at_a_pushed_commit(project, remote, public):
    project.commit()
    pushed = project.git("rev-parse", "HEAD")
    project.git("remote", "add", "origin", remote)
    project.git("update-ref", "refs/remotes/origin/main", pushed)
    project.commit()
    source, advice = source_for_ci({"url": project.path.as_uri(), "dir_info": {}}, project.logs)
    assert source == (f"git+{public}@{pushed}" if public else "")
    assert ("not pushed" if public else "cannot install") in advice


def test_a_wheel_is_used_if_ci_can_reach_it(project):
    wheel = project.write("vendor/evals.whl", "").as_uri()
    assert source_for_ci({"url": wheel}, project.path)[0] == "./vendor/evals.whl"
    assert source_for_ci({"url": wheel}, project.logs)[0] == ""
    url = "https://example.com/evals.whl"
    assert source_for_ci({"url": url}, project.path)[0] == url
    assert source_for_ci({"url": f"{url}?signature=secret"}, project.path)[0] == ""
