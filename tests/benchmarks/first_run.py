"""`make run` in a fresh clone with empty caches, of this commit and of the last release.

It downloads packages and the starter model, as a newcomer's does.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.release import RELEASE, clone

TARGET = 0.5
OF_MAKE = ("ARGS", "MAKEFLAGS", "MAKELEVEL", "MFLAGS")


def first_run(commit):
    with tempfile.TemporaryDirectory() as root:
        folder = clone(commit, Path(root, "clone"))
        env = {name: value for name, value in os.environ.items() if name not in OF_MAKE}
        env |= {"HF_HOME": f"{root}/models", "PIP_NO_CACHE_DIR": "1", "PYTHONDONTWRITEBYTECODE": ""}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
        start = time.time()
        done = subprocess.run(["make", "run"], cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.time() - start
        assert done.returncode == 0 and "desk/rules" in done.stdout, done.stdout + done.stderr
        venv = folder / ".venv"
        installed_at = max(mark.stat().st_mtime for mark in venv.glob(".[rs]*"))
        packages = len(list(venv.glob("lib/*/site-packages/*.dist-info")))
        size = sum(file.lstat().st_size for file in venv.rglob("*")) / 2**20
    return seconds, f"{installed_at - start:.0f} s | {packages} | {size:.0f} MB"


def main():
    print("| | to the result | of that, installing | packages | their size |\n" + "|---" * 5 + "|")
    seconds = {}
    for name, commit in {"evals": "HEAD", "release": RELEASE}.items():
        seconds[name], rest = first_run(commit)
        print(f"| {name} | {seconds[name]:.0f} s | {rest} |", flush=True)
    print(f"\n{(ratio := seconds['evals'] / seconds['release']):.2f} of the release's time")
    return ratio <= TARGET
