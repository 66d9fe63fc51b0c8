"""A model that asks others when the first is down."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.core.model import ModelProfile, ModelRequest, Reply, ToolsUnsupported
from askhop.models import OnText, Stop
from askhop.models.errors import ModelUnavailable
from askhop.models.quota import QuotaModel

log = logging.getLogger(__name__)

REST_SECONDS = 60
# How long a busy server is waited for while there is another to ask.
WAIT_SECONDS = 15


@dataclass(frozen=True)
class FallbackModel:
    models: Sequence[QuotaModel]

    async def profile(self) -> ModelProfile:
        return await self.models[0].profile()

    async def complete(self, request: ModelRequest, stop: Stop | None = None, watch: OnText | None = None) -> Reply:
        first = self.models[0]
        errors: dict[QuotaModel, Exception] = {}
        # One that has just failed goes last, so that each call does not wait for it again.
        order = sorted(self.models, key=lambda model: model.client.resting_until > time.monotonic())
        for model in order:
            try:
                wait_seconds = None if model is order[-1] else WAIT_SECONDS
                reply = await model.complete(request, stop, watch, wait_seconds=wait_seconds)
            except ToolsUnsupported as error:
                if model is first:
                    raise
                errors[model] = error
            except ModelUnavailable as failure:
                log.warning("The model %s failed: %s", model.client.settings.name, failure.key)
                errors[model], model.client.resting_until = failure, time.monotonic() + REST_SECONDS
            else:
                return replace(reply, used_fallback_model=model is not first)
        # A model that takes no tools can still answer, if the caller asks again without them.
        raise next((error for error in errors.values() if isinstance(error, ToolsUnsupported)), errors[first])
