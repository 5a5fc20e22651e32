"""`make run` installs a few packages alone. The starter suite must do without the others."""

import contextlib
import re
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.project import ROOT
from tests.support.starter import desk_agent, point_at_provider

WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def with_their_needs(names):
    found, waiting = set(), list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in found:
            found.add(name)
            with contextlib.suppress(PackageNotFoundError):  # mistralrs, on some platforms
                needs = map(Requirement, requires(name) or ())
                waiting += [
                    n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})
                ]
    return found


def python_with(packages, folder):
    kept = with_their_needs(packages) | {"evals-harness"}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if kept.isdisjoint(map(canonicalize_name, owners))
    ]
    command = [sys.executable, "-c", WITHOUT, " ".join(absent)]
    return lambda *words: subprocess.run(
        [*command, *words], cwd=folder, capture_output=True, text=True
    )


def test_the_starter_suite_runs_on_the_packages_that_the_makefile_lists(project):
    listed = re.search(r"STARTER_PACKAGES := (.*\n.*)", (ROOT / "Makefile").read_text())[1]
    packages = [*re.findall(r"[\w-]+", listed), "aiohttp"]  # the last is for the scripted model
    (project.path / "evals.yaml").unlink()
    project.evals("init")
    point_at_provider(project)
    project.provider.respond = desk_agent
    python = python_with(packages, project.path)

    done = python("evals_harness", "run")
    assert done.returncode == 0, done.stderr
    assert re.search(r"desk/brief +100% \(8/8\)", done.stdout)

    done = python("evals_harness", "report")
    assert done.returncode == 2
    assert re.search(r"needs \w+, which is not installed.*pip install -e", done.stderr)


def test_the_download_starts_before_the_other_packages_are_there(tmp_path):
    done = python_with(["huggingface-hub"], ROOT)("evals.models.hub", str(tmp_path))
    assert (done.returncode, done.stderr) == (0, "")
