"""An `openai/` model with no `base_url`: OpenAI's variables, parameters and prices."""

import os
import re
from dataclasses import replace

from yarl import URL

from evals.core.model_settings import ModelSettings
from evals.models.catalog import listing_of
from evals.models.direct import DirectTransport
from evals.models.pricing import cost_of
from evals.models.transport import Endpoint, OnProgress, Response, missing_key
from evals.traces.usage import usage_in
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject

_DEFAULT_URL = "https://api.openai.com/v1"
_HEADER_VARIABLES = {
    "OpenAI-Organization": ("OPENAI_ORGANIZATION", "OPENAI_ORG_ID"),
    "OpenAI-Project": ("OPENAI_PROJECT_ID",),
}
# The key, in litellm's list, of the factor by which a regional host costs more.
_SURCHARGES = {
    "eu.api.openai.com": "regional_processing_uplift_multiplier_eu",
    "us.api.openai.com": "regional_processing_uplift_multiplier_us",
    "gov.api.openai.com": "fedramp_uplift_multiplier",
}
_GPT_VERSION = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?=[.-]|$)")


class OpenAITransport(DirectTransport):
    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        endpoint = _endpoint_from_environment(settings, endpoint)
        super().__init__(settings, endpoint)
        self._host = URL(endpoint.url or "").host or ""
        # A fine-tuned model, ft:BASE:OWNER:SUFFIX:ID, is listed as ft:BASE.
        self._listing = listing_of(":".join(settings.model.split(":")[:2]))
        is_listed = listing_of(settings.model).is_listed
        self._has_usual_price = is_listed and self._host not in _SURCHARGES
        match = _GPT_VERSION.match(self.model)
        self._version = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
        self._is_reasoning_model = self._version >= (5, 0) or bool(
            self._listing.entry.get("supports_reasoning")
        )

    def uses_responses(self, body: JsonObject) -> bool:
        """Choose Responses where OpenAI refuses the request in Chat, by litellm's rules."""
        if self.api:
            return self.api == "responses"
        entry = self._listing.entry
        endpoints = entry.get("supported_endpoints") or ["/v1/chat/completions"]
        if entry.get("mode") == "responses" or "/v1/chat/completions" not in endpoints:
            return True
        effort = body.get("reasoning_effort")
        if isinstance(effort, dict):  # such as {effort: low, summary: auto}
            return True
        # From GPT-5.4 on, Chat takes tools only while the model does not reason.
        if not body.get("tools") or self._version < (5, 4):
            return False
        if effort is not None:
            return bool(effort != "none")
        reasons_unasked = (
            self._version >= (5, 6) and entry.get("default_reasoning_effort") != "none"
        )
        # Another host, named in OPENAI_BASE_URL, may not serve Responses at all.
        return reasons_unasked and f".{self._host}".endswith(".api.openai.com")

    async def send(self, body: JsonObject, on_progress: OnProgress) -> Response:
        body = {key: value for key, value in body.items() if value is not None}
        if self._is_reasoning_model and "max_tokens" in body and "messages" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        response = await super().send(body, on_progress)
        completion = response.body
        if body.get("service_tier") and not completion.get("service_tier"):
            completion = {**completion, "service_tier": body["service_tier"]}
        return Response(completion, self._special_cost(completion))

    def _special_cost(self, completion: JsonObject) -> float | None:
        """Price a reply of a region, an unlisted name, or with charges. None for any other."""
        usage = usage_in(completion)
        if self._has_usual_price and not usage.charges:  # a translation would lose them
            return None
        listing = self._listing
        if not listing.is_listed:
            listing = listing_of(f"openai/{completion.get('model')}")
        cost = cost_of(usage, listing)
        if cost and self._host in _SURCHARGES:
            cost *= listing.entry.get(_SURCHARGES[self._host], 1)
        return cost


def _endpoint_from_environment(settings: ModelSettings, given: Endpoint) -> Endpoint:
    key = given.key or _first_variable("OPENAI_API_KEY")
    if not key:
        raise missing_key(settings.model, ["OPENAI_API_KEY"])
    url = _first_variable("OPENAI_BASE_URL", "OPENAI_API_BASE") or _DEFAULT_URL
    try:
        ModelSettings(model=settings.model, base_url=url)
    except ValueError:
        raise InputError(
            f"OPENAI_BASE_URL or OPENAI_API_BASE must be a URL such as {_DEFAULT_URL}."
        ) from None
    endpoint = Endpoint.of(settings.model_copy(update={"base_url": url}))
    headers = {}
    for header, names in _HEADER_VARIABLES.items():
        if value := _first_variable(*names):
            headers[header] = value
    return replace(endpoint, key=key, headers=headers | endpoint.headers)


def _first_variable(*names: str) -> str:
    values = (os.environ.get(name, "").strip() for name in names)
    return next(filter(None, values), "")
