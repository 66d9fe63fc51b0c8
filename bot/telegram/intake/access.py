"""This module decides who may use the bot, which is closed unless the settings or an invitation say otherwise."""

from datetime import UTC, datetime

from telegram import Bot
from telegram.error import TelegramError

from askhop.engine.application import App
from bot.telegram.face import Action, Request
from bot.telegram.intake.incoming import Incoming
from memory import people
from memory.database import Connection
from memory.forgetting import erasure


async def create_owner_invitation(app: App) -> str | None:
    """Return a one-time code if the bot has no owner yet. The codes of earlier starts lapse."""
    async with app.database.write() as db:
        await people.revoke_invitations(db, "owner")
        return None if await _has_owner(db, app) else await people.invite(db, "owner")


async def _has_owner(db: Connection, app: App) -> bool:
    return bool(set(app.settings.telegram.allowed_users) - {"*"}) or await people.has_owner(db)


async def load_sender(db: Connection, incoming: Incoming) -> people.Sender:
    return await people.load_sender(db, str(incoming.user.id), [*_list_names(incoming), str(incoming.chat)])


async def get_role(request: Request) -> str | None:
    """Return the sender's role: "owner", "member", or None for a stranger."""
    listed, names = request.app.settings.telegram.allowed_users, _list_names(request.incoming)
    if _is_listed_first(listed, names):
        if request.asker not in listed and request.preferences.get("owner_as") != names[-1]:
            await people.forget_owner_names(request.db)
            await request.prefer("owner_as", names[-1])  # A bot cannot write to a @username.
        return "owner"
    stored = request.roles
    # An entry by name is bound to the id at first sight: a name can pass to someone else, and turns know only ids.
    if names[1:] and (by_name := stored.pop(names[1], None)):
        await people.remove(request.db, names[1])
        if stored.get(request.asker) != "owner":
            await people.admit(request.db, request.asker, names[1], by_name)
            stored[request.asker] = by_name
    return _choose_role(stored, listed, request.incoming)


async def find_owner(db: Connection, app: App) -> str | None:
    """Return the owner's id. It is unknown while an owner who is listed by name has not written."""
    first = next((entry for entry in app.settings.telegram.allowed_users if entry != "*"), "")
    return first if first.isdecimal() else await people.find_owner(db, first)


async def admit(request: Request) -> bool:
    """Redeem an invitation if this is one, and say whether the sender may go on."""
    slash, held = request.incoming.slash, await get_role(request)
    if request.incoming.is_anonymous:  # An invitation would pass to all who can post under that name.
        return bool(held)
    # The owner may open an invitation to see what it does.
    if slash and slash.name == "start" and held != "owner" and (held := await people.redeem(request.db, slash.text)):
        await people.admit(request.db, request.asker, request.incoming.user.full_name, held)
        request.reply(request.translate(f"access.{held}"))
    return bool(held or await get_role(request)) or await _is_erasing_own_data(request)


async def refuse(request: Request) -> None:
    """Tell a stranger that the bot is private. That is once a day at most, so they cannot spend its rate limit."""
    today = datetime.now(UTC).date().isoformat()
    if request.incoming.press_id or request.preferences.get("refused") != today:
        await request.prefer("refused", today)
        key = "access.anonymous" if request.incoming.is_anonymous else "access.refused"
        lines = [
            request.translate(key if await _has_owner(request.db, request.app) else "access.unowned", id=request.asker)
        ]
        if await erasure.has_data(request.db, f"user:{request.asker}"):
            lines.append(request.translate("access.may_erase"))
        request.tell("\n".join(lines))


async def is_admin(app: App, bot: Bot, incoming: Incoming, action: Action | None) -> bool:
    """Say whether the sender may change what others have in this chat. In a private chat, all is their own.

    Telegram is asked only if the action needs the answer.
    """
    if not incoming.in_group:
        return True
    if not (action and action.checks_admin and incoming.addressed) or incoming.is_anonymous or incoming.edited:
        return False
    # Every update waits behind this call, so a stranger must not be able to cause one.
    async with app.database.read() as db:
        if not await is_admitted(db, app, incoming):
            return False
    return await is_group_admin(bot, incoming.chat, incoming.user.id)


async def is_admitted(db: Connection, app: App, incoming: Incoming) -> bool:
    return bool(_choose_role((await load_sender(db, incoming)).roles, app.settings.telegram.allowed_users, incoming))


async def is_group_admin(bot: Bot, chat: int, user: int) -> bool:
    try:
        # Asking about one member is sure to work only where the bot is an admin itself.
        admins = await bot.get_chat_administrators(chat, read_timeout=5)
    except TelegramError:
        return False
    return any(admin.user.id == user for admin in admins)


def _choose_role(stored: dict[str, str], listed: list[str], incoming: Incoming) -> str | None:
    names = _list_names(incoming)
    if _is_listed_first(listed, names):
        return "owner"
    # What is stored of the person comes first, so that a removal holds in an allowed group too.
    for name in names:
        if name in stored:
            return None if stored[name] == "removed" else stored[name]
    if {"*", *names} & set(listed) or (incoming.in_group and stored.get(str(incoming.chat)) == "member"):
        return "member"
    return None


def _is_listed_first(listed: list[str], names: list[str]) -> bool:
    return next((entry for entry in listed if entry != "*"), None) in names


def _list_names(incoming: Incoming) -> list[str]:
    """Return the sender's id, and their @username if they have one. Someone anonymous has neither."""
    if incoming.is_anonymous:
        return []
    return [str(incoming.user.id), *([f"@{incoming.user.username}".lower()] if incoming.user.username else [])]


async def _is_erasing_own_data(request: Request) -> bool:
    """Say whether this is /forget all or one of its buttons, which someone who has lost access may still use."""
    incoming, slash = request.incoming, request.incoming.slash
    asking = slash is not None and (slash.name, slash.text.lower()) == ("forget", "all")
    answering = incoming.press_data in ("erase:all", f"cancel:{request.asker}")
    return (asking or answering) and not incoming.in_group and await erasure.has_data(request.db, incoming.memory_owner)
