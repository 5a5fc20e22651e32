"""What some tests need from the machine."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.project import ROOT


def missing(reason):
    """CI must run everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(f"{names[0]} is absent")


def public_data(name):
    """Other people's files, which are not part of the repository. See docs/contributing.md."""
    folder = Path(os.environ.get("EVALS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder.exists() or (ROOT.parent / "shared").exists()):
        pytest.skip("the public data is absent")
    if not (folder / name).exists():
        missing(f"the public data has no {name}")
    return folder / name
