"""The commands that install a project's own dependencies, by the files that list them."""

import tomllib
from pathlib import Path

from evals.gating.workflow.suite_needs import Needs
from evals.util.errors import InputError
from evals.util.files import read_text
from evals.util.jsontext import JsonObject

DEPENDENCY_FILES = ("uv.lock", "poetry.lock", "pyproject.toml", "requirements.txt")

_UV = "pip install uv"
_UV_SYNC = 'uv sync --frozen --all-packages --inexact --active --python "$VIRTUAL_ENV"'
_POETRY = "pipx install poetry"  # apart, as its own dependencies could clash with the project's
_POETRY_INSTALL = "poetry install || poetry install --no-root # a project need not be a package"
_IF_NONE_FOUND = "if [ -f requirements.txt ]; then pip install -r requirements.txt; fi"
_NODE = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "corepack pnpm install --frozen-lockfile",
    "yarn.lock": "corepack yarn install",
    "package.json": "npm install",
}


def install_commands(root: Path, suite: Path, needs: Needs) -> dict[Path, list[str]]:
    """Return the commands for each folder from the repository's top down to the suite's code."""
    commands = {}
    for folder in _down_to(root, {suite, *needs.code_folders}):
        commands[folder] = _python_commands(root, folder)
    for folder in _down_to(root, needs.node_folders):
        possible = [command for file, command in _NODE.items() if (folder / file).exists()]
        commands[folder] += possible[:1]
    if not any(commands.values()):
        commands[suite].append(_IF_NONE_FOUND)
    if "poetry" in needs.programs:
        commands[root].append(_POETRY)
    if needs.programs & {"uv", "uvx"}:
        commands[root].append(_UV)
    if needs.parquet:
        commands[root].append("pip install pyarrow")
    return {folder: list(dict.fromkeys(found)) for folder, found in commands.items() if found}


def _down_to(root: Path, folders: set[Path]) -> list[Path]:
    above = folders.union(*(folder.parents for folder in folders))
    return sorted(folder for folder in above if folder.is_relative_to(root))


def _python_commands(root: Path, folder: Path) -> list[str]:
    project = _pyproject(folder)
    if (folder / "uv.lock").exists():
        return [_UV, _UV_SYNC]
    if (folder / "pyproject.toml").exists() and _is_in_uv_workspace(root, folder):
        return []  # the workspace's lock covers it
    if (folder / "poetry.lock").exists() or "poetry" in project.get("tool", {}):
        return [_POETRY, _POETRY_INSTALL]
    commands = []
    if (folder / "requirements.txt").exists():
        commands.append("pip install -r requirements.txt")
    if "build-system" in project:
        commands.append("pip install -e .")  # editable, so the old agent can import its old code
    elif "project" in project:
        commands += [_UV, "uv pip install -r pyproject.toml"]
    return commands


def _is_in_uv_workspace(root: Path, folder: Path) -> bool:
    for above in _down_to(root, {folder.parent}):
        uv_settings = _pyproject(above).get("tool", {}).get("uv", {})
        if "workspace" in uv_settings and (above / "uv.lock").exists():
            return True
    return False


def _pyproject(folder: Path) -> JsonObject:
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
