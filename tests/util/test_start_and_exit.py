"""A command's start and exit."""

import gzip
import os
import subprocess
import sys

import pytest

from evals.models.via_litellm import _imported_litellm, load_litellm
from evals.util.errors import EvalsWarning
from tests.support.project import ROOT
from tests.support.provider import call, say

TOOL = "from evals import tool\n@tool\ndef note() -> int:\n    return log.write('noted')"


def test_a_file_that_a_tool_leaves_open_is_written_at_exit(project):
    project.write("tools.py", "import gzip\nlog = gzip.open('log.gz', 'wt')\n" + TOOL)
    project.provider.script(call("note"), say("5"))
    command = [sys.executable, ROOT / "evals_harness.py", "run"]
    subprocess.run(command, cwd=project.path, check=True, capture_output=True)
    assert gzip.decompress((project.path / "log.gz").read_bytes()) == b"noted"


def test_litellm_without_bytecode_gets_a_warning_with_the_mend(monkeypatch, tmp_path):
    monkeypatch.setattr(load_litellm(), "__cached__", str(tmp_path / "absent.pyc"))
    with pytest.warns(EvalsWarning, match=r"no bytecode.* -m compileall -q \S*site-packages"):
        _imported_litellm.__wrapped__()


def test_litellm_is_kept_offline_after_the_environment_was_reset(monkeypatch):
    load_litellm()
    monkeypatch.delenv("LITELLM_OFFLINE_MODE")
    load_litellm()
    assert os.environ["LITELLM_OFFLINE_MODE"] == "true"
