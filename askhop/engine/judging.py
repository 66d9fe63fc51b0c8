"""This module gives `Context.judge`: a model whose failure costs nothing but its opinion."""

import asyncio
import logging
from dataclasses import replace
from typing import Any

from askhop.core.context import Judge
from askhop.core.loose_json import parse_json
from askhop.core.model import ModelProfile, ModelRequest, Reply
from askhop.core.translator import Failure
from askhop.engine.budget import Budget
from askhop.engine.journal import Journal
from askhop.models import Model
from askhop.settings import EvidenceSettings
from strategies.prompts import with_date

log = logging.getLogger(__name__)


def make_judge(
    settings: EvidenceSettings, profile: ModelProfile, model: Model, journal: Journal, budget: Budget, day: str
) -> Judge:
    """Make a judge whose calls are journalled and billed, but which a spent budget does not stop."""

    async def complete(request: ModelRequest) -> Reply:
        async with asyncio.timeout(budget.limits.seconds):
            return await model.complete(request)

    async def ask(request: ModelRequest) -> dict[str, Any]:
        request = replace(request, messages=with_date(request.messages, day))
        try:
            reply = await journal.run_or_replay(("judge", request.messages), Reply, lambda: complete(request))
        except (Failure, TimeoutError) as error:
            log.warning("The judge failed: %s", error.key if isinstance(error, Failure) else "timeout")
            return {}
        budget.add_extra_call(reply.usage)
        return await asyncio.to_thread(parse_json, reply.text)  # Repairing broken JSON can take a second.

    return Judge(profile.sizes.checker if settings.check == "auto" else settings.check, profile, ask)
