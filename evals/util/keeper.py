"""The keeper: a supervisor process that runs one child, then ends all that the child started.

On Linux it adopts orphans, so no process escapes it by detaching. It stands outside its parent's
process group, so it outlives a SIGKILL of that group. This file also runs as a script, before
each program that we start, so it imports little and nothing of ours.
"""

import os
import select
import signal
import sys
import time

STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
    if hasattr(signal, name)
]
SAME_SIGNAL_SECONDS = 1
"""One Ctrl-C or hang-up arrives several times: from the terminal, the shell and our parent."""
ADOPTS_ORPHANS = sys.platform == "linux"

_TERM_SECONDS = 0.5
_KILL_SECONDS = 2
_POLL_SECONDS = 0.2
_REMOVAL_SECONDS = 60
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


class Keeper:
    """Make it before the child is started, and then have it `watch` the child."""

    def __init__(self, parent: int, grace_seconds: float) -> None:
        """A stop signal is passed on to the child, which then has `grace_seconds` to end."""
        self.code: int | None = None
        """The child's exit code, or the negative of the signal that ended it."""
        self.stopped_at: float | None = None
        self.has_children = True
        self._parent, self._grace_seconds = parent, grace_seconds
        self._deadline = float("inf")
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        signal_at_parents_end(signal.SIGCHLD)  # which only cuts a pause short

    def watch(self, child: int | None) -> None:
        self._child = child
        if os.getpgrp() != os.getpid():
            os.setpgid(0, 0)
        self._wakeups, writing_end = os.pipe()
        os.set_blocking(writing_end, False)
        signal.set_wakeup_fd(writing_end, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGTERM:
                signal.signal(number, self._pass_on)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._reap()

    @property
    def may_wait(self) -> bool:
        """Whether the parent is still there, and the child still has time."""
        return os.getppid() == self._parent and time.monotonic() < self._deadline

    def allow(self, seconds: float) -> None:
        """Wait no longer than this from now."""
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def pause(self, seconds: float = _POLL_SECONDS) -> None:
        """Sleep until a child ends or a signal comes, for at most this long."""
        if select.select([self._wakeups], [], [], seconds)[0]:
            os.read(self._wakeups, 4096)
        self._reap()

    def end_all(self) -> None:
        """End every descendant. SIGTERM is first, as a container's client passes only that on."""
        if self.has_children:
            signal_descendants(os.getpid(), signal.SIGTERM)
        deadline = time.monotonic() + _TERM_SECONDS
        while self.has_children and time.monotonic() < deadline:
            self.pause(0.05)
        deadline = time.monotonic() + _KILL_SECONDS
        while self.has_children and time.monotonic() < deadline:
            signal_descendants(os.getpid(), signal.SIGKILL)
            self.pause(0.05)

    def _pass_on(self, number: int, frame: object) -> None:
        if self.stopped_at is None:
            self.stopped_at = time.monotonic()
            self.allow(self._grace_seconds)
            if self._child and self.code is None:
                send_signal(self._child, number)
        elif time.monotonic() - self.stopped_at > SAME_SIGNAL_SECONDS:
            self.allow(0)

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                self.has_children = False
                return
            if not pid:
                return
            if pid == self._child:
                self.code = os.waitstatus_to_exitcode(status)


def signal_at_parents_end(number: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, number)


def _prctl(option: int, value: int) -> None:
    if ADOPTS_ORPHANS:
        import ctypes

        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def send_signal(pid: int, number: int) -> None:
    """Signal a process, or with a negative id a group, unless it is gone or not ours to signal."""
    try:
        os.kill(pid, number)
    except OSError:
        return


def signal_descendants(pid: int, number: int) -> None:
    import psutil

    try:
        descendants = psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return
    for process in descendants:
        send_signal(process.pid, number)


def remove_folder(folder: str) -> None:
    """Remove all that can be removed. No symbolic link is followed."""
    import contextlib
    import shutil
    import subprocess

    with contextlib.suppress(RecursionError):  # Python 3.11 removes folders by recursion
        shutil.rmtree(folder, ignore_errors=True)
    if os.name == "posix" and os.path.isdir(folder) and not os.path.islink(folder):
        for command in (["chmod", "-R", "u+rwx", folder], ["rm", "-rf", folder]):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, capture_output=True, timeout=_REMOVAL_SECONDS)


def remove_folders(prefix: str) -> None:
    """Remove the folders whose paths start with this."""
    import glob

    for folder in glob.glob(glob.escape(prefix) + "*"):
        remove_folder(folder)


def _keep_folders(parent: int, prefix: str) -> None:
    """Remove a process's temporary folders once it has ended."""
    keeper = Keeper(parent, float("inf"))
    keeper.watch(None)
    while os.getppid() == parent:
        keeper.pause()
    remove_folders(prefix)
    time.sleep(2 * _TERM_SECONDS)  # programs that worked in them have ended by then
    remove_folders(prefix)


def _keep_program(parent: int, report: int | None, command: list[str]) -> int:
    """Run a program, and return its exit code.

    With a `report` pipe, the code or the reason for not starting is written there at once, and
    what the program has detached may run on until the keeper is stopped.
    """
    keeper = Keeper(parent, _TERM_SECONDS)
    has_own_group = os.getpgrp() == os.getpid()
    if report:
        os.set_inheritable(report, False)
    try:
        child = _spawn(command, has_own_group)
    except OSError as error:
        os.write(report or 2, f"{error}\n".encode(errors="replace"))
        return 127
    keeper.watch(child)
    for stream in (0, 1, 2):  # the other ends of pipes must see the program close them
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    while keeper.code is None and keeper.may_wait:
        keeper.pause()
    if keeper.code is None:
        keeper.end_all()
    if has_own_group:
        send_signal(-child, signal.SIGKILL)
    code = -signal.SIGKILL if keeper.code is None else keeper.code
    try:
        if report:
            os.write(report, b"%d" % code)
        while report and keeper.has_children and keeper.may_wait and not keeper.stopped_at:
            keeper.pause()
    finally:
        keeper.end_all()
    return code


def _spawn(command: list[str], has_own_group: bool) -> int:
    usual = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores them
    if has_own_group:
        return os.posix_spawnp(
            command[0], command, os.environ, setsigmask=(), setsigdef=usual, setpgroup=0
        )
    return os.posix_spawnp(command[0], command, os.environ, setsigmask=(), setsigdef=usual)


def _exit_as(code: int) -> None:
    """End as the child did: with its exit code, or by its signal."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _main(parent: str, psutil_folder: str, job: str, *arguments: str) -> None:
    sys.path.append(psutil_folder)
    if job == "folders":
        _keep_folders(int(parent), arguments[0])
    else:
        report, *command = arguments
        report_pipe = int(report) if report else None
        _exit_as(_keep_program(int(parent), report_pipe, command))


if __name__ == "__main__":
    _main(*sys.argv[1:])
