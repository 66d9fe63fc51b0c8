"""The owner admits and removes people with /invite, /allow and /users."""

import re
from collections.abc import Iterator

from askhop.core.strings import clip
from bot.telegram.face import Action, Face, Handler, Request, make_page_buttons, parse_id, report_departure
from bot.telegram.features import forgetting
from bot.telegram.intake import access
from bot.telegram.intake.questions import stop_turns
from bot.telegram.rendering.richtext import join, styled
from memory import people, turns
from memory.forgetting import erasure
from memory.people import Person

LISTED = 10


def owner_only(handler: Handler, *, in_private: bool = True) -> Handler:
    async def guarded(request: Request, text: str) -> None:
        if await access.get_role(request) != "owner":
            request.tell(request.translate("sharing.owner_only"))
        elif in_private and request.incoming.in_group:
            request.tell(request.translate("sharing.private_only"))
        else:
            await handler(request, text)

    return guarded


async def invite(request: Request, _: str) -> None:
    link = f"{request.chat.bot.link}?start={await people.invite(request.db, 'member')}"
    request.reply(request.translate("sharing.invitation", link=link, days=people.INVITATION_SECONDS // 86400))


async def allow(request: Request, text: str) -> None:
    """Admit the person that the text names or, with no text in a group, its members while they ask there."""
    incoming = request.incoming
    if re.fullmatch(r"[0-9]{1,18}|@\w{1,32}", text):
        if await people.get_role(request.db, text.lower()) != "owner":
            await people.admit(request.db, text.lower(), text, "member")
        request.reply(request.translate("sharing.allowed", name=text))
    elif incoming.in_group and not text:
        await people.admit(request.db, str(incoming.chat), incoming.chat_title, "member")
        request.reply(request.translate("sharing.group_allowed"))
    else:
        request.reply(request.translate("sharing.allow_usage"))


async def show_users(request: Request, data: str) -> None:
    """List the members, and then the people who were removed and still have something stored."""
    translate, known = request.translate, await people.list_all(request.db)
    removed = [p for p in known if p.role == "removed" and await erasure.has_data(request.db, _memory_owner_of(p.id))]
    listed = [*_list_members(request, known), *removed]
    page = min(parse_id(data), max(len(listed) - 1, 0) // LISTED)
    lines, rows = [], []
    for person in listed[page * LISTED : (page + 1) * LISTED]:
        name = person.name if person.name == person.id else f"{person.name} ({person.id})"
        action = "erase_person" if person in removed else "remove"
        lines.append(translate("sharing.removed", name=name) if person in removed else name)
        rows.append(((translate(f"button.{action}", name=clip(person.name, 30)), f"{action}:{person.id}"),))
    note = translate("sharing.open") if "*" in request.app.settings.telegram.allowed_users else ""
    body = join("\n", [styled(translate("sharing.users"), "bold"), *(lines or [translate("sharing.nobody")]), note])
    request.show(body, (*rows, make_page_buttons("users", page, len(listed) > (page + 1) * LISTED)))


async def remove_user(request: Request, who: str) -> None:
    """Remove a person or a group, and stop their turns. This overrules the settings and any allowed group."""
    if person := next((p for p in _list_members(request, await people.list_all(request.db)) if p.id == who), None):
        await people.admit(request.db, person.id, person.name, "removed")
        if who.startswith("-"):
            await report_departure(request.faces, request.db, _memory_owner_of(who), None)
        else:
            await report_departure(request.faces, request.db, None, who)
        running = await turns.undelivered(request.db)
        await stop_turns(
            request, [turn.id for turn in running if turn.asker == who or turn.memory_owner == f"group:{who}"]
        )
    await show_users(request, "0")


async def erase_removed(request: Request, data: str) -> None:
    """Erase a removed person or group. The data is their id, and ":sure" once the owner has confirmed."""
    who, _, sure = data.partition(":")
    person = next((p for p in await people.list_all(request.db) if p.id == who and p.role == "removed"), None)
    if not person:
        request.tell(request.translate("history.gone"))
    elif not sure:
        forgetting.confirm(
            request, request.translate("forget.person", name=person.name), "erase", f"erase_person:{who}:sure"
        )
    elif who.startswith("-"):
        await forgetting.erase_group(request, _memory_owner_of(who))
    else:
        await forgetting.erase_person(request, who)


def _memory_owner_of(who: str) -> str:
    return f"group:{who}" if who.startswith("-") else f"user:{who}"


def _list_members(request: Request, known: list[Person]) -> Iterator[Person]:
    yield from (person for person in known if person.role == "member" and person.id != request.asker)
    listed = [entry for entry in request.app.settings.telegram.allowed_users if entry != "*"]
    yield from (
        Person(entry, entry, "member") for entry in listed[1:] if not any(entry in (p.id, p.name) for p in known)
    )


FACE = Face(
    commands={
        "invite": Action(owner_only(invite), for_owner=True),
        "users": Action(owner_only(show_users), for_owner=True),
        "allow": Action(owner_only(allow, in_private=False), across_owners=True, for_owner=True),
    },
    buttons={
        "users": Action(owner_only(show_users)),
        "remove": Action(owner_only(remove_user), across_owners=True),
        "erase_person": Action(owner_only(erase_removed), across_owners=True),
    },
)
