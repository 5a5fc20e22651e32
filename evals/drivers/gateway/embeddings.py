"""Serving embeddings. Each request is a model call of its trial, but no step."""

from dataclasses import replace

from aiohttp import web

from evals.core.events import EMBEDDING, Cause, ModelCall, Source
from evals.core.messages import Message
from evals.core.request import Frame, RawRequest
from evals.core.trace import BadSetup, TrialEnded, stop_reason_of
from evals.drivers.gateway.caller import Caller, OwnRefusal, error_body, refusal
from evals.drivers.supervisor import Supervisor
from evals.models.embeddings import FORMATS, VECTORS
from evals.models.failures import TEMPORARY
from evals.models.wire.format import BAD_SHAPE
from evals.models.wire.stored import sent_json
from evals.util import jsontext
from evals.util.errors import InputError, describe
from evals.util.jsontext import JsonObject


async def serve_embedding(
    caller: Caller, name: str, in_path: JsonObject, raw: RawRequest
) -> web.Response:
    """Answer a request in the format of this name. `in_path` has the keys that its path gives."""
    try:
        body = jsontext.parse_unchanged(raw.data or b"") | in_path
        FORMATS[name].read_inputs(body)
    except BAD_SHAPE as error:
        return OwnRefusal(400, f"This is no request for embeddings: {describe(error)}")
    try:
        call = await caller.embed(name, replace(raw, body=body))
    except TrialEnded as ending:
        return refusal(400, f"evals has ended this trial: {ending}")
    if call.message:
        return web.json_response(text=call.message.document[VECTORS])
    problem = call.error or ""
    if call.cause not in TEMPORARY:
        return refusal(400, problem)
    status = 429 if call.cause is Cause.RATE_LIMIT else 502
    if call.attempt > 1:  # we have already retried
        return refusal(status, problem)
    return web.json_response(error_body(problem), status=status)


async def ask_for_embedding(supervisor: Supervisor, name: str, raw: RawRequest) -> ModelCall:
    """Make the call, after the last step that has a reply. Raises TrialEnded."""
    trial = supervisor.trial
    try:
        model = trial.agent.embedding_model(FORMATS[name].maker)
    except InputError as error:
        raise BadSetup(f"The agent asked for embeddings, but {error}") from error
    digest = jsontext.digest(raw.body)
    sent = sent_json(raw.body, {}, None, {}) | {"digest": digest}
    asked = [Message("user", digest)]
    supervisor.failed_calls.begin(asked)
    call = await trial.ask_with(Frame(name), (), supervisor.step, EMBEDDING, raw, sent, model=model)
    if call.message:
        return call
    supervisor.failed_calls.add(asked, call)
    is_not_recorded = call.source is Source.REPLAY and not call.is_final
    if call.cause is Cause.OUT_OF_TIME or is_not_recorded:
        raise TrialEnded(stop_reason_of(call), call.error)
    if model.stopped:
        raise BadSetup(f"The embeddings of {call.model} failed. {model.stopped}")
    return call
