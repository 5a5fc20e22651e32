"""A copy of evals in a folder, which runs apart from the checkout."""

import importlib
import multiprocessing
import pkgutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support.needs import missing
from tests.support.project import ROOT, Project, start_fork_server
from tests.support.warming import warm_up

_started = {}


def need_commit(commit):
    asked = ["git", "cat-file", "-e", f"{commit}^{{commit}}"]
    if subprocess.run(asked, cwd=ROOT, capture_output=True).returncode:
        missing(f"this clone lacks the commit {commit}; `git fetch --unshallow` brings it")


class Imported:
    """It has this environment's libraries. One process imports it, and forks for each command."""

    def __init__(self, site):
        self.site = site
        start_fork_server()
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))

    def __enter__(self):
        assert self.call(_import_all, self.site) == {self.site}
        return self

    def __exit__(self, *error):
        self._pool.shutdown()

    def call(self, function, *arguments):
        """What the function returns where `import evals` gives this copy."""
        return self._pool.submit(function, *arguments).result()

    def project(self, path, provider):
        return Project(path, provider, lambda **work: _Process(self, work))


class Installed(Imported):
    """A copy that pip puts in the folder."""

    def __init__(self, source, site):
        offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--quiet"]
        subprocess.run([*pip, *offline, "--no-compile", "--target", site, source], check=True)
        super().__init__(site)


class _Process:
    """What a Command needs of a process."""

    def __init__(self, installed, work):
        self._call, self._work = installed.call, work

    def start(self):
        self.pid = self._call(_start, self._work)

    def join(self, seconds=None):
        self.exitcode = self._call(_join, self.pid, seconds)

    def kill(self):
        self._call(_kill, self.pid)


def _import_all(site):
    """In place of the checkout's modules. Returns the folders in which they were found."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "evals"]:
        del sys.modules[name]
    sys.path.insert(0, str(site))
    names = [module.name for module in pkgutil.walk_packages([f"{site}/evals"], "evals.")]
    modules = [importlib.import_module(n) for n in names if not n.endswith(("__main__", "on_ray"))]
    warm_up()
    return {Path(module.__file__.rpartition("/evals/")[0]) for module in modules}


def _start(work):
    process = multiprocessing.get_context("fork").Process(**work)
    process.start()
    _started[process.pid] = process
    return process.pid


def _join(pid, seconds):
    _started[pid].join(seconds)
    return _started[pid].exitcode


def _kill(pid):
    _started[pid].kill()
