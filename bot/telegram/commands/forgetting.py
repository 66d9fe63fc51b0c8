"""/forget and deleting a conversation. Each asks first, and its first button confirms."""

import logging

from askhop.text.ranking import best_first
from bot.telegram.commands.history import own_conversation
from bot.telegram.commands.questions import halt
from bot.telegram.commands.remembering import remove
from bot.telegram.commands.request import Request
from memory import conversations, documents, erasure, facts, turns
from memory.conversations import Conversation
from memory.database import StorageError
from memory.terms import terms
from strategies.text import clip

log = logging.getLogger(__name__)

# Their keys must fit in a button's 64 bytes.
MAX_MATCHES = 5


async def forget(request: Request, text: str) -> None:
    say, incoming = request.say, request.incoming
    if text.lower() == "all":
        question = say("forget.all_group" if incoming.in_group else "forget.all")
        _confirm(request, question, "erase", "all")
    elif text:
        await _confirm_matches(request, text)
    elif conversation := await conversations.current(request.db, incoming.place):
        await confirm_deletion(request, str(conversation.id))
    else:
        request.reply(say("forget.usage"))


async def confirm_deletion(request: Request, data: str) -> None:
    if conversation := await _deletable(request, data):
        _confirm(request, request.say("forget.conversation", title=conversation.title), "delete", f"c{conversation.id}")


async def erase(request: Request, data: str) -> None:
    """The data is "all", "c" and a conversation's id, or the keys of facts and documents."""
    if data == "all":
        await _erase_all(request)
    elif not data.startswith("c"):
        if all([await remove(request, key) for key in data.split(",")]):
            request.show(request.say("forget.done"))
    elif conversation := await _deletable(request, data[1:]):
        await halt(request, [t.id for t in await turns.undelivered(request.db) if t.conversation_id == conversation.id])
        await erasure.delete_conversation(request.db, conversation)
        request.show(request.say("history.deleted"))


async def cancel(request: Request, _: str) -> None:
    request.show(request.say("forget.kept"))


def _confirm(request: Request, question: str, verb: str, data: str) -> None:
    request.show(
        question, (((request.say(f"button.{verb}"), f"erase:{data}"), (request.say("button.cancel"), "cancel")),)
    )


async def _confirm_matches(request: Request, text: str) -> None:
    """Offer what has all the words, or else the best match."""
    db, scope = request.db, request.incoming.scope
    held = {f"f{fact.id}": fact.text for fact in await facts.known(db, scope)}
    held |= {f"d{document.id}": document.name for document in await documents.of_scope(db, scope)}
    matches = best_first(text, list(held), held.__getitem__, matching=True)
    keys = [key for key in matches if set(terms(text)) <= set(terms(held[key]))][:MAX_MATCHES] or matches[:1]
    if keys:
        question = "\n".join([request.say("forget.facts"), *(f"• {clip(held[key], 300)}" for key in keys)])
        _confirm(request, question, "forget", ",".join(keys))
    else:
        request.reply(request.say("forget.no_match"))


async def _deletable(request: Request, data: str) -> Conversation | None:
    conversation = await own_conversation(request, data)
    if (
        conversation
        and not request.is_admin
        and set((await turns.outline(request.db, conversation.id)).values()) != {request.asker}
    ):
        request.tell(request.say("chat.not_yours"))
        return None
    return conversation


async def _erase_all(request: Request) -> None:
    incoming, db = request.incoming, request.db
    if not request.is_admin:
        return request.tell(request.say("forget.not_yours"))
    running = await turns.undelivered(db)
    if incoming.in_group:
        await halt(request, [turn.id for turn in running if turn.scope == incoming.scope])
        await erasure.erase_scope(db, incoming.scope)
    else:
        await halt(request, [turn.id for turn in running if turn.asker == request.asker])
        await erasure.erase_person(db, request.asker)

    async def scrub() -> None:
        try:
            await erasure.scrub(request.app.database)
        except StorageError as error:
            log.error("The database could not be scrubbed after an erasure: %s", error)
            request.show(request.say("forget.not_scrubbed"))
        else:
            request.show(request.say("forget.erased"))

    return request.later(scrub)
