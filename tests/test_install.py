"""As pip installs it, away from the checkout, evals does its main job."""

import os
import subprocess
import sys

import pytest

from tests.support.installed import Installed, need_commit
from tests.support.project import ROOT
from tests.support.starter import desk_agent, point_at_provider


def wheel(folder):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """It brings what is committed, and no more."""
    need_commit("HEAD")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_reports_and_gates(source, tmp_path, provider):
    site = tmp_path / "site"
    with Installed(source(tmp_path), site) as installed:
        top = {name for name in os.listdir(site) if "dist-info" not in name}
        assert top - {"__pycache__"} == {"bin", "evals", "evals_harness.py"}
        assert (site / "evals/py.typed").exists()

        project = installed.project(tmp_path, provider)
        (project.path / "evals.yaml").unlink()
        env = os.environ | {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(site)])}
        subprocess.run([site / "bin/evals", "init"], cwd=project.path, env=env, check=True)
        point_at_provider(project)
        provider.respond = desk_agent

        runs = project.evals("run", "--json").json["runs"]
        assert {run["name"]: run["passed"] for run in runs} == {"desk/brief": 8, "desk/rules": 7}
        report = project.path / project.evals("report", "--json").json["path"]
        assert "Best guess: ship desk/brief." in report.read_text()

        steady = ["--set", "params.temperature=0", "--prompt"]
        project.evals("baseline", "--repeats", 1, *steady, "agents/desk/brief.md")
        project.evals("gate", *steady, "agents/desk/brief.md")
        worse = project.evals("gate", "--json", *steady, "agents/desk/rules.md", code=1)
        assert worse.run["broken"] == ["returns"]
        project.evals("init", "--ci")
        assert "evals gate" in (project.path / ".github/workflows/evals.yml").read_text()
