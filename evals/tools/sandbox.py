"""Running a model's code where it can do no harm: in bubblewrap, or in the user's own wrapper."""

import asyncio
import contextlib
import errno
import functools
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from evals.core.agent_sections import SandboxSettings
from evals.core.trace import StopReason, TrialEnded
from evals.tools.tool import ToolError
from evals.util.errors import InputError
from evals.util.processes import ENDING_SECONDS, end_program, with_keeper
from evals.util.text import clip

MAX_FILE_BYTES = 16 * 2**20

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_INSIDE = "/workspace"
_CHECK_SECONDS = 30
_TMP_BYTES = 64 * 2**20
_LIMITS = 'ulimit -d {kilobytes}; ulimit -f {blocks}; ulimit -c 0; exec "$@"'
_ALTERNATIVES = (
    'Install bubblewrap, or name a container command in "sandbox.wrapper". '
    'To run the model\'s code with no isolation, set "sandbox.unsafe: true".'
)


@dataclass(frozen=True, slots=True)
class CommandResult:
    output: str
    exit_code: int | None
    stopped: str | None = None
    """The limit that ended it."""


class Sandbox:
    def __init__(self, settings: SandboxSettings) -> None:
        """Raises InputError where there is no way to isolate the code."""
        self.settings = settings
        if settings.wrapper and not shutil.which(settings.wrapper[0]):
            raise InputError(f'the sandbox\'s wrapper "{settings.wrapper[0]}" is not on the PATH.')
        if settings.wrapper or settings.unsafe:
            return
        problem = _bubblewrap_problem(shutil.which("bwrap"))
        if problem:
            raise InputError(f"there is no sandbox to run code in: {problem}. {_ALTERNATIVES}")

    async def run(self, command: list[str], workspace: Path) -> CommandResult:
        settings = self.settings
        limits = _LIMITS.format(kilobytes=settings.memory_mb * 1024, blocks=MAX_FILE_BYTES // 512)
        # A wrapper needs its own settings; what it starts does not inherit them from us.
        env = _wrapper_environment() if settings.wrapper else _environment(str(workspace))
        limited = [*self._prefix(workspace), "/bin/sh", "-c", limits, "sh", *command]
        try:
            process = await asyncio.create_subprocess_exec(
                *with_keeper(limited),
                cwd=workspace,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            if isinstance(error, ValueError) or error.errno == errno.E2BIG:
                raise ToolError("The command is too long, or holds a NUL character.") from error
            raise TrialEnded(StopReason.ERROR, f"The sandbox did not start: {error}") from error
        output = bytearray()
        try:
            async with asyncio.timeout(settings.timeout):
                stopped = await self._collect(process, output)
        except TimeoutError:
            stopped = f"it ran for over {settings.timeout:g} s"
        finally:
            await _end(process)
        text = output[: settings.max_output].decode(errors="replace")
        return CommandResult(text, None if stopped else process.returncode, stopped)

    async def _collect(self, process: asyncio.subprocess.Process, output: bytearray) -> str | None:
        while process.stdout and (chunk := await process.stdout.read(2**16)):
            output += chunk
            if len(output) > self.settings.max_output:
                return f"it printed over {self.settings.max_output:,} bytes"
        await process.wait()
        return None

    def _prefix(self, workspace: Path) -> list[str]:
        wrapper = self.settings.wrapper
        if wrapper:
            program = os.path.abspath(shutil.which(wrapper[0]) or wrapper[0])
            return [program, *(word.replace("{workspace}", str(workspace)) for word in wrapper[1:])]
        if self.settings.unsafe:
            return []
        command = [*_bubblewrap(), "--bind", str(workspace), _INSIDE, "--chdir", _INSIDE]
        return [*command, "--remount-ro", "/", "--remount-ro", "/dev", "--setenv", "HOME", _INSIDE]


async def _end(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        end_program(process.pid)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), ENDING_SECONDS)


@functools.cache
def _runtime_folders() -> list[Path]:
    """List the folders of Node.js, and of Python without our environment's packages."""
    folders = [Path(sys.base_prefix, "bin"), Path(sys.base_prefix, "lib")]
    node = shutil.which("node")
    if node:
        prefix = Path(node).resolve().parent.parent
        folders += [prefix / "bin", prefix / "lib"]
    return folders


def _environment(home: str) -> dict[str, str]:
    path = [*(str(f) for f in _runtime_folders() if f.name == "bin"), "/usr/bin", "/bin"]
    python = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
    return {"PATH": ":".join(path), "HOME": home, "LANG": "C.UTF-8", **python}


def _wrapper_environment() -> dict[str, str]:
    wanted = ("PATH", "HOME", "XDG_", "DOCKER_", "CONTAINER")
    return {name: value for name, value in os.environ.items() if name.startswith(wanted)}


def _bubblewrap() -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
    command += ["--cap-drop", "ALL", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    for folder in ("/tmp", "/dev/shm"):
        command += ["--size", str(_TMP_BYTES), "--tmpfs", folder]
    for place in dict.fromkeys([*_SYSTEM, *map(str, _runtime_folders())]):
        command += ["--ro-bind-try", place, place]
    return command


@functools.cache
def _bubblewrap_problem(found_at: str | None) -> str | None:
    if found_at is None:
        return "bubblewrap is not installed"
    command = [*_bubblewrap(), "/bin/true"]
    try:
        check = subprocess.run(command, capture_output=True, text=True, timeout=_CHECK_SECONDS)
    except subprocess.TimeoutExpired:
        return f"bubblewrap did not start in {_CHECK_SECONDS} s"
    return f"bubblewrap does not work here ({clip(check.stderr)})" if check.returncode else None
