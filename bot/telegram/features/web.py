"""/web gives a one-time link to the web page, and can end a person's sessions there."""

from telegram import User

from askhop.engine.application import App
from bot.telegram.face import Action, Face, Request
from bot.telegram.intake import access
from bot.telegram.intake.incoming import Incoming
from memory import sessions
from memory.database import Connection
from memory.sessions import Visitor


async def send_link(request: Request, _: str) -> None:
    translate, http, user = request.translate, request.app.settings.http, request.incoming.user
    if request.incoming.in_group:
        return request.reply(translate("web.private_only"))
    if not (http.port and http.public_url):
        return request.reply(translate("web.off"))
    visitor = Visitor(request.asker, user.first_name, user.username or "", user.language_code or "")
    link = f"{http.public_url}/sign-in/{await sessions.add_link(request.db, visitor)}"
    button = translate("web.sign_out_everywhere"), "sign_out:"
    return request.reply(translate("web.link", link=link, minutes=sessions.LINK_SECONDS // 60), ((button,),))


async def sign_out(request: Request, _: str) -> None:
    await sessions.end_all(request.db, request.asker)
    request.show(request.translate("web.signed_out"))


async def end_sessions_of_removed(db: Connection, memory_owner: str | None, person: str | None) -> None:
    if person and not memory_owner:
        await sessions.end_all(db, person)


async def is_admitted(app: App, db: Connection, visitor: Visitor) -> bool:
    """Say whether the bot would answer a visitor in their private chat."""
    user = User(visitor.chat, visitor.name, is_bot=False, username=visitor.username or None)
    return bool(visitor.chat) and await access.is_admitted(db, app, Incoming(visitor.chat, None, user))


FACE = Face(
    commands={"web": Action(send_link, replaceable=True)},
    buttons={"sign_out": Action(sign_out)},
    on_departure=end_sessions_of_removed,
)
