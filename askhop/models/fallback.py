"""A model that asks others when the first is down."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.locales.catalogue import Failure
from askhop.models import Stop, Watch
from askhop.models.quota import QuotaModel
from strategies.model import ModelProfile, ModelRequest, Reply

log = logging.getLogger(__name__)

# A request that one server refuses for what it holds, another would refuse too.
OUTAGES = {"model_down", "model_busy", "model_slow", "model_broken", "model_credit", "model_key", "model_unknown"}
REST_SECONDS = 60


@dataclass(frozen=True)
class FallbackModel:
    models: Sequence[QuotaModel]

    async def profile(self) -> ModelProfile:
        return await self.models[0].profile()

    async def complete(self, request: ModelRequest, stop: Stop | None = None, watch: Watch | None = None) -> Reply:
        failures: dict[QuotaModel, Failure] = {}
        # One that has just failed goes last, so that each call does not wait for it again.
        for model in sorted(self.models, key=lambda model: model.client.resting_until > time.monotonic()):
            try:
                reply = await model.complete(request, stop, watch)
            except Failure as failure:
                if failure.key not in OUTAGES:
                    raise
                log.warning("The model %s failed: %s", model.client.settings.name, failure.key)
                failures[model], model.client.resting_until = failure, time.monotonic() + REST_SECONDS
            else:
                return replace(reply, used_fallback_model=model is not self.models[0])
        raise failures[self.models[0]]
