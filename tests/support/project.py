"""A user's folder, and the real command line run in it as a process of its own.

Commands are forked from a process that has the slow libraries imported already.
"""

import fcntl
import functools
import itertools
import json
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, closing, suppress
from dataclasses import dataclass
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import yaml

ROOT = Path(__file__).parents[2]

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preload"])
_numbers = itertools.count()

TOOLS = '''
from typing import Literal
from evals import State, tool

@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

@tool
def ping() -> str:
    """Check the line."""
    return "pong"

@tool
def move(folder: Literal["inbox", "spam"], state: State) -> str:
    """Move the mail."""
    state["folder"] = folder
    return "moved"
'''


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.out, parse_constant=refuse)

    @property
    def run(self):
        [run] = self.json["runs"]
        return run


@functools.cache
def start_fork_server():
    """Its memory is in huge pages, where glibc has them, which makes a fork a third as dear."""
    huge_pages = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    with chdir(ROOT), mock.patch.dict(os.environ, huge_pages):  # it finds evals in that folder
        forkserver.ensure_running()


class Command:
    def __init__(self, project, arguments, env, stdin):
        self._files = [project.logs / f"{next(_numbers)}.txt" for _ in range(3)]
        for path, content in zip(self._files, (stdin, "", ""), strict=True):
            path.write_text(content)
        arguments = [str(argument) for argument in arguments]
        self.process = project.new_process(
            target=_main, args=(project.path, arguments, {**os.environ, **env}, self._files)
        )
        start_fork_server()
        self.process.start()

    @property
    def output(self):
        return self._files[1].read_text() + self._files[2].read_text()

    def signal(self, number):
        os.kill(self.process.pid, number)

    def wait(self, seconds=150):
        self.process.join(seconds)
        if self.process.exitcode is None:
            self.process.kill()
            raise AssertionError(f"the command did not end in {seconds} s:\n{self.output}")
        wait_until(self._is_all_gone)
        return Done(self.process.exitcode, *(path.read_text() for path in self._files[1:]))

    def _is_all_gone(self):
        """After a kill, the command's other processes take a moment to end."""
        with self._files[2].open() as errors, suppress(BlockingIOError):
            fcntl.flock(errors, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return self.process.exitcode != -signal.SIGKILL


def _main(folder, arguments, env, files):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate(files):
        os.dup2(os.open(path, os.O_WRONLY if descriptor else os.O_RDONLY), descriptor)
    fcntl.flock(2, fcntl.LOCK_EX)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # tests that run in the background ignore it
    sys.stdin = os.fdopen(0)
    sys.argv = ["evals", *arguments]
    from evals.cli.main import main

    main()


class Project:
    def __init__(self, path, provider, new_process=_forks.Process):
        self.new_process = new_process
        self.path, self.logs = path / "project", path / "logs"
        self.path.mkdir()
        self.logs.mkdir()
        self.provider = provider
        self.db = self.path / ".evals" / "evals.db"
        self.endpoint = {"model": "openai/test-model", "base_url": f"{provider.url}/v1"}
        self.commands = []
        self.write("tools.py", TOOLS)
        self.agent()
        self.tasks({"id": "t1", "input": "What is 2 + 3?", "expected": "5"})
        self.suite()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
        return path

    def agent(self, file="agent.yaml", **keys):
        keys = {**self.endpoint, "prompt": "Be brief.", "tools": ["tools.py"], **keys}
        self.write(file, yaml.safe_dump({k: v for k, v in keys.items() if v is not None}))

    def tools(self, source):
        self.write("tools.py", "from evals import *\n" + textwrap.dedent(source))

    def program(self, source="print(loop(input()))", *arguments, **keys):
        """Make the agent a command, which has the functions of clients/plain.py."""
        self.write("plain.py", (ROOT / "tests/drivers/clients/plain.py").read_text())
        self.write("mine.py", "import sys, time\nfrom plain import *\n" + textwrap.dedent(source))
        command = ["python", "-S", "mine.py", *arguments]
        self.agent(**{"command": command, "prompt": None, "tools": None, **keys})

    def tasks(self, *tasks, file="tasks.jsonl"):
        self.write(file, "".join(json.dumps(task) + "\n" for task in tasks))

    def numbered_tasks(self, number, **keys):
        self.tasks(
            *({"id": f"t{n}", "input": f"{n}", "expected": "ok", **keys} for n in range(number))
        )

    def suite(self, **keys):
        keys = {"agents": ["agent.yaml"], "datasets": ["tasks.jsonl"], **keys}
        self.write("evals.yaml", yaml.safe_dump(keys, sort_keys=False))

    def git(self, *arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.path, text=True).strip()

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")

    def start(self, *arguments, env=None, stdin=""):
        self.commands.append(Command(self, arguments, env or {}, stdin))
        return self.commands[-1]

    def evals(self, *arguments, code=0, env=None, stdin=""):
        done = self.start(*arguments, env=env, stdin=stdin).wait()
        assert done.code == code, f"exit {done.code}\n{done.out}\n{done.err}"
        assert "Traceback" not in done.err or "--debug" in arguments, done.err
        return done

    def run(self, *arguments, **options):
        """Run the suite, and return its one run."""
        return self.evals("run", "--json", *arguments, **options).run

    def refused(self, *arguments, env=None):
        """The message of a command that must stop before any model call."""
        before = len(self.provider.requests)
        done = self.evals(*arguments, code=2, env=env)
        assert len(self.provider.requests) == before
        return done.err

    def rows(self, sql, *values):
        with closing(sqlite3.connect(self.db)) as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql, values)]

    def row(self, table):
        [row] = self.rows(f"SELECT * FROM {table}")
        return row

    def column(self, table, name):
        return [row["it"] for row in self.rows(f"SELECT {name} AS it FROM {table}")]

    def close(self):
        for command in self.commands:
            command.process.kill()
            command.process.join()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result
