"""A worker in a process of its own, for code that takes another working directory for granted."""

import asyncio
import contextlib
import itertools
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any

from evals.engine.relay import LONGEST_SILENCE, WorkerLost
from evals.engine.worker import Worker
from evals.util.errors import EvalsError, InputError, describe
from evals.util.processes import (
    ENDING_SECONDS,
    STOPPING_SECONDS,
    end_program,
    exit_with,
    with_keeper,
)
from evals.util.waits import waiting_for

# It shares the terminal, as tools do in any run. Ctrl-C is for the session, which then closes it.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    " from evals.util.interrupts import ignore_stop_signals; ignore_stop_signals();"
    " from evals.engine.worker_process import serve; sys.path[:] = sys.argv[2:]; serve()"
)
Variables = Mapping[str, str] | None


class WorkerProcess:
    def __init__(self, folder: Path, import_path: Sequence[str], variables: Variables) -> None:
        command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), *import_path]
        self._process: Any = subprocess.Popen(
            with_keeper(command), cwd=folder, env=variables, stdin=PIPE, stdout=PIPE
        )
        self._closing_seconds = ENDING_SECONDS
        self._waiting: dict[int, Future[tuple[Any, Exception | None]]] = {}
        self._numbers = itertools.count()
        threading.Thread(target=self._listen, name="evals-process", daemon=True).start()

    async def call(self, method: str, *arguments: Any) -> Any:
        self._closing_seconds = STOPPING_SECONDS  # it may have environments to tear down
        value, error = await asyncio.wrap_future(self._submit(method, arguments))
        if error:
            raise WorkerLost(str(error))
        return value

    def wait_for(self, method: str, *arguments: Any) -> Any:
        """Call a method and block. This serves before any trial, so a failure is bad input."""
        try:
            with waiting_for("a worker to load the agent"):
                value, error = self._submit(method, arguments).result(LONGEST_SILENCE)
        except TimeoutError:
            raise InputError(f"its code was still loading after {LONGEST_SILENCE} s.") from None
        if error:
            raise InputError(str(error))
        return value

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(self._closing_seconds)
        except subprocess.TimeoutExpired:
            end_program(self._process.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(ENDING_SECONDS)

    def _submit(self, method: str, arguments: Any) -> Future[tuple[Any, Exception | None]]:
        number = next(self._numbers)
        future = self._waiting[number] = Future()
        try:
            _send(self._process.stdin, number, (method, arguments))
        except Exception as error:  # the process is gone, or a function cannot be pickled
            self._settle(number, (None, WorkerLost(describe(error))))
        return future

    def _listen(self) -> None:
        with self._process.stdout as replies:
            for number, reply in _received(replies):
                self._settle(number, pickle.loads(reply))
        ended = WorkerLost(f"its process ended with the code {self._process.wait()}")
        for number in list(self._waiting):
            self._settle(number, (None, ended))

    def _settle(self, number: int, reply: tuple[Any, Exception | None]) -> None:
        with contextlib.suppress(KeyError, InvalidStateError):  # cancelled
            self._waiting.pop(number).set_result(reply)


def serve() -> None:
    """Answer the session's calls in the worker process, until the session ends in any way."""
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what tools print
    worker, loop = Worker(), asyncio.new_event_loop()

    async def handle(number: int, call: bytes) -> None:
        try:
            method, arguments = pickle.loads(call)
            _send(replies, number, (await getattr(worker, method)(*arguments), None))
        except Exception as error:
            known = error if isinstance(error, EvalsError) else WorkerLost(describe(error))
            _send(replies, number, (None, known))

    def listen() -> None:
        for number, call in _received(calls):
            asyncio.run_coroutine_threadsafe(handle(number, call), loop)

    try:
        loop.run_until_complete(asyncio.to_thread(listen))
        loop.run_until_complete(worker.close())
    finally:
        exit_with(0, waits_for_threads=False)


def _send(pipe: IO[bytes], number: int, content: object) -> None:
    """Send content pickled twice, so that what cannot be read fails its own call alone."""
    pickle.dump((number, pickle.dumps(content)), pipe)
    pipe.flush()


def _received(pipe: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
