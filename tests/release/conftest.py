import contextlib
import functools
import subprocess

import pytest

from tests.support.installed import Imported, need_commit
from tests.support.project import ROOT

RELEASES = {
    1: "38459cc8d1ac6f9676cd80c13623a0da96c1cbf0",
    2: "d86e2503651aa4c8a71439cba18f0ee52969395f",
}
"""The commit of each release, by the number of its format."""


@pytest.fixture(scope="session")
def source_of(tmp_path_factory):
    """Gives a release's files, with its manual and examples. Each is extracted once."""

    @functools.cache
    def extract(version):
        need_commit(RELEASES[version])
        folder = tmp_path_factory.mktemp(f"release{version}")
        command = ["git", "archive", RELEASES[version], ":!tests"]
        archive = subprocess.check_output(command, cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        return folder

    return extract


@pytest.fixture(scope="session")
def release_of(source_of):
    """Gives a release's code, ready to run. Each is imported once."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda version: stack.enter_context(Imported(source_of(version))))


@pytest.fixture(scope="module", params=RELEASES, ids="release{}".format)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def source(source_of, version):
    return source_of(version)


@pytest.fixture(scope="module")
def release(release_of, version):
    return release_of(version)
