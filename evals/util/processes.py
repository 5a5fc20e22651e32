"""However a process ends, it leaves no orphan or temporary folder, and exits 0 only if finished.

A keeper (`keeper.py`) sees to all three. One stands above the whole command, and one above each
program that we start, so the Python API ends nothing that its caller started. Windows has none.
"""

import atexit
import contextlib
import functools
import importlib.util
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from evals.util import keeper
from evals.util.keeper import STOP_SIGNALS, Keeper

HAS_KEEPERS = os.name == "posix"
INTERRUPTED = 130
UNFINISHED = 3

STOPPING_SECONDS = 60
"""How long a process that was asked to stop may take to save its work and tear down."""
ENDING_SECONDS = 5
"""How long a program takes at most to be gone, after `end_program`."""
_THREAD_SECONDS = 1
_EXIT_HANDLER_SECONDS = 5

_notes_pipe: int | None = None
"""Where a command tells its keeper of its temporary folders and its exit code."""
_folder_keepers: list["subprocess.Popen[bytes]"] = []


def with_keeper(command: Sequence[str], report: int | None = None) -> list[str]:
    """Return a command that runs this one, and leaves none of its processes behind.

    They end when the program does, at `end_program`, or when we do. With a `report` pipe, the
    program's exit code is written there, and the processes that it detached outlast it.
    """
    if not HAS_KEEPERS:
        return list(command)
    return _keeper_command("program", str(report or ""), *command)


def end_program(pid: int) -> None:
    """Have a program that was started `with_keeper` end, with all of its processes."""
    if not HAS_KEEPERS:
        keeper.signal_descendants(pid, signal.SIGTERM)
    keeper.send_signal(pid, signal.SIGTERM)


def _keeper_command(*arguments: str) -> list[str]:
    script = [sys.executable, "-I", "-S", keeper.__file__]
    return [*script, str(os.getpid()), _psutil_folder(), *arguments]


@functools.cache
def _psutil_folder() -> str:
    spec = importlib.util.find_spec("psutil")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'psutil'", name="psutil")
    return str(Path(spec.origin).parents[1])


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """Make a folder that is removed at the end, or after a kill. Links in it are not followed."""
    prefix = _folder_prefix(os.getpid(), Path(tempfile.gettempdir()).resolve())
    folder = tempfile.mkdtemp(prefix=prefix.name, dir=prefix.parent)
    try:
        yield Path(folder)
    finally:
        keeper.remove_folder(folder)


@functools.cache
def _folder_prefix(pid: int, parent: Path) -> Path:
    """Choose how this process's temporary folders are named, and tell a keeper."""
    prefix = parent / f"evals-{os.urandom(6).hex()}-"
    if _notes_pipe is not None:
        _tell_keeper("folders", str(prefix))
    elif HAS_KEEPERS:
        quiet = subprocess.DEVNULL
        command = _keeper_command("folders", str(prefix))
        process = subprocess.Popen(
            command, cwd="/", stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
        _folder_keepers.append(process)
    return prefix


def continue_under_keeper(unfinished_message: str) -> None:
    """Go on in a child of a keeper, with the same terminal. The child must end by `exit_with`.

    Users' code can end a process in ways that Python cannot catch, such as `os._exit(0)`. The
    command then prints the message and exits 3. Stop signals are held until they have handlers.
    """
    global _notes_pipe
    if not HAS_KEEPERS:
        return
    first_pid = os.getpid()
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    keeper_pid = os.fork()
    if keeper_pid:
        _wait_for_keeper(keeper_pid)
    command_keeper = Keeper(first_pid, STOPPING_SECONDS)
    reading_end, writing_end = os.pipe()
    child = os.fork()
    if child:
        code = UNFINISHED
        try:
            code = _keep_command(command_keeper, child, reading_end, unfinished_message)
        finally:
            os._exit(code)
    os.close(reading_end)
    _notes_pipe = writing_end
    keeper.signal_at_parents_end(signal.SIGKILL)


def _wait_for_keeper(pid: int) -> NoReturn:
    """Be the process that the user started: pass signals on, and exit as the keeper does."""

    def pass_on(number: int, frame: object) -> None:
        # Libraries that users' code imports often take SIGTERM for themselves.
        keeper.send_signal(pid, signal.SIGINT if number == signal.SIGTERM else number)

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    os._exit(code if code >= 0 else 128 - code)


def _keep_command(command_keeper: Keeper, child: int, notes_pipe: int, message: str) -> int:
    """Wait for the command, clean up after it, and return its exit code."""
    command_keeper.watch(child)
    os.set_blocking(notes_pipe, False)
    notes: list[tuple[str, str]] = []
    while command_keeper.code is None and command_keeper.may_wait:
        command_keeper.pause()
        notes += _read_notes(notes_pipe)
        if "exit" in dict(notes):
            command_keeper.allow(_EXIT_HANDLER_SECONDS)
    ended_by_itself = command_keeper.code is not None
    if not ended_by_itself:
        if not keeper.ADOPTS_ORPHANS:
            keeper.signal_descendants(child, signal.SIGTERM)
        keeper.send_signal(child, signal.SIGKILL)
    command_keeper.end_all()
    notes += _read_notes(notes_pipe)
    for kind, prefix in notes:
        if kind == "folders":
            keeper.remove_folders(prefix)
    if "exit" in dict(notes):
        return int(dict(notes)["exit"])
    if command_keeper.stopped_at:
        return INTERRUPTED
    if ended_by_itself:
        os.write(2, f"{message}\n".encode())
    return UNFINISHED


def _tell_keeper(kind: str, value: str) -> None:
    if _notes_pipe is not None:
        os.write(_notes_pipe, os.fsencode(f"{kind} {value}\0"))


def _read_notes(pipe: int) -> list[tuple[str, str]]:
    """Return what a command has newly told its keeper, as pairs of a kind and a value."""
    try:
        written = os.fsdecode(os.read(pipe, 2**16))
    except BlockingIOError:
        return []
    return re.findall(r"(\w+) ([^\0]*)\0", written)


def exit_with(code: int, waits_for_threads: bool) -> NoReturn:
    """End a process whose work is done, whatever threads users' code has left running.

    With `waits_for_threads` they get a moment to end, and then Python shuts down as usual.
    """
    _flush()
    _tell_keeper("exit", str(code))
    if not keeper.ADOPTS_ORPHANS:
        keeper.signal_descendants(os.getpid(), signal.SIGTERM)
    if not waits_for_threads:
        _exit_without_threads(code)
    timer = threading.Timer(_THREAD_SECONDS, _exit_without_threads, [code])
    timer.daemon = True
    atexit.register(timer.cancel)  # it runs first, once Python has waited for the threads
    with contextlib.suppress(RuntimeError):  # the system allows no further thread
        timer.start()
    sys.exit(code)


def _exit_without_threads(code: int) -> NoReturn:
    try:
        atexit._run_exitfuncs()
        _flush()
    finally:
        os._exit(code)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
