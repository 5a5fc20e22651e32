"""What a suite needs of the machine that runs it, read from its files. No user's code is loaded."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from evals.config.agent import FUNCTION_KEYS
from evals.config.options import Selection
from evals.config.plan import Plan, make_plan
from evals.config.spec import RunSpec
from evals.config.suite import GateRules
from evals.core.agent import NO_MODEL, Agent, ModelSettings
from evals.core.agent_sections import SandboxSettings
from evals.core.events import JUDGE
from evals.gating.workflow.own_source import is_public
from evals.util.errors import InputError
from evals.util.modules import is_reference, split_reference

_USUAL_KEYS = ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY")
_SANDBOXED_TOOLS = ("execute_code", "run_command")
_OF_THE_MACHINE = ("PATH", "HOME", "LANG", "TMPDIR", "USER", "VIRTUAL_ENV", "CI")


@dataclass
class Needs:
    baseline: Path
    variables: set[str] = field(default_factory=set)
    sandbox: bool = False
    parquet: bool = False
    programs: set[str] = field(default_factory=set)
    code_folders: set[Path] = field(default_factory=set)
    program_folders: set[Path] = field(default_factory=set)
    """Those of the code folders whose programs are not Python."""
    files: set[Path] = field(default_factory=set)
    """The files that name the models."""
    doubts: list[str] = field(default_factory=list)


def needs_of(folder: Path) -> Needs:
    try:
        return _needs(make_plan(Selection(suite=folder)))
    except InputError as error:
        doubt = (
            f"The workflow guesses at the keys and the sandbox, as the suite has a fault: {error}"
        )
        return Needs(folder / GateRules().baseline, set(_USUAL_KEYS), sandbox=True, doubts=[doubt])


def _needs(plan: Plan) -> Needs:
    needs = Needs(plan.suite.baseline_path, parquet=".parquet" in str(plan.suite.settings.datasets))
    for spec in plan.specs:
        _add_agent(needs, spec.agent.checked())
        _add_scorers(needs, spec)
        named = (plan.suite.path, spec.source and spec.source.agent)
        needs.files |= {Path(name) for name in named if isinstance(name, str | Path)}
    names = (name for name in needs.variables if name.isascii() and name.isidentifier())
    needs.variables = set(names).difference(_OF_THE_MACHINE)
    return needs


def _add_agent(needs: Needs, agent: Agent) -> None:
    if agent.model == NO_MODEL and not (agent.url or agent.base_url or agent.api_key_env):
        needs.variables.update(_USUAL_KEYS)
        needs.doubts.append(
            f"{agent.name} brings its own model, so set only the keys that it uses."
        )
    for model in filter(None, [agent, agent.user_model]):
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
    if any(tool in _SANDBOXED_TOOLS for tool in agent.tools):
        needs.sandbox |= _is_bubblewrap(agent.sandbox)
    for value in [*agent.tools, *(getattr(agent, key) for key in FUNCTION_KEYS)]:
        if is_reference(value):
            needs.code_folders.add(Path(split_reference(str(value))[0]).resolve().parent)


def _add_scorers(needs: Needs, spec: RunSpec) -> None:
    config = spec.scoring
    own = (entry for task in spec.dataset for entry in task.scorers)
    for kind, options in _kinds([*config.entries, *own]):
        if kind == "judge" and ("model" in options or JUDGE in config.models):
            _add_model(needs, config.model(options.get("model", JUDGE), config.origin))
        elif kind == "hidden_tests":
            sandbox = config.origin.validate(SandboxSettings, options.get("sandbox", {}))
            needs.sandbox |= _is_bubblewrap(sandbox)


def _kinds(entries: Sequence[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in entries:
        for kind, options in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            yield kind, options if isinstance(options, dict) else {}


def _add_model(needs: Needs, model: ModelSettings) -> None:
    _add_service(needs, model.base_url, model.api_key_env)
    has_own_way = model.base_url or model.api_key_env or "api_key" in model.params
    if not (has_own_way or model.model == NO_MODEL or model.provider == "local"):
        needs.variables.update(_provider_variables(model))


def _provider_variables(model: ModelSettings) -> list[str]:
    from evals.models.via_litellm import load_litellm

    litellm = load_litellm()
    with mock.patch.dict(os.environ, clear=True):  # it names only what is not set
        missing: list[str] = litellm.validate_environment(model.model)["missing_keys"]
    return missing or ([f"{model.provider.upper()}_API_KEY"] if model.provider else [*_USUAL_KEYS])


def _add_service(needs: Needs, url: str | None, variable: str | None) -> None:
    needs.variables.update([variable] if variable else [])
    if url and not is_public(host := urlsplit(url).hostname or ""):
        needs.doubts.append(f"The suite calls a server at {host}. Add a step that starts it in CI.")


def _add_command(needs: Needs, command: Sequence[str] | None, folder: str) -> None:
    if command:
        scripts = (Path(folder, word) for word in command)
        found = [Path(folder), *(path.parent for path in scripts if os.path.isfile(path))]
        folders = {place.resolve() for place in found}
        needs.programs.add(command[0])
        needs.code_folders |= folders
        if not command[0].startswith(("python", "uv", "poetry")):
            needs.program_folders |= folders


def _is_bubblewrap(sandbox: SandboxSettings) -> bool:
    return not (sandbox.wrapper or sandbox.unsafe)
