"""A program as the agent. It starts once for each turn, and prints its answer."""

import asyncio
import contextlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from evals.config.code import is_code
from evals.core.agent import Agent
from evals.core.trace import StopReason, TrialEnded
from evals.drivers.driver import User
from evals.drivers.output import last_line
from evals.drivers.own import Conversation, Crashed, Input, OwnAgentDriver, with_values
from evals.secrets import hide_in_error
from evals.secrets.credentials import SHORTEST_HIDDEN_EVERYWHERE
from evals.util.errors import InputError
from evals.util.files import read_text, require_file
from evals.util.origin import Origin
from evals.util.processes import ENDING_SECONDS, HAS_KEEPERS, end_program, with_keeper
from evals.util.text import encodable

MAX_OUTPUT_BYTES = 2**20
_STDERR_KEPT = 4000
_LOG_KEPT = 32 * 2**20
"""Of the output's end, where a key says how to find the answer in it."""
_DRAIN_SECONDS = 1
_SPAN_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_SPAN_LIMIT = re.compile(r"OTEL_\w+_(COUNT|LENGTH)_LIMIT")

_answer_files: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
"""Trials that share an answer file take turns, or one would read another's answer."""


class CommandDriver(OwnAgentDriver):
    def __init__(self, settings: Agent, origin: Origin) -> None:
        super().__init__(settings, origin)
        program, *self._arguments = settings.command or [""]
        self._folder = os.path.abspath(settings.folder or ".")
        if not os.path.isdir(self._folder):
            raise origin.at("folder").error(f"there is no folder {settings.folder}.")
        with origin.at("command").blamed():
            self._program = find_program(program, self._folder, (settings.env or {}).get("PATH"))
            script = self._arguments[0] if self._arguments else ""
            if is_code(script) and " " not in script:
                require_file(Path(settings.folder or ".", script))

    async def converse(self, conversation: Conversation, user: User) -> str:
        answer_file = self._answer_file(conversation)
        if answer_file is None:
            return await super().converse(conversation, user)
        async with _answer_files.setdefault(answer_file.resolve(), asyncio.Lock()):
            return await super().converse(conversation, user)

    async def take_turn(self, conversation: Conversation, said: Input) -> str:
        values = conversation.values(said)
        env = client_environment(self.settings, conversation.base_url, conversation.id)
        if not _has_own_collector(self.settings):
            env = _with_exporter_settings(env, conversation.otlp_url)
        env |= {name: values[name] for name in conversation.trial.environment.variables}
        env |= {name: with_values(text, values) for name, text in (self.settings.env or {}).items()}
        arguments = [with_values(word, values) for word in self._arguments]
        takes_argument = any("{input}" in word for word in self._arguments)
        stdin = b"" if takes_argument else encodable(values["input"]).encode()
        answer_file = self._answer_file(conversation)
        version_before = _version_of(answer_file)
        child = _Child(keeps_end=self.has_answer_key)
        conversation.trial.stack.push_async_callback(child.end)
        code = await child.run([self._program, *arguments], self._folder, env, stdin)
        if child.printed_too_much:
            raise Crashed(f"The command printed over {MAX_OUTPUT_BYTES >> 20} MB.")
        if code:
            said_last = child.stderr.strip() or child.stdout[-_STDERR_KEPT:]
            raise _crash(code, hide_in_error(said_last.decode(errors="replace"), self.secrets))
        if answer_file is None:
            return child.stdout.decode("utf-8-sig", errors="replace").strip()
        if _version_of(answer_file) in (None, version_before):
            problem = f'The command did not write its "answer_file", {self.settings.answer_file}.'
            raise TrialEnded(StopReason.EMPTY_REPLY, problem)
        if answer_file.stat().st_size > _LOG_KEPT:
            raise Crashed(f'The command wrote over {_LOG_KEPT >> 20} MB to its "answer_file".')
        try:
            return read_text(answer_file).strip()
        except InputError as error:
            raise Crashed(f'The "answer_file" of the command is no text: {error}') from error

    def _answer_file(self, conversation: Conversation) -> Path | None:
        if not self.settings.answer_file:
            return None
        values = conversation.values("")
        del values["input"], values["prompt"]  # a text is no part of a path
        return Path(self._folder, with_values(self.settings.answer_file, values))


def _version_of(path: Path | None) -> tuple[int, ...] | None:
    """Return what changes when a file is written, so that no earlier answer is read again."""
    if path is None or not os.path.isfile(path):
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _crash(code: int, output: str) -> Crashed:
    """Describe a crash. Its last line comes first, for the views that show only the start."""
    how = f"exited with {code}" if code > 0 else f"was ended by the signal {-code}"
    line = last_line(output)
    whole = "" if output.strip() == line else output
    return Crashed(f"The command {how}. {line}\n{whole}".strip())


def find_program(name: str, folder: str, path: str | None = None) -> str:
    if name == "python":
        return sys.executable
    if os.sep in name:
        found, where = shutil.which(os.path.join(folder, name)), "is no file that can be run"
    else:
        found, where = shutil.which(name, path=path), "is not on the PATH"
    if found:
        return os.path.abspath(found)
    raise InputError(f'the program "{name}" {where}.')


