"""/remember, /memory and /instructions manage long-term memory, and each fact that is saved gets an Undo button."""

import logging
import time

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.feature import Announcement
from askhop.features.memory.fact_extraction import SavedFact, is_automatic, is_duplicate, replace_outdated
from bot.instructions import BULLET, CLEAR, run_instructions_command
from bot.telegram.delivery.sending import Post
from bot.telegram.face import Action, Face, Request, make_page_buttons, parse_id
from bot.telegram.rendering.richtext import RichText, join, styled
from memory import documents, facts, file_listing, notes, preferences
from memory.database import StorageError
from memory.facts import Fact
from memory.forgetting import purge
from memory.turns import Turn

log = logging.getLogger(__name__)

LISTED = 8


async def remember(request: Request, text: str) -> None:
    incoming, translate, app = request.incoming, request.translate, request.app
    text = text or incoming.quoted
    known = await facts.list_current(request.db, incoming.memory_owner)
    if not text or len(text) > facts.MAX_LENGTH:
        return request.reply(translate("memory.too_long" if text else "memory.usage", limit=facts.MAX_LENGTH))
    text = f"{incoming.user.first_name}: {text}" if incoming.in_group else text
    if is_duplicate(text, known):
        return request.reply(translate("memory.known"))
    if len(known) >= facts.MAX_FACTS:
        return request.reply(translate("memory.full", limit=facts.MAX_FACTS))
    fact = await facts.add(request.db, Fact(incoming.memory_owner, request.asker, text))
    model = app.model_for(request.asker, request.preferences.get("model", ""))

    async def confirm() -> None:
        chat, message_id = request.chat, await request.chat.post(make_fact_notice(SavedFact(fact, []), translate))
        if replaced := await replace_outdated(app.database, model, fact, request.day(time.time())):
            await chat.paced(lambda: chat.edit(message_id, make_fact_notice(SavedFact(fact, replaced), translate)))

    return request.later(confirm)


async def undo(request: Request, data: str) -> None:
    fact = next(
        (f for f in await facts.list_current(request.db, request.incoming.memory_owner) if f.id == parse_id(data)), None
    )
    if not fact or not (request.is_admin if fact.is_instruction else fact.author == request.asker):
        return request.tell(request.translate("forget.not_yours" if fact else "history.gone"))
    await facts.undo(request.db, fact)
    request.show(request.translate("forget.done"))
    return purge_in_background(request)


