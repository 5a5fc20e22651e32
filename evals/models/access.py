"""How a trial reaches its models. A worker's trials go through their session instead."""

import asyncio
from collections.abc import Mapping

from evals.core.events import ModelCall
from evals.core.request import RawRequest, Request
from evals.models.failures import ModelError
from evals.models.model import Attempt, Model

SideResponse = tuple[int, Mapping[str, str], bytes]
"""A status, headers and a body."""


class ModelAccess:
    async def attempt(
        self, model: Model, request: Request, blank: ModelCall, time_left: float
    ) -> Attempt:
        return await model.attempt(request, blank, time_left)

    async def side_request(
        self, model: Model, maker: str, method: str, path: str, raw: RawRequest
    ) -> SideResponse | None:
        """Pass on a request that is no step, such as a moderation. Return None if that fails."""
        if model.forwarder is None:
            return None
        try:
            async with asyncio.timeout(model.settings.request_timeout):
                return await model.forwarder.side_request(maker, method, path, raw)
        except (ModelError, TimeoutError):
            return None
