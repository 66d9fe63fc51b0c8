"""This face tells the model what kind of chat it writes to, and what the people there can do."""

from telegram import Bot

from askhop.engine.application import App
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from bot.telegram.face import Face
from bot.telegram.rendering.phone_layout import MAX_TABLE_WIDTH

CHAT = (
    "You are writing to a Telegram {kind}, mostly read on a phone. A message holds about 4,000 characters, and a "
    "longer reply is split."
)
GROUP = (
    "Each message starts with its speaker's name. You get only commands, mentions of you and replies to you, and the "
    "group's other talk is stored nowhere. To show you a message, someone can reply to it and mention you."
)
NARROW = f"A table wider than {MAX_TABLE_WIDTH} characters is shown as a list, with a button that opens it as a table."
COMMANDS = (
    "People can send you files, photos and voice notes. Their commands are /new for a fresh conversation, /memory and "
    "/forget for what you remember, /instructions, /history, /reminders, /research for a long report, and /help."
)


class _ChatSituation(Feature):
    async def add_to_prompt(self, ctx: TurnContext) -> None:
        origin = ctx.turn.origin
        if origin.chat and not origin.web:
            in_group = ctx.turn.memory_owner.startswith("group:")
            ctx.past.situation += [CHAT.format(kind="group"), GROUP] if in_group else [CHAT.format(kind="chat")]
            ctx.past.situation += [COMMANDS] if origin.rich else [NARROW, COMMANDS]


def _set_up(app: App, bot: Bot) -> None:
    app.features.append(_ChatSituation())


FACE = Face(set_up=_set_up)
