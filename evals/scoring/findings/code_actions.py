"""A coding agent's tool calls, read as edits of files and runs of programs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evals.core.events import ToolCall
from evals.tools.effects import guess_effect, name_words, runs_code
from evals.util.text import word_set

_SHELL_KEYS = ("command", "cmd", "keystrokes")
_EDITING = word_set("write edit editor patch replace create insert")
_PATH_KEYS = ("path", "file_path", "filepath", "filename", "file", "target_file")
_CHECKING = word_set("check test tests preview browser")
_LOOKING = word_set("grep glob ls todo plan finish submit final")
# Programs that run none of the project's code.
_PLAIN_PROGRAMS = word_set(
    "cat cd chmod cp diff echo find git grep head ls mkdir mv nl printf pwd rg rm sed sort tail "
    "tee touch tree wc which apply_patch"
)
_ANSWERS_BY_STATUS = word_set("grep rg diff which git ls")

_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: (.+)", re.M)
_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.M | re.S)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+\"""", re.S)
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
_REDIRECT = re.compile(r"(?:>>?|^\s*tee(?: -a)? ) *([\w./-]+)")
_TEST_COMMAND = re.compile(
    r"\b(?:pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|ctest)\b"
    r"|\b(?:npm|yarn|pnpm|bun|go|cargo|make|mvn|gradlew?|dotnet|node)(?: run)? (?:--)?test\b"
    r"|\btest_\w+\.\w+|\w[_.]test\.\w+|\brun_?tests\b"
)
_EXIT_CODE = re.compile(
    r"""(?:^|[\[<"'])(?:exit[ _]?(?:code|status)|return_?code|process exited with code)"""
    r"""["':=> ]{1,4}(-?\d+)""",
    re.I | re.M,
)
_FAILED_TESTS = re.compile(r"\b[1-9]\d* fail(?:ed|ing)\b|^FAILED\b|^--- FAIL\b", re.M)
_END_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Edit:
    call: ToolCall
    path: str


@dataclass(frozen=True, slots=True)
class Run:
    """Anything that may have run the code. What we do not know counts as one."""

    call: ToolCall
    command: str
    is_test: bool = False
    has_failed: bool = False


def actions_of(call: ToolCall) -> Iterator[Edit | Run]:
    words = set(name_words(call.name))
    if not call.ran:
        return
    if runs_code(call.name):
        yield from _actions_of_command(call)
    elif words & _EDITING:
        if call.error is None and call.arguments.get("command") != "view":
            yield from (Edit(call, path) for path in _edited_paths(call))
    elif words & _CHECKING or (guess_effect(call.name) is None and not words & _LOOKING):
        yield Run(call, call.name)  # such as a sub-agent


def _edited_paths(call: ToolCall) -> list[str]:
    texts = {key: value for key, value in call.arguments.items() if isinstance(value, str)}
    paths = [texts[key] for key in _PATH_KEYS if key in texts]
    return paths or _PATCHED_FILE.findall("\n".join(texts.values()))


def _actions_of_command(call: ToolCall) -> Iterator[Edit | Run]:
    command = next((call.arguments[key] for key in _SHELL_KEYS if key in call.arguments), None)
    if isinstance(command, list):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc")
        command = command[2] if is_script else " ".join(map(str, command))
    if not isinstance(command, str):
        is_test = not {"test", "tests", "pytest"}.isdisjoint(name_words(call.name))
        yield Run(call, call.name, is_test, _has_bad_status(call) or _lists_failures(call, is_test))
        return
    parts = [part for part in _SEPARATOR.split(_without_text(command)) if part.strip()]
    has_bad_status = _has_bad_status(call)
    is_status_an_answer = bool(parts) and parts[-1].split()[0] in _ANSWERS_BY_STATUS
    has_test = any(_TEST_COMMAND.search(part) for part in parts if not _is_plain(part))
    has_failed = (has_bad_status and not is_status_an_answer) or _lists_failures(call, has_test)
    for part in parts:
        if not _is_plain(part):
            yield Run(call, command, has_test, has_failed)
        elif not has_bad_status or has_test:
            yield from (Edit(call, path) for path in _written_by(part, command))


def _without_text(command: str) -> str:
    """Take out here-documents, and what is quoted unless it is a single word."""

    def unquoted(quoted: re.Match[str]) -> str:
        return quoted[0][1:-1] if re.fullmatch(r"[\w./-]+", quoted[0][1:-1]) else "''"

    return _QUOTED.sub(unquoted, _HERE_DOCUMENT.sub(r"\2", command))


def _is_plain(part: str) -> bool:
    return part.split()[0] in _PLAIN_PROGRAMS


def _written_by(part: str, command: str) -> list[str]:
    program, *arguments = part.split()
    if program == "apply_patch":
        return _PATCHED_FILE.findall(command)
    if program == "sed" and any(word.startswith(("-i", "--in-place")) for word in arguments):
        return arguments[-1:]
    return _REDIRECT.findall(part)


def _has_bad_status(call: ToolCall) -> bool:
    """Read the exit code at either end of the result, as the middle is the program's output."""
    if call.error is not None:
        return True
    result = call.result or ""
    codes = _EXIT_CODE.findall(result[:_END_CHARACTERS])
    codes += _EXIT_CODE.findall(result[-_END_CHARACTERS:])
    return bool(codes) and "0" not in codes


def _lists_failures(call: ToolCall, is_test: bool) -> bool:
    """Read a test run's summary, since a pipe such as `| tail` hides the exit code."""
    return is_test and bool(_FAILED_TESTS.search((call.result or "")[-2 * _END_CHARACTERS :]))
