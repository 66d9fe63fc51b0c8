"""This feature stores the facts and standing instructions that people give in their own words."""

import logging

from askhop.core.translator import Failure
from askhop.engine.feature import Channel, Feature
from askhop.engine.services import Services
from askhop.features.memory.fact_extraction import learn
from askhop.models.quota import DailyLimit
from memory import turns
from memory.turns import Turn

log = logging.getLogger(__name__)


class Remembering(Feature):
    async def follow_up(self, services: Services, turn: Turn, channel: Channel) -> None:
        async def may_instruct() -> bool:
            return not turn.memory_owner.startswith("group:") or await channel.is_group_admin()

        # One owner's turns go in order, so that a later fact replaces an earlier one.
        async with services.lock_for("facts", turn.memory_owner):
            async with services.database.read() as db:
                stored = await turns.get(db, turn.id)
            if not stored or stored.post_processed:
                return
            model, automatic = services.model_for(stored.asker, stored.model), services.settings.memory.automatic
            try:
                async for saved in learn(
                    services.database, model, stored, by_default=automatic, may_instruct=may_instruct
                ):
                    await channel.announce(saved)
            except DailyLimit:
                pass
            except Failure as failure:
                log.warning("Facts could not be extracted: %s", failure)