async def show_memory(request: Request, data: str) -> None:
    db, memory_owner, translate = request.db, request.incoming.memory_owner, request.translate
    items = [
        *(
            ("instruction" if fact.is_instruction else "fact", f"f{fact.id}", fact.text)
            for fact in await facts.list_current(db, memory_owner)
        ),
        *(("document", f"d{document.id}", document.name) for document in await documents.of_owner(db, memory_owner)),
        *(("file", f"m{file.key}", file.name) for file in await file_listing.list_made_files(db, memory_owner)),
        *(
            (note.kind, f"n{note.id}", note.text if note.kind == "lesson" else note.topic)
            for note in await notes.of_owner(db, memory_owner)
        ),
    ]
    page = min(parse_id(data), max(len(items) - 1, 0) // LISTED)
    shown = list(enumerate(items, 1))[page * LISTED : (page + 1) * LISTED]
    lines = [
        f"{n}. " + styled(translate.get(f"memory.{kind}", kind), "italic") + f" · {clip(text, 200)}"
        for n, (kind, _, text) in shown
    ]
    body: list[RichText | str] = [
        styled(translate("memory.title"), "bold"),
        join("\n", lines),
        translate("memory.delete_hint" if lines else "memory.empty"),
    ]
    if days := request.app.settings.memory.keep_days:
        body.append(translate("memory.keep_days", days=days))
    buttons = [(f"🗑 {n}", f"drop:{key}:{page}") for n, (_, key, _) in shown]
    switch = (
        "off" if is_automatic(await preferences.load(db, memory_owner), request.app.settings.memory.automatic) else "on"
    )
    toggle = ((translate(f"button.automatic_{switch}"), f"automatic:{switch}"),)
    more = len(items) > (page + 1) * LISTED
    request.show(
        join("\n\n", body), (tuple(buttons[:4]), tuple(buttons[4:]), make_page_buttons("memory", page, more), toggle)
    )


async def drop(request: Request, data: str) -> None:
    key, _, page = data.partition(":")
    if await remove(request, key):
        await show_memory(request, page)
        purge_in_background(request)


async def remove(request: Request, key: str) -> bool:
    """Delete the fact, file or note with a key such as "f12". If the sender may not, they are told."""
    db, memory_owner, wanted = request.db, request.incoming.memory_owner, parse_id(key[1:])
    fact = next((f for f in await facts.list_current(db, memory_owner) if f.id == wanted and key[0] == "f"), None)
    document = next((d for d in await documents.of_owner(db, memory_owner) if d.id == wanted and key[0] == "d"), None)
    item = None if fact and fact.is_instruction else fact or document
    made = next((f for f in await file_listing.list_made_files(db, memory_owner) if f"m{f.key}" == key), None)
    if key.startswith("m") and not made:  # A newer version has been written since the button was made.
        request.tell(request.translate("history.gone"))
        return False
    if not (request.is_admin or (item and item.author == request.asker) or (made and made.authors == {request.asker})):
        request.tell(request.translate("forget.not_yours"))
        return False
    if fact:
        await facts.forget(db, fact)
    elif document:
        await documents.remove(db, document)
    elif made:
        await file_listing.remove_made_file(db, memory_owner, made.name)
    elif key.startswith("n"):
        await notes.remove(db, memory_owner, wanted)
    return True


def purge_in_background(request: Request) -> None:
    """Clear the disk of a fact or document that is out of memory already."""

    async def finish() -> None:
        try:
            await purge.finish_erasures(request.app.database, [request.incoming.memory_owner])
        except StorageError as error:
            log.error("An erasure could not be finished: %s", error)
            request.reply(request.translate("forget.unfinished", cause=error))

    request.later(finish)


async def set_automatic(request: Request, switch: str) -> None:
    if not request.is_admin:
        return request.tell(request.translate("forget.not_yours"))
    await preferences.save(request.db, request.incoming.memory_owner, "automatic", switch)
    return await show_memory(request, "0")


def make_fact_notice(saved: SavedFact, translate: Translator) -> Post:
    keyboard = () if saved.refusal else (((translate("button.undo"), f"undo:{saved.fact.id}"),),)
    return Post(RichText(saved.describe(translate)), keyboard, silent=True)


async def run_instructions(request: Request, text: str) -> None:
    """Show, set or clear the standing instructions. Only typed text counts, and never what the message quotes."""
    translate, memory_owner = request.translate, request.incoming.memory_owner
    if text and not request.is_admin:
        return request.tell(translate("instructions.admins_only"))
    standing = await facts.list_instructions(request.db, memory_owner)
    reply, new = await run_instructions_command(request.db, memory_owner, request.asker, text, translate)
    if new:
        return request.reply(reply, (((translate("button.undo"), f"undo:{new.id}"),),))
    if text:
        request.show(reply, (((translate("button.undo"), "reinstruct:"),),) if standing else ())
        return purge_in_background(request)
    if request.app.settings.chat.instructions:
        reply += f"\n\n{translate('instructions.operator')}"
    return request.reply(reply, (((translate("button.clear"), "uninstruct:"),),) if standing else ())


async def press_clear(request: Request, _: str) -> None:
    await run_instructions(request, CLEAR[0])


async def undo_clear(request: Request, _: str) -> None:
    """Set again the instructions that the button's own message lists."""
    db, translate, memory_owner = request.db, request.translate, request.incoming.memory_owner
    if not request.is_admin:
        return request.tell(translate("instructions.admins_only"))
    standing = [instruction.text for instruction in await facts.list_instructions(db, memory_owner)]
    if not (cleared := [text for text in request.incoming.quoted.split(f"\n{BULLET}")[1:] if text not in standing]):
        return request.tell(translate("memory.known"))
    if sum(map(len, [*standing, *cleared])) > facts.MAX_INSTRUCTIONS:
        return request.tell(translate("instructions.too_long", limit=facts.MAX_INSTRUCTIONS))
    for text in cleared:
        await facts.add(db, Fact(memory_owner, request.asker, text, is_instruction=True))
    return request.show(translate("instructions.saved", text="\n".join(cleared)))


async def undo_facts_of(request: Request, turn: Turn, question: str) -> None:
    """Undo the facts that an edit has taken out, so that fixing "Call me Sma" does not leave two names."""
    for fact in await facts.list_current(request.db, turn.memory_owner):
        if fact.turn_id in turn.retry_options.replaces and fact.statement.rstrip(".。") not in question:
            await facts.undo(request.db, fact)
            request.reply(request.translate("chat.edit_cancelled", text=clip(fact.statement, 100)))
            purge_in_background(request)


def announce_fact(announcement: Announcement, translate: Translator) -> Post | None:
    return make_fact_notice(announcement, translate) if isinstance(announcement, SavedFact) else None


FACE = Face(
    commands={
        "remember": Action(remember),
        "memory": Action(show_memory),
        "instructions": Action(run_instructions, checks_admin=True, replaceable=True),
    },
    buttons={
        "memory": Action(show_memory),
        "automatic": Action(set_automatic, checks_admin=True),
        "undo": Action(undo, checks_admin=True),
        "drop": Action(drop, checks_admin=True),
        "uninstruct": Action(press_clear, checks_admin=True),
        "reinstruct": Action(undo_clear, checks_admin=True),
    },
    on_edit=undo_facts_of,
    announce=announce_fact,
)
