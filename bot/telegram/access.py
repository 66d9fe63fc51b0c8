"""Who may use the bot. It is closed unless the settings or an invitation say otherwise."""

from datetime import UTC, datetime

from telegram import Bot
from telegram.error import TelegramError

from askhop.agent import Agent
from bot.telegram.incoming import Incoming
from bot.telegram.request import Request
from memory import people, preferences

ADMINS_ACTIONS = {"stop", "forget", "erase", "delete", "drop", "automatic"}


async def owner_invitation(agent: Agent) -> str | None:
    """A one-time code, if the bot has no owner yet. Codes of earlier starts lapse."""
    async with agent.database.write() as db:
        await people.revoke_invitations(db, "owner")
        if set(agent.settings.telegram.allowed_users) - {"*"} or await people.has_owner(db):
            return None
        return await people.invite(db, "owner")


async def role(request: Request) -> str | None:
    """The sender is the "owner", a "member", or None: a stranger."""
    user = request.incoming.user
    listed = request.agent.settings.telegram.allowed_users
    names = {request.asker, f"@{user.username}".lower() if user.username else ""}
    if next((entry for entry in listed if entry != "*"), None) in names:
        return "owner"
    return await people.role(request.db, request.asker) or ("member" if {"*", *names} & set(listed) else None)


async def admit(request: Request) -> bool:
    """Redeem an invitation if this is one, and say whether the sender may go on."""
    slash = request.incoming.slash
    if slash and slash.name == "start" and slash.text and (granted := await people.redeem(request.db, slash.text)):
        await people.admit(request.db, request.asker, request.incoming.user.full_name, granted)
        request.reply(request.say(f"access.{granted}"))
    return await role(request) is not None


async def refuse(request: Request) -> None:
    """Once a day at most, so that a stranger cannot spend the bot's rate limit."""
    today = datetime.now(UTC).date().isoformat()
    if request.incoming.press_id or request.preferences.get("refused") != today:
        await preferences.save(request.db, request.asker, "refused", today)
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
