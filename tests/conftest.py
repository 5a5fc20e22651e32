import gc
import os
import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.browser import opened_browser, page_in
from tests.support.project import Project
from tests.support.provider import Provider

GUARD = Path(__file__).parent / "support" / "guard"

runpy.run_path(GUARD / "sitecustomize.py")
for name in list(os.environ):
    if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")) or name in (
        *("EVALS_DB", "GITHUB_STEP_SUMMARY", "FORCE_COLOR", "COLUMNS"),
    ):
        del os.environ[name]
os.environ.update(
    PYTHONPATH=str(GUARD),
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    no_proxy="127.0.0.1,localhost",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

gc.set_threshold(50_000)  # or collecting garbage takes a quarter of the time that imports do


def pytest_collection_finish():
    """Spare each garbage collection the libraries and tests that are loaded by now."""
    gc.freeze()


@pytest.fixture(scope="module")
def browser():
    """While it is open, its event loop keeps `asyncio.run` from this thread."""
    with opened_browser() as opened:
        yield opened


@pytest.fixture
def page(browser):
    """A page in the system's Chromium. A console error or an outside request fails the test."""
    with page_in(browser) as opened:
        yield opened


@pytest.fixture
def provider():
    server = Provider()
    yield server
    server.close()
    assert not server.refusals


@pytest.fixture
def project(tmp_path, provider, monkeypatch):
    log = tmp_path / "hosts.txt"
    monkeypatch.setenv("EVALS_TEST_NETWORK_LOG", str(log))
    made = Project(tmp_path, provider)
    yield made
    made.close()
    assert not log.exists(), f"tried to reach {log.read_text()}"


@pytest.fixture
def here(project, monkeypatch):
    """The project as the working directory, for tests that call the Python API."""
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return project


@pytest.fixture(params=["direct", "litellm"])
def either(request, project):
    """The project, once on each path to an OpenAI-compatible endpoint."""
    if request.param == "litellm":
        project.endpoint["transport"] = "litellm"
        project.agent()
    return project
