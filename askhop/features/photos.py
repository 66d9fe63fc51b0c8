"""The photos feature gives a model the question's pictures, or a description of them where it cannot use those.

A picture that the model got itself is described after the answer, for search and for later prompts that lack it.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from askhop.core.records import Step
from askhop.core.translator import Failure, Translator
from askhop.engine.application import App
from askhop.engine.feature import Channel, Feature
from askhop.engine.services import Services
from askhop.engine.sight import look
from askhop.engine.turn_context import TurnContext
from askhop.models import vision
from memory import turn_files, turns
from memory.search import index
from memory.turns import Turn

log = logging.getLogger(__name__)


class _Unseen:
    """_Unseen tells the asker that the model's server, it turns out, had dropped their pictures in silence."""

    def describe(self, translate: Translator) -> str:
        return f"{translate('upload.unseen')} {translate('error.cannot_see')}"


@dataclass
class Photos(Feature):
    app: App

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        turn = ctx.turn
        needs_words = not (ctx.can_see and self.app.stored_strategy(turn.strategy).takes_pictures)
        if needs_words or not ctx.profile.is_agentic:
            # This turn may know earlier pictures only by their descriptions, and one may still be due.
            for entry in ctx.past.earlier:
                entry.images = entry.images if ctx.can_see else ()
                if entry.turn.has_pictures and not entry.turn.description and not entry.turn.post_processed:
                    with suppress(Failure):
                        entry.turn = replace(entry.turn, description=await describe_once(self.app, entry.turn))
        if not turn.has_pictures:
            return
        async with ctx.database.read() as db:
            urls = (await turn_files.load_pictures(db, [turn])).get(turn.id, ())
        if needs_words or not urls:
            if not urls and not turn.description:
                raise Failure("picture_gone")
            ctx.turn = _quote_description(turn, turn.description or await _describe(self.app, turn, urls))
        if ctx.can_see:
            ctx.past.current.images = urls

    async def follow_up(self, services: Services, turn: Turn, channel: Channel) -> None:
        if not turn.has_pictures:
            return
        try:
            await describe_once(services, turn)
        except Failure as failure:
            log.warning("A picture could not be described: %s", failure.key)
            if failure.key == "cannot_see":
                await channel.announce(_Unseen())


async def describe_once(services: Services, turn: Turn) -> str:
    """Return the description of an answered turn's pictures, and have it written if nobody has yet."""
    async with services.lock_for("description", turn.id):
        async with services.database.read() as db:
            stored = await turns.get(db, turn.id)
            if not stored or stored.description or stored.hidden_from_model:
                return stored.description if stored else ""
            urls = (await turn_files.load_pictures(db, [stored])).get(turn.id)
        return await _describe(services, stored, urls) if urls else ""


async def _describe(services: Services, turn: Turn, urls: tuple[str, ...]) -> str:
    """Have a turn's pictures put into words, and store those."""
    question = turn.question or Translator(turn.language)("chat.no_question")
    description = await look(services, turn, lambda model: vision.describe(model, urls, question, turn.day))
    async with services.database.write(turn.memory_owner) as db:
        await turns.change(db, turn.id, description=description)
        if (stored := await turns.get(db, turn.id)) and stored.status == "answered" and not stored.hidden_from_model:
            await index.add(db, [index.entry_of(stored)])
    return description


def _quote_description(turn: Turn, description: str) -> Turn:
    """Return the turn as its strategy gets it, with the description as a quote and as a step."""
    steps = turn.steps
    if not any(step.kind == "seen" for step in steps):
        steps = (*steps, Step("seen", description, number=len(steps) + 1))
    quoted = "\n\n".join(filter(None, [turn.quoted, f"[Picture] {description}"]))
    return replace(turn, description=description, quoted=quoted, steps=steps)
