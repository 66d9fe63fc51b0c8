"""Post-processing is what the features do after an answer, with nobody waiting."""

import asyncio

from askhop.engine.application import App
from askhop.engine.feature import Channel
from memory import turns
from memory.turns import Turn


async def post_process(app: App, turn: Turn, channel: Channel) -> None:
    """Run every feature's follow-up side by side, once the answer has reached its asker.

    The turn stays marked until all of them have ended well, so that the next start catches up on what did not.
    """
    async with app.lock_for("post-processing", turn.id):
        follow_ups = (feature.follow_up(app, turn, channel) for feature in app.features)
        for outcome in await asyncio.gather(*follow_ups, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        async with app.database.write(turn.memory_owner) as db:
            await turns.change(db, turn.id, post_processed=True)
