"""An agent's keys as they were written, and the changes that flags and suites make."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from evals.core.agent import OWN_AGENT_KEYS, Agent, Role
from evals.core.model_settings import (
    KEYS_OF_A_MODEL,
    KEYS_OF_A_PROVIDER,
    NO_MODEL,
    ModelSettings,
    provider_of,
)
from evals.util.errors import InputError
from evals.util.files import beside, read_text
from evals.util.jsontext import JsonObject
from evals.util.modules import relocated
from evals.util.origin import Origin
from evals.util.text import encodable
from evals.util.yamltext import parse_yaml, read_yaml

_ENDPOINT_KEYS = ("base_url", "api_key_env")
FUNCTION_KEYS = ("tools", "entry", "environment", "output_schema")
"""The keys that take `file.py:function`, or from Python the function itself."""
_REPLACES = {"prompt": "prompt_file", "prompt_file": "prompt"}
_KEY_OF_A_ROLE = re.compile(r"roles\.([^.]+)\.(.+)")


@dataclass(frozen=True)
class AgentConfig:
    data: JsonObject
    """With paths as seen from the working directory."""
    origin: Origin

    @classmethod
    def read(cls, path: Path) -> Self:
        document = read_yaml(path)
        config = cls.written(document.data, document.origin, path.parent)
        return replace(config, data={"name": path.stem, **config.data})

    @classmethod
    def written(cls, data: Any, origin: Origin, folder: Path) -> Self:
        """Take the keys of an agent that was written in a file in `folder`."""
        if not isinstance(data, dict):
            raise origin.error('an agent is a mapping of keys, starting with "model: ...".')
        given = {key: value for key, value in data.items() if value is not None}
        if "command" in given:
            given = {"folder": ".", **given}
        return cls({key: with_paths(key, value, folder) for key, value in given.items()}, origin)

    @classmethod
    def of(cls, agent: Agent) -> Self:
        data = agent.model_dump(exclude_unset=True, exclude=set(FUNCTION_KEYS))
        data |= {key: getattr(agent, key) for key in FUNCTION_KEYS}
        return cls.written(data, Origin(f'the agent "{agent.name}"'), Path())

    def checked(self) -> Agent:
        return self.origin.validate(Agent, self.data)

    def with_prompts_read(self) -> Self:
        agent = self.checked()
        data = _with_prompt_read(self.data, agent, self.origin)
        if agent.roles:
            data["roles"] = {
                name: _with_prompt_read(role.model_dump(), role, self.origin.at("roles", name))
                for name, role in agent.roles.items()
            }
        return replace(self, data=data)

    def role(self, name: str, origin: Origin) -> Self:
        """Return a role's keys, to be changed like an agent's. `origin` is what asks for it."""
        roles = self.data.get("roles")
        keys = roles.get(name, {}) if isinstance(roles, dict) else {}
        if not isinstance(keys, dict):
            raise origin.error(f'the role "{name}" must be a mapping of keys to values.')
        return replace(self, data=keys, origin=origin)

    def with_model(self, name: str, entry: ModelSettings | None, origin: Origin) -> Self:
        """Change the model, and drop the settings that belong to the old one, such as its key."""
        old = str(self.data.get("model", name))
        dropped: tuple[str, ...] = ()
        if entry or provider_of(name) != provider_of(old):
            dropped = KEYS_OF_A_PROVIDER
        elif name != old:
            dropped = KEYS_OF_A_MODEL
        new: JsonObject = entry.model_dump(exclude_unset=True) if entry else {"model": name}
        if "params" in new and isinstance(self.data.get("params"), dict):
            new["params"] = self.data["params"] | new["params"]
        config = replace(self, data={k: v for k, v in self.data.items() if k not in dropped})
        if "base_url" in dropped and self.data.get("roles"):
            new["roles"] = self._roles_with_their_endpoints()
        if "base_url" in dropped or self.data.get("model", NO_MODEL) == NO_MODEL:
            new |= self._endpoint_of_embeddings()
        for key, value in new.items():
            config = config.with_value(key, value, origin.at(key))
        return config

    def _roles_with_their_endpoints(self) -> JsonObject:
        """Return the roles. One with a model of its own is given the endpoint that it has today."""
        agent = self.checked()
        roles = {}
        for name, role in (agent.roles or {}).items():
            roles[name] = role.model_dump()
            if "model" in roles[name]:
                roles[name] |= role.model_within(agent).model_dump(include={"api", *_ENDPOINT_KEYS})
        return roles

    def _endpoint_of_embeddings(self) -> JsonObject:
        """Return the keys that keep an own agent's embeddings where they go with today's model."""
        is_own_agent = any(self.data.get(key) for key in OWN_AGENT_KEYS)
        model = str(self.data.get("model", NO_MODEL))
        format = None if model == NO_MODEL else provider_of(model)
        if not is_own_agent or format not in (None, "openai", "gemini"):
            return {}
        embeddings = self.data.get("embeddings", {})
        if not isinstance(embeddings, dict) or any(key in embeddings for key in _ENDPOINT_KEYS):
            return {}
        keys = {f"embeddings.{key}": self.data[key] for key in _ENDPOINT_KEYS if key in self.data}
        return {**keys, "embeddings.format": format} if keys else {}

    def with_value(self, dotted: str, value: Any, origin: Origin) -> Self:
        """Set a key. None removes it, so that its default applies."""
        # What follows "tool_descriptions." is one key, since it may be `tool.parameter`.
        keys = dotted.split(".", 1 if dotted.startswith("tool_descriptions.") else -1)
        data = {k: v for k, v in self.data.items() if k != _REPLACES.get(dotted)}
        with origin.blamed():
            data = _assigned(data, keys, value)
        blamed_keys = keys if keys[0] in self.data else keys[:1]
        return replace(self, data=data, origin=self.origin.overridden(tuple(blamed_keys), origin))


def split_role(dotted: str) -> tuple[str | None, str]:
    """Split `roles.guard.model` into the role and its key. An agent's own key has no role."""
    match = _KEY_OF_A_ROLE.fullmatch(dotted)
    return (match[1], match[2]) if match else (None, dotted)


