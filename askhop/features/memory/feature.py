"""The memory feature tells the model of the past, gives the `recall` tool, and summarises long conversations."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from askhop.core.tool import Tool
from askhop.core.translator import Failure
from askhop.engine.feature import Channel, Feature
from askhop.engine.services import Services
from askhop.engine.turn_context import TurnContext
from askhop.features.memory.memory_search import MemorySearch
from askhop.features.memory.recall_tool import build_recall_tool
from askhop.features.memory.recollection import recollect
from askhop.features.memory.summary import update_summary
from askhop.models.quota import DailyLimit
from memory import turns
from memory.turns import Turn

log = logging.getLogger(__name__)

RECALL_AGAIN = ' If you need it again, call recall with result "{key}".'
NO_MEMORY = "Here you have no memory beyond these messages: no fact or file is kept after your answer."


class Memory(Feature):
    async def add_to_prompt(self, ctx: TurnContext) -> None:
        if ctx.turn.is_temporary:
            ctx.past.instructions = ctx.turn.options.instructions
            ctx.past.situation.append(NO_MEMORY)
        else:
            ctx.past.stub += RECALL_AGAIN
            await recollect(ctx, _make_search(ctx))

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        return [] if ctx.turn.is_temporary else [build_recall_tool(_make_search(ctx), ctx.profile.result_tokens)]

    async def follow_up(self, services: Services, turn: Turn, channel: Channel) -> None:
        """Bring the summary up to date, and start on the embeddings."""
        database, settings = services.database, services.settings

        async with services.lock_for("memory", turn.memory_owner):
            async with database.read() as db:
                stored = await turns.get(db, turn.id)
            if not stored or stored.post_processed:
                return
            model = services.model_for(stored.asker, stored.model)
            with _log_failure():
                await update_summary(database, model, stored, settings.budget.tokens)
        if services.embedder:
            services.background.start(services.embedder.catch_up(database))


def _make_search(ctx: TurnContext) -> MemorySearch:
    return MemorySearch(ctx.database, ctx.services.embedder, ctx.turn)


@contextmanager
def _log_failure() -> Iterator[None]:
    """Log a model's failure and go on. The model is not asked again, since the next summary covers this turn too."""
    try:
        yield
    except DailyLimit:
        pass
    except Failure as failure:
        log.warning("Memory could not be brought up to date: %s", failure)