def client_environment(settings: Agent, base_url: str, trial: str) -> dict[str, str]:
    """Copy our environment, with clients pointed at the gateway and stand-ins for API keys."""
    from evals.drivers.gateway.server import HOST, without_proxy
    from evals.models.forwarding import STAND_IN_KEY
    from evals.models.wire import MAKERS

    usual = [name for maker in MAKERS.values() for name in maker.key_variables]
    named = [m.api_key_env or f"{m.provider.upper()}_API_KEY" for m in settings.models]
    may_be_geminis = "GEMINI_API_KEY" in named and not os.environ.get("GEMINI_API_KEY")
    if os.environ.get("GOOGLE_API_KEY") and not may_be_geminis:
        usual.remove("GOOGLE_API_KEY")  # programs also use it for Google's search or maps
    if settings.embeddings and settings.embeddings.api_key_env:
        named.append(settings.embeddings.api_key_env)
    keys = {key for name in [*usual, *named] if (key := os.environ.get(name))}
    long_keys = {key for key in keys if len(key) >= SHORTEST_HIDDEN_EVERYWHERE}
    hidden = [name for name, value in os.environ.items() if name in named or value in long_keys]
    urls = ["EVALS_BASE_URL", *(name for maker in MAKERS.values() for name in maker.url_variables)]
    return {
        **os.environ,
        **dict.fromkeys([*usual, *hidden], STAND_IN_KEY),
        **dict.fromkeys(urls, base_url),
        **without_proxy(f"{HOST},localhost"),
        "EVALS_TRIAL": trial,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",  # it would upload its traces, with the stand-in key
    }


def _has_own_collector(settings: Agent) -> bool:
    env = settings.env or {}
    return any(name in env and "{otlp_url}" not in env[name] for name in _SPAN_ENDPOINTS)


def _with_exporter_settings(given: dict[str, str], url: str) -> dict[str, str]:
    """Set the variables that make an OpenTelemetry SDK send us every span, whole and soon."""
    env = {name: value for name, value in given.items() if not _SPAN_LIMIT.fullmatch(name)}
    env |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_TRACES_SAMPLER": "always_on",
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "OTEL_BSP_MAX_QUEUE_SIZE": "100000",
    }
    for signal in ("traces", "logs", "metrics"):  # these go before the general ones
        env[f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT"] = f"{url}/v1/{signal}"
        env[f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL"] = "http/protobuf"
    return env


class _Child(asyncio.SubprocessProtocol):
    """One turn's program. Its process group ends with it, and what it detached ends at `end`."""

    def __init__(self, keeps_end: bool) -> None:
        """With `keeps_end`, a long output loses its start. Without, it ends the program."""
        self.stdout, self.stderr = bytearray(), b""
        self.printed_too_much = False
        self._keeps_end = keeps_end
        self._transport: Any = None
        self._open_outputs = {1, 2}
        self._report = ""
        """From its keeper: the exit code, or why it did not start."""
        self._finished = asyncio.Event()
        self._drained = asyncio.Event()
        self._exited = asyncio.Event()

    async def run(
        self, command: Sequence[str], folder: str, env: dict[str, str], stdin: bytes
    ) -> int | None:
        """Run the program until it exits or has printed too much, and return its exit code."""
        with contextlib.ExitStack() as stack:
            try:
                await self._start(command, folder, env, stack)
            except (OSError, ValueError) as error:  # as for an input too long to be an argument
                raise _not_started(error) from error
            try:
                pipe = self._transport.get_pipe_transport(0)
                pipe.write(stdin)
                pipe.close()
                await self._finished.wait()
            finally:
                if not self._report:
                    end_program(self._transport.get_pid())
        await _wait_at_most(self._drained, _DRAIN_SECONDS)  # what it detached may hold the pipes
        if not self._report:
            await self.end()
            code: int | None = self._transport.get_returncode()
            return code
        try:
            return int(self._report)
        except ValueError:
            raise _not_started(self._report.strip()) from None

    async def end(self) -> None:
        if self._transport is None:
            return
        if not self._exited.is_set():
            end_program(self._transport.get_pid())
            await _wait_at_most(self._exited, ENDING_SECONDS)
        self._transport.close()

    async def _start(
        self, command: Sequence[str], folder: str, env: dict[str, str], stack: contextlib.ExitStack
    ) -> None:
        loop = asyncio.get_running_loop()
        options: dict[str, Any] = {"cwd": folder, "env": env, "start_new_session": True}
        with contextlib.ExitStack() as starting:
            if HAS_KEEPERS:
                reading_end, writing_end = os.pipe()
                starting.callback(os.close, writing_end)
                stack.callback(os.close, reading_end)
                stack.callback(loop.remove_reader, reading_end)
                loop.add_reader(reading_end, self._read_report, reading_end)
                command, options["pass_fds"] = with_keeper(command, writing_end), [writing_end]
            self._transport, _ = await loop.subprocess_exec(lambda: self, *command, **options)

    def _read_report(self, pipe: int) -> None:
        self._report += os.read(pipe, 2**16).decode(errors="replace")
        self._finished.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-_STDERR_KEPT:]
            return
        self.stdout += data
        del self.stdout[:-_LOG_KEPT]
        if len(self.stdout) > MAX_OUTPUT_BYTES and not self._keeps_end:
            self.printed_too_much = True
            self._finished.set()

    def pipe_connection_lost(self, fd: int, error: Exception | None) -> None:
        self._open_outputs.discard(fd)
        if not self._open_outputs:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()
        if not HAS_KEEPERS:
            self._finished.set()


def _not_started(reason: object) -> TrialEnded:
    return TrialEnded(StopReason.ERROR, f"The command did not start: {reason}")


async def _wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
