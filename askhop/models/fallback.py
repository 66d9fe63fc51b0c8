"""This module lets other models answer when the chosen one is down."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.core.model import ModelProfile, ModelRequest, Reply, ToolsUnsupported
from askhop.models import OnText, Stop
from askhop.models.errors import ModelUnavailable
from askhop.models.quota import QuotaModel
from askhop.runtime.fallback_chain import FallbackChain

log = logging.getLogger(__name__)

# A busy server is waited for this long while there is another to ask.
WAIT_SECONDS = 15


@dataclass(frozen=True)
class FallbackModel:
    """A FallbackModel asks its models in order. Its profile is that of the first."""

    models: Sequence[QuotaModel]

    async def profile(self) -> ModelProfile:
        return await self.models[0].profile()

    async def complete(self, request: ModelRequest, stop: Stop | None = None, watch: OnText | None = None) -> Reply:
        first = self.models[0]
        chain = FallbackChain({model: model.client.cooldown for model in self.models})
        for model in chain:
            try:
                reply = await model.complete(request, stop, watch, wait_seconds=WAIT_SECONDS if chain.untried else None)
            except ToolsUnsupported as refusal:
                if model is first:
                    raise
                chain.fail(model, refusal, seconds=0)
            except ModelUnavailable as failure:
                log.warning("The model %s failed: %s", model.client.settings.name, failure.key)
                chain.fail(model, failure)
            else:
                return replace(reply, used_fallback_model=model is not first)
        # A model that takes no tools can still answer, if the caller asks again without them.
        refusals = (error for error in chain.failures.values() if isinstance(error, ToolsUnsupported))
        raise next(refusals, chain.failures[first])
