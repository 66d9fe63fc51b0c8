"""Who may use the bot. It is closed unless the settings or an invitation say otherwise."""

from datetime import UTC, datetime

from telegram import Bot
from telegram.error import TelegramError

from askhop.app import App
from bot.telegram.commands.request import Request
from bot.telegram.incoming import Incoming
from memory import people

ADMINS_ACTIONS = {"stop", "forget", "erase", "delete", "drop", "automatic"}


async def owner_invitation(app: App) -> str | None:
    """A one-time code, if the bot has no owner yet. Codes of earlier starts lapse."""
    async with app.database.write() as db:
        await people.revoke_invitations(db, "owner")
        if set(app.settings.telegram.allowed_users) - {"*"} or await people.has_owner(db):
            return None
        return await people.invite(db, "owner")


async def role(request: Request) -> str | None:
    """The sender is the "owner", a "member", or None: a stranger."""
    incoming, listed = request.incoming, request.app.settings.telegram.allowed_users
    names = [request.asker, *([f"@{incoming.user.username}".lower()] if incoming.user.username else [])]
    if next((entry for entry in listed if entry != "*"), None) in names:
        return "owner"
    # An entry by name is bound to the id at first sight: a name can pass to someone else, and turns know only ids.
    if by_name := names[1:] and await people.role(request.db, names[1]):
        await people.remove(request.db, names[1])
        if await people.role(request.db, request.asker) != "owner":
            await people.admit(request.db, request.asker, names[1], by_name)
    # What is stored of the person comes first, so that a removal holds in an allowed group too.
    if stored := await people.role(request.db, request.asker):
        return None if stored == "removed" else stored
    if {"*", *names} & set(listed) or (
        incoming.in_group and await people.role(request.db, str(incoming.chat)) == "member"
    ):
        return "member"
    return None


async def admit(request: Request) -> bool:
    """Redeem an invitation if this is one, and say whether the sender may go on."""
    slash, held = request.incoming.slash, await role(request)
    # The owner may open an invitation to see what it does.
    if slash and slash.name == "start" and held != "owner" and (held := await people.redeem(request.db, slash.text)):
        await people.admit(request.db, request.asker, request.incoming.user.full_name, held)
        request.reply(request.say(f"access.{held}"))
    return bool(held or await role(request))


async def refuse(request: Request) -> None:
    """Once a day at most, so that a stranger cannot spend the bot's rate limit."""
    today = datetime.now(UTC).date().isoformat()
    if request.incoming.press_id or request.preferences.get("refused") != today:
        await request.prefer("refused", today)
        request.tell(request.say("access.refused", id=request.asker))


async def is_admin(bot: Bot, incoming: Incoming) -> bool:
    """Telegram is asked only where the answer could matter. In a private chat, all is the sender's own."""
    action = incoming.slash.name if incoming.slash else incoming.press_data.partition(":")[0]
    if not incoming.in_group or action not in ADMINS_ACTIONS:
        return not incoming.in_group
    try:
        member = await bot.get_chat_member(incoming.chat, incoming.user.id, read_timeout=5)
    except TelegramError:
        return False
    return member.status in ("creator", "administrator")
