"""Keeping credentials out of everything that is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from evals.secrets.credentials import is_distinctive, is_path
from evals.secrets.search import HIDDEN as HIDDEN
from evals.secrets.search import Context, SecretSearch

Value = TypeVar("Value")

HIDE, SHOW = "EVALS_HIDE", "EVALS_SHOW"
"""These list the variables to treat as credentials, and those not to."""

_CONVERSATION_KEYS = (
    *("messages", "input", "system", "instructions", "prompt"),
    *("contents", "systemInstruction", "system_instruction"),
)
_SHORTEST_HIDDEN_IN_ERRORS = 4
_MOST_ESCAPINGS = 4  # two by a tool, one by a model's call, and one by our own files


def without_secrets(value: Value, known: Iterable[str] = ()) -> Value:
    """Copy a text or a JSON value, with the mark HIDDEN in place of each credential.

    A credential is told by its name or its form, or is one of `known` or of the environment's.
    Under `env`, `command`, `body` and `url`, whatever looks random is hidden too, and under
    `headers` every value. Hiding a second time changes nothing.
    """
    search = SecretSearch()
    copied = search.copy(value)
    distinctive = filter(is_distinctive, [*known, *search.found])
    secrets = spellings_of([*distinctive, *environment_secrets()])
    return _hide_throughout(copied, secrets)  # type: ignore[no-any-return]


def request_without_secrets(body: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a request to a model. What was said in it is the trace, and is left to the writer."""
    return {**body, **without_secrets(request_settings(body))}


def request_settings(body: Mapping[str, Any]) -> dict[str, Any]:
    """Return all of a request to a model but the conversation."""
    return {key: value for key, value in body.items() if key not in _CONVERSATION_KEYS}


def secrets_in(value: Any, context: Context = Context.SETTING) -> list[str]:
    """List the credentials inside a text or a JSON value."""
    search = SecretSearch()
    search.copy(value, context=context)
    return list(dict.fromkeys(search.found))


def environment_secrets() -> dict[str, str]:
    """Return the credentials that the environment holds, each with the name of its variable."""
    return secrets_in_variables(os.environ)


def secrets_in_variables(variables: Mapping[str, str]) -> dict[str, str]:
    added, exempt = listed_variables(HIDE), listed_variables(SHOW)
    secrets: dict[str, str] = {}
    for name, value in variables.items():
        if name in exempt:
            continue
        secrets |= dict.fromkeys(_secrets_in_variable(name, value), name)
        if value and name in added:
            secrets[value] = name
    return secrets


def listed_variables(setting: str) -> list[str]:
    return re.findall(r"\w+", os.environ.get(setting, ""))


def spellings_of(secrets: Iterable[str]) -> list[str]:
    """List each secret as it is, and as JSON, Python and URLs write it."""
    spellings: list[str] = []
    for secret in dict.fromkeys(secrets):
        spellings += _spellings(secret)
    return spellings


def hide(text: str, spellings: Iterable[str]) -> str:
    """Replace exactly these texts, the longest first, as one may hold another."""
    present = [spelling for spelling in spellings if spelling in text]
    for spelling in sorted(present, key=len, reverse=True):
        text = text.replace(spelling, HIDDEN)
    return text


def hide_in_error(text: str, secrets: Iterable[str]) -> str:
    """Hide credentials in an error, even short or unknown ones, since errors echo requests."""
    known = [*secrets, *environment_secrets()]
    text = hide(text, spellings_of(one for one in known if len(one) >= _SHORTEST_HIDDEN_IN_ERRORS))
    return SecretSearch().copy_text(text, Context.FORWARDED)


@lru_cache(maxsize=1024)
def _secrets_in_variable(name: str, value: str) -> list[str]:
    if is_path(value):
        return []
    return list(filter(is_distinctive, secrets_in({name.upper(): value})))


@lru_cache(maxsize=1024)
def _spellings(secret: str) -> frozenset[str]:
    data = secret.encode(errors="replace")
    encoded = {quote(data), quote(data, safe=""), quote_plus(data), quote(data, safe="!'()*")}
    spellings = {secret, repr(secret)[1:-1], *encoded}
    spellings.add(json.dumps(secret)[1:-1].replace("/", r"\/"))
    for _ in range(_MOST_ESCAPINGS):
        for spelling in list(spellings):
            spellings.add(json.dumps(spelling)[1:-1])
            spellings.add(json.dumps(spelling, ensure_ascii=False)[1:-1])
    return frozenset(spellings)


def _hide_throughout(value: Any, spellings: list[str]) -> Any:
    if not spellings:
        return value
    if isinstance(value, dict):
        return {key: _hide_throughout(item, spellings) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide_throughout(item, spellings) for item in value]
    return hide(value, spellings) if isinstance(value, str) else value
