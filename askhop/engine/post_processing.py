"""What follows an answer, with nobody waiting: the check of its claims, new facts, the summary and embeddings.

A turn is marked until the first three are done, so that they catch up after a crash.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from askhop.core.translator import Failure
from askhop.engine.result import CHECKING
from askhop.engine.services import Services
from askhop.features.claims.checking import check_turn
from askhop.features.memory import fact_extraction
from askhop.features.memory.fact_extraction import SavedFact
from askhop.features.memory.summary import update_summary
from askhop.models.quota import DailyLimit
from memory import turns
from memory.turns import Turn

log = logging.getLogger(__name__)


async def post_process(
    services: Services,
    turn: Turn,
    announce: Callable[[SavedFact], Awaitable[None]],
    show_claims: Callable[[Turn], Awaitable[None]] | None = None,
    is_group_admin: Callable[[], Awaitable[bool]] | None = None,
) -> None:
    """Call it once the answer has reached its asker. `announce` shows them each new fact and instruction.

    `show_claims` gets the turn once it is checked, and again after a crash, which may have come before it was shown.
    """

    async def check() -> None:
        checked = await check_turn(services, turn.id) if CHECKING in turn.notices else turn
        if checked and show_claims and (checked.claims or checked is not turn):
            await show_claims(checked)

    async def may_instruct() -> bool:
        return not turn.memory_owner.startswith("group:") or bool(is_group_admin and await is_group_admin())

    # It does not wait behind the facts of earlier turns.
    checking = asyncio.create_task(check())
    try:
        await _update_memory(services, turn, announce, may_instruct, checking)
    finally:
        checking.cancel()


async def _update_memory(
    services: Services,
    turn: Turn,
    announce: Callable[[SavedFact], Awaitable[None]],
    may_instruct: Callable[[], Awaitable[bool]],
    checking: Awaitable[None],
) -> None:
    database, settings = services.database, services.settings
    async with services.post_processing_locks.setdefault(turn.memory_owner, asyncio.Lock()):
        stored = await database.run_read(lambda db: turns.get(db, turn.id))
        if not stored or stored.post_processed:
            return
        model = services.model_for(stored.asker, stored.model)
        with _log_failure():
            automatic = settings.memory.automatic
            async for saved in fact_extraction.learn(
                database, model, stored, by_default=automatic, may_instruct=may_instruct
            ):
                await announce(saved)
        with _log_failure():
            await update_summary(database, model, stored, settings.budget.tokens)
        await checking
        await database.run_write(stored.memory_owner, lambda db: turns.change(db, turn.id, post_processed=True))
    if services.embedder:
        services.background.start(services.embedder.catch_up(database))


@contextmanager
def _log_failure() -> Iterator[None]:
    """A model that fails is not asked again: the next turn's summary covers this one too."""
    try:
        yield
    except DailyLimit:
        pass
    except Failure as failure:
        log.warning("Memory could not be brought up to date: %s", failure)
