"""This module keeps model calls within the daily limits on tokens."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from askhop.core.model import ModelProfile, ModelRequest, Reply, Usage
from askhop.core.translator import Failure
from askhop.models import OnText, Stop
from askhop.models.client import ModelClient
from askhop.models.prices import price_call
from askhop.settings import LimitSettings
from memory import usage
from memory.database import Database, StorageError
from memory.usage import EVERYONE, Spent


class DailyLimit(Failure):
    """DailyLimit is raised when one person, or everyone together, has spent the day's tokens."""


@dataclass(frozen=True, eq=False)
class Quota:
    """A Quota checks and records what one person spends in a day."""

    database: Database
    limits: LimitSettings
    asker: str
    charge: Callable[[Spent], Awaitable[None]]
    on_limit: Callable[[str, int], None] | None = None
    """Hears whose limit was reached and its size, once a day. It is None where no owner can lift a limit."""

    async def check(self) -> None:
        """Raise DailyLimit if a limit is reached. Calls in flight are not counted yet, so it can be passed by those."""
        for key, setting, asker in (
            ("daily_user", "daily_tokens_per_user", self.asker),
            ("daily_overall", "daily_tokens", EVERYONE),
        ):
            limit = getattr(self.limits, setting)
            if not limit or not await self._is_reached(asker, limit):
                continue
            if not self.on_limit:
                raise DailyLimit("daily_setting", limit=limit, setting=setting)
            async with self.database.write(f"user:{asker}") as db:
                is_news = await usage.mark_limit_reached(db, asker)
            if is_news:
                self.on_limit(asker, limit)
            raise DailyLimit(key, limit=limit)

    async def _is_reached(self, asker: str, limit: int) -> bool:
        async with self.database.read() as db:
            return await usage.count_today(db, asker) >= limit and not await usage.is_lifted(db, asker)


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
        if not self.client.settings.local:
            await self.quota.check()
        billed: list[Usage] = []
        try:
            reply = await self.client.complete(request, stop, watch, billed=billed, wait_seconds=wait_seconds)
        except BaseException:
            # A call that fails or is stopped is billed too, for what had arrived.
            with suppress(StorageError):
                await self._charge(billed)
            raise
        return replace(reply, usage=replace(reply.usage, counted_tokens=await self._charge(billed)))

    async def _charge(self, billed: list[Usage]) -> int:
        """Charge each attempt, and return the tokens that they count for."""
        charges = [price_call(self.client.settings, used) for used in billed]
        for spent in charges:
            await self.quota.charge(spent)
        return sum(spent.counted_tokens for spent in charges)