def _with_prompt_read(data: JsonObject, settings: Agent | Role, origin: Origin) -> JsonObject:
    with origin.at("prompt_file").blamed():
        prompt = read_text(Path(settings.prompt_file)) if settings.prompt_file else settings.prompt
    data = {key: value for key, value in data.items() if key != "prompt_file"}
    return {**data, "prompt": encodable(prompt.strip())}


def with_paths(key: str, value: Any, folder: Path) -> Any:
    """Make the paths in a key's value relative to the working directory, and not to `folder`."""
    _, key = split_role(key)
    if key.partition(".")[0] == "roles" and isinstance(value, dict):
        return {name: with_paths(f"{key}.{name}", item, folder) for name, item in value.items()}
    match key, value:
        case ("prompt_file", str() | os.PathLike()) | ("search.folder" | "folder", str()):
            return str(beside(folder, value))
        case "tools", str():
            return [relocated(value, folder)]
        case "tools", list():
            return [relocated(tool, folder) for tool in value]
        case "files", str():
            return [str(beside(folder, value))]
        case "files", list() if all(isinstance(name, str) for name in value):
            return [str(beside(folder, name)) for name in value]
        case "entry" | "environment" | "output_schema", str():
            return relocated(value, folder)
        case "search", {"folder": str(path)}:
            return {**value, "folder": str(beside(folder, path))}
        case "mcp", dict():
            return [_server_with_folder(value, folder)]
        case "mcp", list():
            return [_server_with_folder(server, folder) for server in value]
        case "model", str() if value.startswith("local/"):
            weights = beside(folder, value.removeprefix("local/"))
            return f"local/{weights}" if weights.is_dir() else value
    return value


def _server_with_folder(server: Any, folder: Path) -> Any:
    if not isinstance(server, dict):
        return server
    return {**server, "folder": str(beside(folder, str(server.get("folder", "."))))}


def parse_setting(setting: str) -> tuple[str, Any]:
    """Read `KEY=VALUE` from the command line. The value is YAML, unless the key takes text."""
    key, separator, text = setting.partition("=")
    if not separator or not key.strip():
        raise InputError(f'--set takes KEY=VALUE, such as params.temperature=0, not "{setting}".')
    _, name = split_role(key)
    is_prose = name in ("prompt", "name", "match") or name.startswith("tool_descriptions.")
    if is_prose and not (text == "null" or text.startswith(("'", '"'))):
        return key, text
    return key.strip(), parse_yaml(text, f"--set {key}").data


def _assigned(data: Any, keys: list[str], value: Any) -> JsonObject:
    if not isinstance(data, dict):
        raise InputError(f'cannot set "{keys[0]}" inside a value that is not a mapping.')
    if len(keys) > 1:
        inner = data.get(keys[0])
        section = inner if isinstance(inner, dict | str) else {}  # `true` means its defaults
        return {**data, keys[0]: _assigned(section, keys[1:], value)}
    if value is None:
        return {key: item for key, item in data.items() if key != keys[0]}
    return {**data, keys[0]: value}
