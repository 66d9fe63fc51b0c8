"""The models as one person gets them: their choice first, the rest as fallbacks, all within the daily budgets."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from askhop.locales.catalogue import Failure
from askhop.models.client import Model, Reply
from askhop.settings import LimitSettings
from askhop.text.tokens import size
from memory import usage
from memory.database import Database, StorageError
from strategies.records import Message

log = logging.getLogger(__name__)

# A request that one server refuses for what it holds, another would refuse too.
OUTAGES = {"model_down", "model_busy", "model_slow", "model_broken", "model_credit", "model_key", "model_unknown"}
REST_SECONDS = 60


class DailyLimit(Failure):
    pass


@dataclass(frozen=True)
class Metered:
    models: Sequence[Model]
    database: Database
    limits: LimitSettings
    asker: str

    @property
    def context(self) -> int:
        return self.models[0].context

    async def complete(
        self,
        messages: Sequence[Message],
        max_tokens: int | None = None,
        stop: Callable[[str], bool] | None = None,
        watch: Callable[[str], None] | None = None,
    ) -> Reply:
        await self.check()
        failures: dict[Model, Failure] = {}
        # One that has just failed goes last, so that each call does not wait for it again.
        for model in sorted(self.models, key=lambda model: model.resting_until > time.monotonic()):
            try:
                reply = await model.complete(messages, max_tokens, stop, watch)
            except asyncio.CancelledError:
                # A stopped call is billed too, but its usage never arrives. Count its prompt at least.
                with suppress(StorageError):
                    await self.charge(
                        model.settings.name, size(messages), size(messages) * model.settings.input_price / 1e6
                    )
                raise
            except Failure as failure:
                if failure.key not in OUTAGES:
                    raise
                log.warning("The model %s failed: %s", model.settings.name, failure.key)
                failures[model], model.resting_until = failure, time.monotonic() + REST_SECONDS
            else:
                prices = model.settings.input_price, model.settings.output_price
                cost = (reply.input_tokens * prices[0] + reply.output_tokens * prices[1]) / 1e6
                await self.charge(model.settings.name, reply.input_tokens + reply.output_tokens, cost)
                return replace(reply, stand_in=model is not self.models[0])
        raise failures[self.models[0]]

    async def check(self) -> None:
        """Calls in flight are not counted yet, so a budget can be passed by that much."""
        for key, limit, asker in (
            ("daily_user", self.limits.daily_tokens_per_user, self.asker),
            ("daily_overall", self.limits.daily_tokens, None),
        ):
            if limit:
                async with self.database.read() as db:
                    if sum(spent.tokens for spent in await usage.spent(db, asker, days=1)) >= limit:
                        raise DailyLimit(key, limit=limit)

    async def charge(self, model: str, tokens: int, cost: float = 0) -> None:
        async with self.database.write() as db:
            await usage.add(db, self.asker, model, tokens, cost)
