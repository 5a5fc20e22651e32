"""Each code that the providers' SDKs list has its cause, in a stream as in a response."""

import json
from typing import get_args

import pytest

from evals.core.events import Cause
from evals.models.failures import failure_within, http_failure
from evals.models.wire import WIRES

NO_CREDIT = """credit_balance_exhausted billing_not_active usage_limit_exceeded billing_error
    session_budget_exceeded project_spend_limit_exceeded organization_spend_limit_exceeded
    organization_usage_limit_exceeded api_key_spend_limit_exceeded enforced_spend_limit_reached"""
CODES = {
    Cause.FATAL: f"""{NO_CREDIT} authentication_error permission_error not_found_error
        resource_not_found data_residency_mismatch""",
    Cause.RATE_LIMIT: "rate_limit_exceeded rate_limit_error flex_unavailable",
    Cause.CONTEXT_OVERFLOW: "context_length_exceeded",
    Cause.REFUSAL: """bio_policy cyber_policy misalignment_policy_violation
        image_content_policy_violation""",
    Cause.TRANSIENT: """server_error server_overloaded internal_error api_error overloaded_error
        vector_store_timeout request_timeout timeout_error connection_failed conflict_error
        sandbox_error executor_version_incompatible active_turn_not_steerable""",
    Cause.REJECTED: """invalid_prompt invalid_request invalid_request_error max_output_tokens
        invalid_image invalid_image_format invalid_base64_image invalid_image_url image_too_large
        image_too_small image_parse_error invalid_image_mode image_file_too_large empty_image_file
        unsupported_image_media_type failed_to_download_image image_file_not_found
        memory_precondition_failed_error memory_path_conflict_error""",
}
CAUSES = {code: cause for cause, codes in CODES.items() for code in codes.split()}


def cause_in_stream(wire, event):
    return failure_within(WIRES[wire].assemble([event])).cause


def test_every_code_of_the_sdks_is_listed_here():
    # Here, so that only the worker that runs this test waits for the SDKs.
    from anthropic.types.shared import ErrorType
    from openai.types.beta.session_turn_error import SessionTurnError
    from openai.types.responses import ResponseError

    listed = set(get_args(ErrorType))
    for error in (ResponseError, SessionTurnError):
        listed.update(get_args(error.model_fields["code"].annotation))
    assert listed - CAUSES.keys() == set()


def test_each_code_has_its_cause_in_every_stream():
    for code, cause in CAUSES.items():
        error = {"code": code, "message": "No."}
        events = [
            ("responses", {"type": "response.failed", "response": {"error": error}}),
            ("responses", {"type": "error", **error}),
            ("messages", {"type": "error", "error": {"type": code, "message": "No."}}),
            ("chat", {"error": error}),
        ]
        assert [cause_in_stream(*event) for event in events] == [cause] * 4, code


@pytest.mark.parametrize("status", [400, 403, 429])
def test_exhausted_credit_is_not_retried_whatever_its_status(status):
    for code in NO_CREDIT.replace("billing_error", "").split():
        failure = http_failure(status, json.dumps({"error": {"code": code}}))
        assert (failure.cause, "no quota or credit" in str(failure)) == (Cause.FATAL, True), code


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"error": {"message": "The prompt is too long."}}, Cause.CONTEXT_OVERFLOW),
        ({"error": {"message": "Something broke."}}, Cause.TRANSIENT),
        ({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}, Cause.RATE_LIMIT),
        ({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, Cause.BAD_CALL),
        ({"candidates": [{"finishReason": "OTHER"}]}, Cause.TRANSIENT),
    ],
)
def test_a_failure_without_a_code_is_read_by_its_words_or_its_ending(event, cause):
    assert cause_in_stream("gemini", event) is cause
