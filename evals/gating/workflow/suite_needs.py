"""What a suite needs in CI, and the commands that install it. No user's code is loaded."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from evals.config.agent import FUNCTION_KEYS
from evals.config.options import Selection
from evals.config.plan import Plan, make_plan
from evals.config.spec import RunSpec
from evals.config.suite import GateRules
from evals.core.agent import Agent
from evals.core.agent_sections import SandboxSettings
from evals.core.events import JUDGE
from evals.core.model_settings import NO_MODEL, ModelSettings
from evals.gating.workflow.evals_source import is_public
from evals.models.via_litellm import load_litellm
from evals.util.errors import InputError
from evals.util.files import read_text
from evals.util.jsontext import JsonObject
from evals.util.modules import is_reference, split_reference

_USUAL_KEYS = ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"]
_SET_BY_THE_RUNNER = {"PATH", "HOME", "LANG", "TMPDIR", "USER", "VIRTUAL_ENV", "CI"}

# Every other provider reads PROVIDER_API_KEY.
_PROVIDER_VARIABLES = {
    "azure": ["AZURE_API_BASE", "AZURE_API_KEY", "AZURE_API_VERSION"],
    "bedrock": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    "cloudflare": ["CLOUDFLARE_API_BASE", "CLOUDFLARE_API_KEY"],
    "datarobot": ["DATAROBOT_API_TOKEN"],
    "gemini": ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    "ollama": ["OLLAMA_API_BASE"],
    "perplexity": ["PERPLEXITYAI_API_KEY"],
    "sagemaker": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    "together_ai": ["TOGETHERAI_API_KEY"],
    "vertex_ai": ["VERTEXAI_LOCATION", "VERTEXAI_PROJECT"],
}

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


@dataclass
class Needs:
    baseline: Path
    variables: set[str] = field(default_factory=set)
    sandbox: bool = False
    parquet: bool = False
    programs: set[str] = field(default_factory=set)
    code_folders: set[Path] = field(default_factory=set)
    node_folders: set[Path] = field(default_factory=set)
    """Those of the code folders whose programs are not Python."""
    files: set[Path] = field(default_factory=set)
    """The files that name the models."""
    warnings: list[str] = field(default_factory=list)


def needs_of(folder: Path) -> Needs:
    try:
        return _needs_of_plan(make_plan(Selection(suite=folder)))
    except InputError as error:
        warning = f"The suite has an error, so the workflow guesses its keys and sandbox: {error}"
        baseline = folder / GateRules().baseline
        return Needs(baseline, set(_USUAL_KEYS), sandbox=True, warnings=[warning])


def _needs_of_plan(plan: Plan) -> Needs:
    needs = Needs(plan.suite.baseline_path, parquet=".parquet" in str(plan.suite.settings.datasets))
    for spec in plan.specs:
        _add_agent(needs, spec.agent.checked())
        _add_scorers(needs, spec)
        for file in (plan.suite.path, spec.source and spec.source.agent):
            if isinstance(file, str | Path):
                needs.files.add(Path(file))
    valid = {name for name in needs.variables if name.isascii() and name.isidentifier()}
    needs.variables = valid - _SET_BY_THE_RUNNER
    return needs


def _add_agent(needs: Needs, agent: Agent) -> None:
    if agent.model == NO_MODEL and not (agent.url or agent.base_url or agent.api_key_env):
        needs.variables.update(_USUAL_KEYS)
        needs.warnings.append(f"{agent.name} brings its own model, so set only the keys it uses.")
    for model in agent.models:
        _add_model(needs, model)
    _add_service(needs, agent.url, agent.token_env)
    _add_command(needs, agent.command, agent.folder or ".")
    for server in agent.mcp:
        needs.variables.update(server.pass_env)
        _add_service(needs, server.url, server.token_env)
        _add_command(needs, server.command, server.folder)
    if agent.search and agent.search.provider:
        name = agent.search.provider.upper()
        _add_service(needs, agent.search.base_url, None if name == "SEARXNG" else f"{name}_API_KEY")
    if "execute_code" in agent.tools or "run_command" in agent.tools:
        needs.sandbox |= not (agent.sandbox.wrapper or agent.sandbox.unsafe)
    for value in [*agent.tools, *(getattr(agent, key) for key in FUNCTION_KEYS)]:
        if is_reference(value):
            file, _ = split_reference(str(value))
            needs.code_folders.add(Path(file).resolve().parent)


def _add_scorers(needs: Needs, spec: RunSpec) -> None:
    config = spec.scoring
    entries = list(config.entries or ["default"])
    for task in spec.dataset:
        entries += task.scorers
    for entry in entries:
        by_kind = entry if isinstance(entry, dict) else {entry: {}}
        for kind, given in by_kind.items():
            options = given if isinstance(given, dict) else {}
            if kind == "judge" and ("model" in options or JUDGE in config.models):
                _add_model(needs, config.model(options.get("model", JUDGE), config.origin))
            elif kind in ("default", "expected") and JUDGE in config.models:  # for near misses
                _add_model(needs, config.models[JUDGE])
            elif kind == "hidden_tests":
                sandbox = config.origin.validate(SandboxSettings, options.get("sandbox", {}))
                needs.sandbox |= not (sandbox.wrapper or sandbox.unsafe)


def _add_model(needs: Needs, model: ModelSettings) -> None:
    _add_service(needs, model.base_url, model.api_key_env)
    has_own_key = model.base_url or model.api_key_env or "api_key" in model.params
    if not (has_own_key or model.model == NO_MODEL or model.provider == "local"):
        needs.variables.update(_provider_variables(model))


def _provider_variables(model: ModelSettings) -> list[str]:
    provider = model.provider
    if not provider:
        litellm = load_litellm()
        try:
            provider = litellm.get_llm_provider(model.model)[1]
        except litellm.BadRequestError:
            return _USUAL_KEYS
    provider = provider.removeprefix("text-completion-").removesuffix("_chat")
    return _PROVIDER_VARIABLES.get(provider, [f"{provider.upper()}_API_KEY"])


def _add_service(needs: Needs, url: str | None, variable: str | None) -> None:
    if variable:
        needs.variables.add(variable)
    host = urlsplit(url or "").hostname or ""
    if url and not is_public(host):
        warning = f"The suite calls a server at {host}. Add a step that starts it in CI."
        needs.warnings.append(warning)


def _add_command(needs: Needs, command: Sequence[str] | None, folder: str) -> None:
    if not command:
        return
    folders = {Path(folder).resolve()}
    for word in command:
        if os.path.isfile(Path(folder, word)):  # unlike Path's, this takes a word of any length
            folders.add(Path(folder, word).parent.resolve())
    needs.programs.add(command[0])
    needs.code_folders |= folders
    if not command[0].startswith(("python", "uv", "poetry")):
        needs.node_folders |= folders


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
