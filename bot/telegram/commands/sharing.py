"""The owner's commands: /invite, /allow and /users."""

import re
from collections.abc import Iterator

from bot.telegram.commands import access
from bot.telegram.commands.questions import halt
from bot.telegram.commands.request import Handler, Request, number, pager
from bot.telegram.rendering.richtext import join, styled
from memory import people, turns
from memory.people import Person
from strategies.text import clip

LISTED = 10


def owner_only(handler: Handler, *, in_private: bool = True) -> Handler:
    async def guarded(request: Request, text: str) -> None:
        if await access.role(request) != "owner":
            request.tell(request.say("sharing.owner_only"))
        elif in_private and request.incoming.in_group:
            request.tell(request.say("sharing.private_only"))
        else:
            await handler(request, text)

    return guarded


async def invite(request: Request, _: str) -> None:
    link = f"{request.chat.bot.link}?start={await people.invite(request.db, 'member')}"
    request.reply(request.say("sharing.invitation", link=link, days=people.INVITATION_SECONDS // 86400))


async def allow(request: Request, text: str) -> None:
    """Admit the person that the text names or, with no text in a group, its members while they ask there."""
    incoming = request.incoming
    if re.fullmatch(r"[0-9]{1,18}|@\w{1,32}", text):
        if await people.role(request.db, text.lower()) != "owner":
            await people.admit(request.db, text.lower(), text, "member")
        request.reply(request.say("sharing.allowed", name=text))
    elif incoming.in_group and not text:
        await people.admit(request.db, str(incoming.chat), incoming.chat_title, "member")
        request.reply(request.say("sharing.group_allowed"))
    else:
        request.reply(request.say("sharing.allow_usage"))


async def show_users(request: Request, data: str) -> None:
    say, members = request.say, list(_members(request, await people.everyone(request.db)))
    page = min(number(data), max(len(members) - 1, 0) // LISTED)
    shown = members[page * LISTED : (page + 1) * LISTED]
    lines = [person.name if person.name == person.id else f"{person.name} ({person.id})" for person in shown]
    note = say("sharing.open") if "*" in request.app.settings.telegram.allowed_users else ""
    rows = [((say("button.remove", name=clip(person.name, 30)), f"remove:{person.id}"),) for person in shown]
    body = join("\n", [styled(say("sharing.users"), "bold"), *(lines or [say("sharing.nobody")]), note])
    request.show(body, (*rows, pager("users", page, len(members) > (page + 1) * LISTED)))


async def remove_user(request: Request, who: str) -> None:
    """A removal overrules the settings and any allowed group, and ends what they have running."""
    if person := next((p for p in _members(request, await people.everyone(request.db)) if p.id == who), None):
        await people.admit(request.db, person.id, person.name, "removed")
        running = await turns.undelivered(request.db)
        await halt(request, [turn.id for turn in running if turn.asker == who or turn.scope == f"group:{who}"])
    await show_users(request, "0")


def _members(request: Request, known: list[Person]) -> Iterator[Person]:
    yield from (person for person in known if person.role == "member" and person.id != request.asker)
    listed = [entry for entry in request.app.settings.telegram.allowed_users if entry != "*"]
    yield from (
        Person(entry, entry, "member") for entry in listed[1:] if not any(entry in (p.id, p.name) for p in known)
    )
