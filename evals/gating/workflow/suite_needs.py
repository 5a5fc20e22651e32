"""What a suite needs of the machine that runs it, read from its files. No user's code is loaded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from evals.config.agent import FUNCTION_KEYS
from evals.config.options import Selection
from evals.config.plan import Plan, make_plan
from evals.config.spec import RunSpec
from evals.config.suite import GateRules
from evals.core.agent import NO_MODEL, Agent, ModelSettings
from evals.core.agent_sections import SandboxSettings
from evals.core.events import JUDGE
from evals.gating.workflow.evals_source import is_public
from evals.models.via_litellm import load_litellm
from evals.util.errors import InputError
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
    _add_model(needs, agent)
    if agent.user_model:
        _add_model(needs, agent.user_model)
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
        _add_sandbox(needs, agent.sandbox)
    for value in [*agent.tools, *(getattr(agent, key) for key in FUNCTION_KEYS)]:
        if is_reference(value):
            file, _ = split_reference(str(value))
            needs.code_folders.add(Path(file).resolve().parent)


def _add_scorers(needs: Needs, spec: RunSpec) -> None:
    config = spec.scoring
    entries = list(config.entries)
    for task in spec.dataset:
        entries += task.scorers
    for entry in entries:
        by_kind = entry if isinstance(entry, dict) else {entry: {}}
        for kind, given in by_kind.items():
            options = given if isinstance(given, dict) else {}
            if kind == "judge" and ("model" in options or JUDGE in config.models):
                _add_model(needs, config.model(options.get("model", JUDGE), config.origin))
            elif kind == "hidden_tests":
                sandbox = config.origin.validate(SandboxSettings, options.get("sandbox", {}))
                _add_sandbox(needs, sandbox)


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


def _add_sandbox(needs: Needs, sandbox: SandboxSettings) -> None:
    if not (sandbox.wrapper or sandbox.unsafe):
        needs.sandbox = True
