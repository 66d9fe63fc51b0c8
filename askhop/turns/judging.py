"""Makes a model the judge of claims, in such a way that its failure costs nothing but its opinion."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from askhop.locales.catalogue import Failure
from askhop.settings import EvidenceSettings
from askhop.text.loose_json import parse_json
from strategies.evidence.judge import Judge
from strategies.model import ModelProfile, ModelRequest, Reply

log = logging.getLogger(__name__)


def make_judge(
    settings: EvidenceSettings,
    profile: ModelProfile,
    complete: Callable[[ModelRequest], Awaitable[Reply]],
    seconds: float,
) -> Judge:
    async def ask(request: ModelRequest) -> dict[str, Any]:
        try:
            async with asyncio.timeout(seconds):
                return parse_json((await complete(request)).text)
        except (Failure, TimeoutError) as error:
            log.warning("The rules stand in for the judge: %s", error.key if isinstance(error, Failure) else "timeout")
            return {}

    if settings.check != "auto":
        return Judge(settings.check, profile, ask)
    return Judge("model" if profile.tools and not profile.small else "rules", profile, ask)
