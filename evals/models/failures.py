"""Why a request failed, and so whether to send it again or to give the provider up."""

import json
import random
import re
import time
from collections.abc import Container
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from evals.core.events import Cause, ModelCall, Usage
from evals.util.jsontext import JsonObject
from evals.util.text import clip

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_RETRY_AFTER = 600.0

# After this many requests in a row have used up their retries, the provider counts as down.
MOST_FAILURES_IN_A_ROW = 10
# While a provider answers other requests, an unlucky one gets this many times its retries.
RETRY_FACTOR_WHILE_ANSWERING = 3
RETRIES_FOR_A_WRONG_ADDRESS = 2
TEMPORARY = (Cause.RATE_LIMIT, Cause.TRANSIENT, Cause.UNREACHABLE)


class ModelError(Exception):
    def __init__(self, cause: Cause, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after
        self.usage: Usage | None = None
        """What the request used, where it may be billed though it failed."""
        self.written = ""
        """The text of a tool call that the provider refused."""

    @property
    def retryable(self) -> bool:
        return self.cause in TEMPORARY

    def backoff(self, attempt: int) -> float:
        """Return the seconds to wait after an attempt, with jitter so that trials spread out."""
        if self.retry_after is not None:
            return self.retry_after * random.uniform(1, 1.1)
        doubled = FIRST_BACKOFF * 2.0 ** min(attempt - 1, 16)
        return min(doubled, LONGEST_BACKOFF) * random.uniform(0.5, 1)


@dataclass(frozen=True)
class _Rule:
    cause: Cause
    statuses: Container[int]
    words: str = ""
    """A pattern for the body. Providers disagree on statuses, so their words count too."""
    explanation: str = ""
    """What the user is told. `{0}` is the pattern's group that matched."""


_ANY, _CLIENT = range(1000), range(400, 500)
_NO_CREDIT = "The account has no quota or credit left"
_BAD_KEY = "The API key was rejected"
_NO_MODEL = "No such model at this endpoint"
_SAMPLING = "temperature|top_p|top_k|stop|seed|presence_penalty|frequency_penalty|max_tokens"
_REFUSES = r"unsupported (?:parameter|value)s?|unknown parameter|(?:does not|doesn't) support"
REFUSED_PARAM = 'The model refuses "{0}". Remove it from params, as with --set params.{0}=null'

# For the direct path, litellm and the gateway alike. The first rule that fits decides.
_RULES = (
    _Rule(Cause.RATE_LIMIT, [402], r"in[ _-]flight"),  # OpenRouter holds credit for each request
    _Rule(Cause.FATAL, [402], "", _NO_CREDIT),
    _Rule(
        Cause.FATAL,
        _ANY,
        r"insufficient_quota|credit balance is too low|insufficient (?:credits|balance)"
        r"|spend_limit_reached|reached your [\w ]{0,20}API usage limits|billing_hard_limit"
        r"|budget has been exceeded|credit_balance_exhausted|billing_not_active"
        r"|(?:spend_limit|usage_limit|session_budget)_exceeded|usage_limit_reached"
        r"|exceeded its [\w ]{0,20}spending cap|credits are depleted",
        _NO_CREDIT,
    ),
    _Rule(
        Cause.BAD_CALL,
        _ANY,
        r"tool_use_failed|tool call validation failed|MALFORMED_FUNCTION_CALL"
        r"|error parsing tool call|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS",
    ),
    _Rule(  # in the words of Ollama, OpenRouter, llama.cpp (with status 500) and vLLM
        Cause.FATAL,
        _ANY,
        r"does not support tools|no endpoints found that support tool use"
        r"|tools param requires|tool choice requires",
        'The model takes no native tool calls; set "protocol: text"',
    ),
    _Rule(
        Cause.FATAL,
        (400, 404),
        r"(?:use|only supported in|supported only in) (?:the )?(?:/?v1/responses|responses api)",
        'The model needs the Responses API; set "api: responses"',
    ),
    _Rule(Cause.RATE_LIMIT, [429]),
    _Rule(
        Cause.CONTEXT_OVERFLOW,
        _CLIENT,
        r"context[ _]?(?:length|window|size)|prompt is too long|input is too long"
        r"|exceeds the maximum number of tokens|sequence length is greater|maximum model length",
    ),
    _Rule(Cause.TRANSIENT, {408, 409, 498, 499, *range(500, 1000)}),
    _Rule(
        Cause.REFUSAL,
        _CLIENT,
        r"content[ _]?(?:policy|filter|management)|(?:input|prompt) was flagged|flagged_input"
        r"|data_inspection_failed|content exists risk|content violates usage guidelines"
        r"|(?:bio|cyber|misalignment|usage)_policy",
    ),
    _Rule(
        Cause.FATAL,
        (400, 422),
        rf"(?:{_REFUSES})\W{{1,5}}(?:parameters?\W{{1,5}})?({_SAMPLING})\b"
        rf"|\b({_SAMPLING})\W{{1,3}}(?:is deprecated|is not supported|{_REFUSES})",
        REFUSED_PARAM,
    ),
    _Rule(Cause.FATAL, _CLIENT, r"data_residency_mismatch", "The key is for another region"),
    _Rule(Cause.FATAL, (401, 403), "", _BAD_KEY),
    _Rule(
        Cause.FATAL,
        _ANY,
        r"api[ _]key.{0,12}(?:not valid|invalid|expired)|invalid.{0,4}api.key",
        _BAD_KEY,
    ),
    _Rule(Cause.FATAL, {404, 405, *range(400)}, "", _NO_MODEL),
    _Rule(
        Cause.FATAL,
        _ANY,
        r"model_not_found|model_decommissioned|(?:unknown|invalid|no such) model|not a valid model"
        r"|model \S{1,200} (?:does not exist|(?:is |was )?not found)",
        _NO_MODEL,
    ),
)
# Reasons for which a reply with the status 200 ended, and the statuses that they stand for.
_BROKEN_OFF = {
    **dict.fromkeys(("error", "network_error", "malformed_response", "abort"), 502),
    "insufficient_system_resource": 503,
    **dict.fromkeys(
        ("malformed_function_call", "unexpected_tool_call", "too_many_tool_calls"), 400
    ),
    **dict.fromkeys(("other", "image_other", "no_image"), 502),
    "missing_thought_signature": 400,
    "pup_limited_disabled": 403,
}
# An error inside a stream has a code or a type in place of a status. The first that fits decides.
_STATUS_OF_CODE = {
    r"rate_limit|flex_unavailable": 429,
    r"server_error|internal_error|api_error|overloaded|timeout|connection_failed": 502,
    r"authentication_error|permission_error": 401,
    r"billing_error": 402,
    r"\b(?:not_found_error|resource_not_found)": 404,
    r"\bconflict_error": 409,
    r"invalid_|image|request_too_large|max_output_tokens|memory_": 400,
}
_DELAY_IN_BODY = re.compile(r"""retryDelay\W{1,6}([\d.]+)s""")  # Gemini's


def http_failure(status: int, body: str, retry_after: str | None = None) -> ModelError:
    """Read an error response: whether to retry, to stop the run, or to end one trial."""
    message = f"HTTP {status}: {_provider_message(body)}"
    # The words of a task or a model, which the error may quote, must not decide its cause.
    error: JsonObject = {}
    match _document_in(body):
        case {"error": dict(found)}:
            error = found
    written = str(error.pop("failed_generation", ""))
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and "flagged_input" in metadata:
        metadata["flagged_input"] = ""
    cause, explanation = _classify(status, json.dumps(error) if error else body)
    if explanation:
        message = f"{explanation} ({message})"
    delay = _DELAY_IN_BODY.search(body)
    if delay and not retry_after:
        retry_after = delay[1]
    wait = seconds_to_wait(retry_after)
    failure = ModelError(cause, message, wait)
    if failure.retryable and wait and wait > LONGEST_RETRY_AFTER:
        explanation = f"The provider asks for a wait of {wait / 60:.0f} minutes"
        return ModelError(Cause.FATAL, f"{explanation} ({message})")
    failure.written = written
    return failure


def _classify(status: int, text: str) -> tuple[Cause, str]:
    for rule in _RULES:
        if status in rule.statuses and (match := re.search(rule.words, text, re.I)):
            return rule.cause, rule.explanation.format(match[match.lastindex or 0])
    return Cause.REJECTED, ""


def failure_within(document: JsonObject) -> ModelError | None:
    """Find a failure in a response with the status 200, which is how a stream reports one."""
    choice: JsonObject = {}
    match document.get("choices") or document.get("candidates"):
        case [dict(first), *_]:
            choice = first
    fields = choice.get("provider_specific_fields") or {}  # litellm calls such an end "stop"
    given = choice.get("finish_reason") or choice.get("finishReason")
    reason = str(fields.get("native_finish_reason") or given)
    error = document.get("error") or choice.get("error") or fields.get("error")
    if not error and reason.lower() not in _BROKEN_OFF:
        return None
    body = json.dumps({"error": error or f"The reply broke off: {reason}"})
    status = _status_in(error) or _BROKEN_OFF.get(reason.lower())
    if status:
        return http_failure(status, body)
    by_its_words = http_failure(400, body)
    return http_failure(502, body) if by_its_words.cause is Cause.REJECTED else by_its_words


def _status_in(error: object) -> int | None:
    if not isinstance(error, dict):
        return None
    for code in (error.get("status_code"), error.get("code")):
        if isinstance(code, int) and 400 <= code < 600:
            return code
    for name in (error.get("code"), error.get("type")):
        for pattern, status in _STATUS_OF_CODE.items():
            if re.search(pattern, str(name)):
                return status
    return None


def _document_in(body: str) -> object:
    try:
        return json.JSONDecoder().raw_decode(body, body.index("{"))[0]
    except (ValueError, RecursionError):
        return None


def _provider_message(body: str) -> str:
    match _document_in(body):
        case {"error": {"message": str(text)} | str(text)} | {"message": str(text)}:
            return clip(text, 500)
    return clip(body, 500) or "no message"


def seconds_to_wait(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    if re.fullmatch(r"\s*\d+(\.\d+)?\s*", retry_after):
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except ValueError:
        return None


def was_turned_away(status: int, retry_after: float | None) -> bool:
    """Return whether a response says that its request was not handled, and may be sent again.

    A proxy also gives 503 when a server breaks down halfway, but then names no time to come back.
    """
    return status in (425, 429) or (status in (503, 529) and retry_after is not None)


class RetryPolicy:
    """Decides when to retry a request to one endpoint, and when to give the endpoint up."""

    def __init__(self, retries: int) -> None:
        self.stopped: str | None = None
        """Set, to the reason, once no further request can succeed."""
        self._retries = retries
        self._answered_at: float | None = None
        self._failures_in_a_row = 0

    def answered(self, at: float) -> None:
        self._answered_at, self._failures_in_a_row = at, 0

    def failed(self, error: ModelError, call: ModelCall) -> float | None:
        """Return the seconds to wait before a retry, or None. `call` has the previous start."""
        if error.cause is Cause.FATAL:
            self.stopped = str(error)
        if self.stopped or not error.retryable:
            return None
        never_reached = error.cause is Cause.UNREACHABLE and self._answered_at is None
        retries = self._retries
        if never_reached:
            retries = min(retries, RETRIES_FOR_A_WRONG_ADDRESS)
        if self._answered_at and call.started_at and self._answered_at > call.started_at:
            retries *= RETRY_FACTOR_WHILE_ANSWERING
        if call.attempt <= retries:
            return error.backoff(call.attempt)
        self._failures_in_a_row += 1
        if never_reached:
            self.stopped = f"The endpoint cannot be reached ({error})"
        elif self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            self.stopped = f"The provider keeps failing ({error})"
        return None
