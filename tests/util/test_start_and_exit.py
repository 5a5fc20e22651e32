"""What shortens a command's start and end must change nothing else."""

import gzip
import os
import subprocess
import sys

import pytest

from evals.models.via_litellm import _imported_litellm, load_litellm
from evals.util.errors import EvalsWarning
from evals.util.lazy_packages import lazy_packages
from tests.support.project import ROOT
from tests.support.provider import call, say

TOOL = "from evals import tool\n@tool\ndef note() -> int:\n    return log.write('noted')"


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    files = {
        "__init__.py": '"""Books."""\nfrom .a import A as A, B as Bee\nfrom .c import C',
        "a.py": "A, B = 1, 2",
        "c.py": "C = 3",
        "busy/__init__.py": "from ..c import C\nD = C + 1",
    }
    for name, text in files.items():
        (path := tmp_path / "shelf" / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with lazy_packages("shelf"):
        yield __import__("shelf")
    for name in [name for name in sys.modules if name.startswith("shelf")]:
        del sys.modules[name]


def test_a_lazy_package_imports_what_is_asked_for_and_no_more(shelf):
    assert (shelf.A, shelf.Bee) == (1, 2)
    assert "shelf.c" not in sys.modules
    assert not hasattr(shelf, "B")


def test_a_lazy_package_has_all_that_the_real_one_has(shelf):
    exec("from shelf import *", names := {})
    assert (names["A"], names["Bee"], names["C"]) == (1, 2, 3)
    assert (shelf.c.C, shelf.busy.D) == (3, 4)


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
