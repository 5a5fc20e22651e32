"""What `evals init --ci` writes: a GitHub workflow that runs the gate, fitted to the project."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from importlib import resources
from pathlib import Path, PurePosixPath

import yaml
from dotenv import dotenv_values
from jinja2 import Environment, StrictUndefined

from evals.config.examples import write_new
from evals.gating.workflow.dependencies import DEPENDENCY_FILES, install_commands
from evals.gating.workflow.own_source import installed_from, source_for_ci
from evals.gating.workflow.suite_needs import Needs, needs_of
from evals.util.errors import InputError
from evals.util.files import read_text
from evals.util.git import output_of, root_of
from evals.util.jsontext import digest
from evals.util.text import listed


def add_workflow(folder: Path) -> tuple[list[Path], list[Path], list[str], Path]:
    """The files written and kept, what the user still has to do, and the suite's baseline."""
    root = (root_of(folder) or folder).resolve()
    inside = _relative(folder, root)
    name = _workflow_name(root, inside)
    path = _path_of(name)
    needs = needs_of(folder)
    source, advice = source_for_ci(installed_from(), root)
    installs = install_commands(root, folder.resolve(), needs)
    # GitHub keeps the names that start with GITHUB_ for itself.
    secrets = {v: re.sub("^(?=GITHUB_)", "EVALS_", v.upper()) for v in sorted(needs.variables)}
    watched = [*needs.files, *(place / file for place in installs for file in DEPENDENCY_FILES)]
    hashed = sorted({path, *(_relative(file, root) for file in watched if file.is_file())})
    text = _render(
        name=name,
        check=f"gate ({inside})" if inside.parts else "gate",
        path=path,
        folder=inside,
        branches=_default_branches(root),
        baseline=_relative(needs.baseline, folder),
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        cached=["~/.cache/huggingface", "~/.cache/pip"],
        hashed=", ".join(_literal(file) for file in hashed if ".." not in file.parts),
        installs={str(_relative(place, root)): commands for place, commands in installs.items()},
        needs=needs,
        secrets=secrets,
        source=source,
    )
    top = folder if root == folder.resolve() else Path(os.path.relpath(root))
    written, kept = write_new(top, {Path(path): text.encode()})
    if kept:
        return written, kept, ["To have the workflow written anew, delete it."], needs.baseline
    return written, kept, [advice, *_advice(folder, needs, secrets)], needs.baseline


def _workflow_name(root: Path, folder: PurePosixPath) -> str:
    """Name a folder's workflow. One that would get another folder's name gets a digest as well."""
    words = re.findall(r"\w+", str(folder), re.ASCII)
    name = "-".join(["evals", *words])
    if not folder.parts:
        return name
    with_digest = f"{name}-{digest(str(folder))[:6]}"
    if not words or (root / _path_of(with_digest)).exists():
        return with_digest
    owner = _folder_of(root / _path_of(name))
    return name if owner in (None, folder) else with_digest


def _path_of(name: str) -> PurePosixPath:
    return PurePosixPath(f".github/workflows/{name}.yml")


def _folder_of(workflow: Path) -> PurePosixPath | None:
    """Return the folder in which a workflow runs, if it is there and names one."""
    try:
        document = yaml.safe_load(workflow.read_bytes())
        return PurePosixPath(document["defaults"]["run"]["working-directory"])
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return None


def _advice(folder: Path, needs: Needs, secrets: dict[str, str]) -> Iterator[str]:
    yield from dict.fromkeys(needs.doubts)
    if secrets:
        yield "Give the repository the keys that the suite uses:"
        yield from (f"  gh secret set {secret}" for secret in secrets.values())
    local = read_text(folder / ".env") if (folder / ".env").is_file() else ""
    if others := sorted(dotenv_values(stream=io.StringIO(local)).keys() - secrets.keys()):
        yield f"CI has no .env. If your code needs {listed(others)}, add that to the gate's step."
    if output_of(folder, "check-ignore", "--", str(needs.baseline.absolute())):
        yield f"git ignores {needs.baseline}, which CI needs. Commit it with `git add --force`."


def _default_branches(root: Path) -> list[str]:
    known = output_of(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    return [known.removeprefix("origin/")] if known else ["main", "master"]


def _relative(path: Path, start: Path) -> PurePosixPath:
    found = Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
    if "${{" in found or not found.isprintable():
        raise InputError(f"a workflow cannot name the path {found!r}. Rename it.")
    return PurePosixPath(found)


def _literal(path: PurePosixPath) -> str:
    """In the language of a workflow's expressions."""
    return "'{}'".format(str(path).replace("'", "''"))


def _render(**values: object) -> str:
    """With delimiters of its own, as a workflow is full of Jinja's usual ones."""
    jinja = Environment(
        "<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, undefined=StrictUndefined
    )
    jinja.filters["quoted"] = lambda value: json.dumps(value, default=str, ensure_ascii=False)
    template = (
        resources.files("evals.gating.workflow").joinpath("workflow.yml.jinja").read_text("utf-8")
    )
    return jinja.from_string(template).render(values) + "\n"
