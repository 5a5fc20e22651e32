import subprocess

import pytest

from tests.support.installed import Installed, need_commit
from tests.support.project import ROOT

RELEASE = "38459cc8d1ac6f9676cd80c13623a0da96c1cbf0"


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """The released files, with their manual and examples."""
    need_commit(RELEASE)
    folder = tmp_path_factory.mktemp("source")
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


@pytest.fixture(scope="session")
def release(source, tmp_path_factory):
    with Installed(source, tmp_path_factory.mktemp("site")) as installed:
        yield installed
