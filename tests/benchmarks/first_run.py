"""`make run` in a fresh clone with empty caches, and then the commands that it suggests.

It downloads packages and the starter model, as a newcomer's does.
"""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.project import ROOT

OF_MAKE = ("ARGS", "MAKEFLAGS", "MAKELEVEL", "MFLAGS")
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}


def main():
    with tempfile.TemporaryDirectory() as root:
        folder, venv = Path(root, "clone"), Path(root, "clone", ".venv")
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        env = {name: value for name, value in os.environ.items() if name not in OF_MAKE}
        env |= {"HF_HOME": f"{root}/models", "UV_CACHE_DIR": f"{root}/cache", **QUIET}
        env |= {"PIP_NO_CACHE_DIR": "1", "PYTHONDONTWRITEBYTECODE": ""}
        start = time.time()
        done = subprocess.run(["make", "run"], cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.time() - start
        assert done.returncode == 0 and "desk/rules" in done.stdout, done.stdout + done.stderr

        suggested = re.findall(r"^ +(evals .*)", done.stdout, re.M)
        assert any("report" in command for command in suggested), done.stdout
        for command in suggested:
            subprocess.run(
                f"{venv}/bin/{command}",
                shell=True,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        installing = (venv / ".runnable").stat().st_mtime - start
        packages = len(list(venv.glob("lib/*/site-packages/*.dist-info")))
        size = sum(file.lstat().st_size for file in venv.rglob("*")) / 2**20
    print("| to the result | of that, installing | packages | their size |\n" + "|---" * 4 + "|")
    print(f"| {seconds:.0f} s | {installing:.0f} s | {packages} | {size:.0f} MB |")
