"""This module keeps model calls within the daily limits on tokens."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from askhop.core.model import ModelProfile, ModelRequest, Reply, Usage
from askhop.core.translator import Failure
from askhop.models import OnText, Stop
from askhop.models.client import ModelClient
from askhop.settings import LimitSettings
from memory import usage
from memory.database import Database, StorageError
from memory.usage import Spent


class DailyLimit(Failure):
    """DailyLimit is raised when one person, or everyone together, has spent the day's tokens."""


@dataclass(frozen=True, eq=False)
class Quota:
    """A Quota checks and records what one person spends in a day."""

    database: Database
    limits: LimitSettings
    asker: str
    charge: Callable[[Spent], Awaitable[None]]

    async def check(self) -> None:
        """Raise DailyLimit if a limit is reached. Calls in flight are not counted yet, so it can be passed by those."""
        for key, limit, asker in (
            ("daily_user", self.limits.daily_tokens_per_user, self.asker),
            ("daily_overall", self.limits.daily_tokens, None),
        ):
            if limit:
                async with self.database.read() as db:
                    if sum(spent.tokens for spent in await usage.sum_by_model(db, asker, days=1)) >= limit:
                        raise DailyLimit(key, limit=limit)


@dataclass(frozen=True, eq=False)
class QuotaModel:
    """A QuotaModel checks a quota before each call to its client, and charges the quota afterwards."""

    client: ModelClient
    quota: Quota

    async def profile(self) -> ModelProfile:
        return await self.client.profile()

    async def complete(
        self,
        request: ModelRequest,
        stop: Stop | None = None,
        watch: OnText | None = None,
        *,
        wait_seconds: float | None = None,
    ) -> Reply:
        await self.quota.check()
        billed: list[Usage] = []
        try:
            reply = await self.client.complete(request, stop, watch, billed=billed, wait_seconds=wait_seconds)
        except BaseException:
            # A call that fails or is stopped is billed too, for what had arrived.
            with suppress(StorageError):
                await self._charge(billed)
            raise
        await self._charge(billed)
        return reply

    async def _charge(self, billed: list[Usage]) -> None:
        settings = self.client.settings
        for used in billed:
            cost = (used.input_tokens * settings.input_price + used.output_tokens * settings.output_price) / 1e6
            tokens = used.input_tokens + used.output_tokens
            await self.quota.charge(Spent(settings.name, tokens, cost, used.cached_tokens, used.thinking_tokens))
