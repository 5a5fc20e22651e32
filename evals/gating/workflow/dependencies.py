"""The commands that install a project's own dependencies, by the files that list them."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from evals.gating.workflow.suite_needs import Needs
from evals.util.errors import InputError
from evals.util.files import read_text
from evals.util.jsontext import JsonObject

DEPENDENCY_FILES = ("uv.lock", "poetry.lock", "pyproject.toml", "requirements.txt")

_UV = "pip install uv"
_POETRY = "pipx install poetry"  # apart, as its own dependencies could clash with the project's
_PROGRAMS = {"uv": _UV, "uvx": _UV, "poetry": _POETRY}
_NODE = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "corepack pnpm install --frozen-lockfile",
    "yarn.lock": "corepack yarn install",
    "package.json": "npm install",
}


def install_commands(root: Path, suite: Path, needs: Needs) -> dict[Path, list[str]]:
    """For each folder from the repository's top down to the suite and to the agents' code."""
    places = _down_to(root, {suite, *needs.code_folders})
    for_node = _down_to(root, needs.program_folders)
    commands: dict[Path, list[str]] = {place: [] for place in places}
    for place in places:
        # The members of a uv workspace have no lock of their own.
        if (place / "uv.lock").exists() or not _is_uv_member(place, places):
            commands[place] += _python(place)
        if place in for_node:
            commands[place] += [run for file, run in _NODE.items() if (place / file).exists()][:1]
    if not any(commands.values()):
        commands[suite] += ["if [ -f requirements.txt ]; then pip install -r requirements.txt; fi"]
    commands[root] += [_PROGRAMS[name] for name in sorted(needs.programs & _PROGRAMS.keys())]
    commands[root] += ["pip install pyarrow"] if needs.parquet else []
    return {place: list(dict.fromkeys(found)) for place, found in commands.items() if found}


def _down_to(root: Path, folders: set[Path]) -> list[Path]:
    above = {place for folder in folders for place in (folder, *folder.parents)}
    return sorted(place for place in above if place.is_relative_to(root))


def _is_uv_member(place: Path, places: list[Path]) -> bool:
    above = (folder for folder in places if folder in place.parents)
    return (place / "pyproject.toml").exists() and any(
        (folder / "uv.lock").exists() and "workspace" in _tools(folder).get("uv", {})
        for folder in above
    )


def _python(folder: Path) -> Iterator[str]:
    """A project is installed as editable, so that the old agent can import its old code."""
    project = _pyproject(folder)
    if (folder / "uv.lock").exists():
        yield _UV
        yield 'uv sync --frozen --all-packages --inexact --active --python "$VIRTUAL_ENV"'
    elif (folder / "poetry.lock").exists() or "poetry" in _tools(folder):
        yield _POETRY
        yield "poetry install || poetry install --no-root # a project need not be a package"
    else:
        if (folder / "requirements.txt").exists():
            yield "pip install -r requirements.txt"
        if "build-system" in project:
            yield "pip install -e ."
        elif "project" in project:
            yield _UV
            yield "uv pip install -r pyproject.toml"


def _tools(folder: Path) -> JsonObject:
    return dict(_pyproject(folder).get("tool", {}))


def _pyproject(folder: Path) -> JsonObject:
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
