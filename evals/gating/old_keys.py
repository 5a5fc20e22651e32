"""The old agent's settings, with the keys that a baseline leaves out, and no key misdirected."""

import contextlib
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from evals.config.agent import FUNCTION_KEYS, AgentConfig
from evals.config.sources import agent_from
from evals.config.spec import RunSpec
from evals.config.stored import filled
from evals.config.suite import empty_suite, load_suite
from evals.core.agent import Agent
from evals.core.model_settings import NO_MODEL, ModelSettings
from evals.models.embeddings import embedding_settings
from evals.secrets import secrets_in
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject


def with_keys(old: AgentConfig, today: RunSpec, folder: Path) -> AgentConfig:
    """Fill in what was hidden, from the agent's file in this folder and else from today's agent.

    Raises InputError if the old agent would send one of today's keys to another address.
    """
    now, data = today.agent.checked(), old.data
    with contextlib.suppress(InputError):  # the file may have had another name
        data = filled(data, _values(_written_in(folder, today)))
    agent = replace(old, data=filled(data, _values(now)))
    _check_addresses(agent.checked(), now)
    return agent


def _written_in(folder: Path, today: RunSpec) -> Agent:
    source = today.source
    if source and isinstance(source.agent, str):
        return agent_from(str(folder / source.agent), empty_suite()).checked()
    if source and source.suite:
        return agent_from(source.agent, load_suite(folder / source.suite)).checked()
    return today.agent.checked()


def _values(agent: Agent) -> JsonObject:
    functions = {key: getattr(agent, key) for key in FUNCTION_KEYS}
    return agent.model_dump(exclude=set(FUNCTION_KEYS)) | functions


def _check_addresses(old: Agent, now: Agent) -> None:
    todays = _keys_by_address(now)
    in_use = set().union(*todays.values())
    for address, keys in _keys_by_address(old).items():
        misdirected = keys & (in_use - todays.get(address, set()))
        # The gateway passes on whatever key such an agent finds for itself.
        brings_own_key = old.model == NO_MODEL and not old.api_key_env and address not in todays
        if misdirected or (brings_own_key and address == _address(old)):
            raise InputError(f"it would send today's key to its old endpoint, {address}")


def _keys_by_address(agent: Agent) -> dict[str, set[str]]:
    keys: dict[str, set[str]] = defaultdict(set)
    for_embeddings = [embedding_settings(agent, "openai")] if agent.embeddings else []
    for model in [*agent.models, *for_embeddings]:
        usual = "" if model.base_url else f"{model.provider.upper()}_API_KEY"
        keys[_address(model)].add(os.environ.get(model.api_key_env or usual, ""))
        keys[_address(model)].update(secrets_in({"url": model.base_url, "params": model.params}))
    for server in agent.mcp:
        if server.url:
            keys[_host(server.url)].add(os.environ.get(server.token_env or "", ""))
            keys[_host(server.url)].update(secrets_in({"url": server.url}))
    return {address: found - {""} for address, found in keys.items()}


def _address(model: ModelSettings) -> str:
    return _host(model.base_url) if model.base_url else model.provider or "its provider"


def _host(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
