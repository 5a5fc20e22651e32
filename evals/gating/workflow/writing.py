"""What `evals init --ci` writes: a GitHub workflow that runs the gate, fitted to the project."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml
from dotenv import dotenv_values
from jinja2 import Environment, StrictUndefined

from evals.config.examples import write_new
from evals.gating.workflow.evals_source import installed_from, source_for_ci
from evals.gating.workflow.suite_needs import DEPENDENCY_FILES, Needs, install_commands, needs_of
from evals.util.errors import InputError
from evals.util.files import read_text
from evals.util.git import output_of, root_of
from evals.util.jsontext import digest
from evals.util.text import listed

_PATH = ".github/workflows/{}.yml"


def add_workflow(folder: Path) -> tuple[list[Path], list[Path], list[str], Path]:
    """Return the files written and kept, what the user still has to do, and the baseline's path."""
    root = (root_of(folder) or folder).resolve()
    name = _workflow_name(root, _relative(folder, root))
    needs = needs_of(folder)
    source, advice = source_for_ci(installed_from(), root)
    text = _render(root, folder, name, needs, source)
    top = folder if root == folder.resolve() else Path(os.path.relpath(root))
    written, kept = write_new(top, {Path(_PATH.format(name)): text.encode()})
    if kept:
        return written, kept, ["To have the workflow written again, delete it."], needs.baseline
    return written, kept, [advice, *_advice(folder, needs)], needs.baseline


def _workflow_name(root: Path, folder: str) -> str:
    """Name a folder's workflow. One that would get another folder's name gets a digest as well."""
    if folder == ".":
        return "evals"
    words = re.findall(r"\w+", folder, re.ASCII)
    name = "-".join(["evals", *words])
    with_digest = f"{name}-{digest(folder)[:6]}"
    if not words or (root / _PATH.format(with_digest)).exists():
        return with_digest
    try:
        existing = yaml.safe_load((root / _PATH.format(name)).read_bytes())
        is_taken = Path(existing["defaults"]["run"]["working-directory"]) != Path(folder)
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return name
    return with_digest if is_taken else name


def _render(root: Path, folder: Path, name: str, needs: Needs, source: str) -> str:
    installs = install_commands(root, folder.resolve(), needs)
    cache_key_files = {_PATH.format(name)}
    dependency_files = [place / file for place in installs for file in DEPENDENCY_FILES]
    for file in [*needs.files, *dependency_files]:
        if file.is_file() and file.resolve().is_relative_to(root):
            cache_key_files.add(_relative(file, root))
    branch = output_of(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    # A workflow is full of Jinja's usual delimiters.
    jinja = Environment(
        "<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, undefined=StrictUndefined
    )
    jinja.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    template = jinja.from_string(read_text(Path(__file__).with_name("workflow.yml.jinja")))
    text = template.render(
        name=name,
        path=_PATH.format(name),
        folder=_relative(folder, root),
        branches=[branch.removeprefix("origin/")] if branch else ["main", "master"],
        baseline=_relative(needs.baseline, folder),
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        cache_key_files=sorted(cache_key_files),
        installs={_relative(place, root): commands for place, commands in installs.items()},
        sandbox=needs.sandbox,
        secrets={variable: _secret_name(variable) for variable in sorted(needs.variables)},
        source=source,
    )
    return text + "\n"


def _secret_name(variable: str) -> str:
    """GitHub keeps the names that start with GITHUB_."""
    return re.sub("^GITHUB_", "EVALS_GITHUB_", variable.upper())


def _advice(folder: Path, needs: Needs) -> Iterator[str]:
    yield from dict.fromkeys(needs.warnings)
    if needs.variables:
        yield "Give the repository the keys that the suite uses:"
    for variable in sorted(needs.variables):
        yield f"  gh secret set {_secret_name(variable)}"
    dotenv = read_text(folder / ".env") if (folder / ".env").is_file() else ""
    others = sorted(dotenv_values(stream=io.StringIO(dotenv)).keys() - needs.variables)
    if others:
        yield f"CI has no .env. If your code needs {listed(others)}, add that to the gate's step."
    if output_of(folder, "check-ignore", "--", str(needs.baseline.absolute())):
        yield f"git ignores {needs.baseline}, which CI needs. Commit it with `git add --force`."


def _relative(path: Path, start: Path) -> str:
    relative = Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
    if "${{" in relative or not relative.isprintable():
        raise InputError(f"a workflow cannot name the path {relative!r}. Rename it.")
    return relative
