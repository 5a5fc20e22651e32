"""Where requests go, and the credentials that go with them."""

import base64
import os
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from evals.core.agent import ModelSettings
from evals.core.errors import InputError
from evals.core.secrets import secrets_in


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str | None
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)
    """All that must be hidden if the provider echoes it."""

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        url, key = settings.base_url, _key(settings)
        headers = {k: str(v) for k, v in settings.params.get("extra_headers", {}).items()}
        if url and "@" in (parts := urlsplit(url)).netloc:
            login, _, host = parts.netloc.rpartition("@")
            url = parts._replace(netloc=host).geturl()
            if not key:
                headers["Authorization"] = (
                    f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
                )
        given = {
            "url": settings.base_url,
            "params": settings.params,
            "key": key,
            "headers": headers,
        }
        return cls(url, key, headers, list(secrets_in(given)))


def _key(settings: ModelSettings) -> str | None:
    if settings.api_key_env is None:
        return str(settings.params.get("api_key") or "") or None
    if key := os.environ.get(settings.api_key_env, "").strip():
        return key
    raise InputError(
        f"the API key is missing. Set {settings.api_key_env} in the environment or in .env."
    )
