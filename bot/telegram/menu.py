"""The menu lists the everyday commands, and /help lists them all."""

import logging
from collections.abc import Sequence

from telegram import Bot, BotCommandScopeChat
from telegram.error import TelegramError

from askhop.core.strings import clip
from askhop.core.translator import Translator, languages
from askhop.engine.application import App
from bot import wording
from bot.telegram.face import Face, find_commands
from bot.telegram.rendering.richtext import RichText, join, styled

log = logging.getLogger(__name__)

EVERYDAY = (
    *("new", "stop", "retry", "research", "check", "reminders"),
    *("memory", "history", "strategy", "selfask", "settings", "help"),
)


async def set_menu(bot: Bot, app: App, faces: Sequence[Face], owner: str | None = None) -> None:
    """Set everyone's menu or, given the owner's id, the longer one of their private chat."""
    names = _list_menu(app, faces, is_owner=bool(owner))
    scope = BotCommandScopeChat(int(owner)) if owner else None
    try:
        for language in languages():
            commands = [(name, clip(_describe(name, app, Translator(language)), 256)) for name in names]
            await bot.set_my_commands(commands, scope, None if language == "en" else language)
    except TelegramError as error:
        # An owner who has not opened the chat yet gets their menu with /start.
        log.log(logging.INFO if owner else logging.WARNING, "The command menu could not be set: %s", error)


def render_help(app: App, faces: Sequence[Face], translate: Translator, *, is_owner: bool) -> RichText:
    """Render the menu's commands, with the other commands and the strategies folded below them."""

    def list_lines(names: Sequence[str]) -> RichText:
        return join("\n", (f"/{name} – {_describe(name, app, translate)}" for name in names))

    menu, commands = _list_menu(app, faces, is_owner=is_owner), find_commands(faces, app.strategies)
    more = [name for name, action in commands.items() if name not in menu and not action.for_owner]
    strategies = [name for name in app.strategies if name not in menu]
    sections = {
        "commands": list_lines(menu),
        "more": styled(list_lines(more), "expandable_blockquote"),
        "strategies": join(
            "\n", [translate("help.switching"), styled(list_lines(strategies), "expandable_blockquote")]
        ),
    }
    return join("\n\n", (styled(translate(f"help.{key}"), "bold") + "\n" + body for key, body in sections.items()))


def _list_menu(app: App, faces: Sequence[Face], *, is_owner: bool) -> list[str]:
    commands = find_commands(faces, app.strategies)
    # askhop has words for its own strategies, so the others are the operator's.
    added = [name for name in app.strategies if not Translator().get(f"strategy.{name}")]
    owners = [name for name, action in commands.items() if action.for_owner and is_owner]
    return [name for name in dict.fromkeys([*EVERYDAY, *added, *owners]) if name in commands or name in app.strategies]


def _describe(name: str, app: App, translate: Translator) -> str:
    strategy = app.strategies.get(name)
    return wording.description(strategy, translate) if strategy else translate(f"command.{name}")
