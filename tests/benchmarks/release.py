"""The last release, as something to measure against."""

import subprocess
import sys

from tests.release.conftest import RELEASES
from tests.support.project import ROOT

RELEASE = RELEASES[max(RELEASES)]


def clone(commit, folder):
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=folder, check=True)
    return folder


def released_command(folder):
    """The release's `evals`, on this environment's libraries."""
    return [sys.executable, clone(RELEASE, folder) / "evals_harness.py"]
