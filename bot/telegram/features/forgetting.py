"""/forget and the Delete button erase what is stored. Each asks first, and the first button then confirms."""

import logging

from askhop.core.strings import clip
from askhop.features.memory import memory_items
from askhop.features.memory.operations import Refusal
from bot.telegram.face import Action, Face, Request
from bot.telegram.features.history import ListPlace, get_own_conversation, get_title, read_place
from bot.telegram.features.memory import finish_forgetting, get_actor
from bot.telegram.intake.questions import stop_turns
from memory import conversations, turns
from memory.conversations import Conversation
from memory.database import StorageError
from memory.forgetting import erasure, purge

log = logging.getLogger(__name__)


async def forget(request: Request, text: str) -> None:
    translate, incoming = request.translate, request.incoming
    if text.lower() == "all":
        question = translate("forget.all_group" if incoming.in_group else "forget.all")
        confirm(request, question, "erase", "erase:all")
    elif text:
        await _confirm_matches(request, text)
    elif conversation := await conversations.current(request.db, incoming.chat_key):
        await confirm_deletion(request, str(conversation.id))
    else:
        request.reply(translate("forget.usage"))


async def confirm_deletion(request: Request, data: str) -> None:
    """Ask whether to delete a conversation. The data is its id and, if it was opened from /history, the place there."""
    if not (conversation := await _get_deletable(request, data)):
        return
    question = request.translate("forget.conversation", title=get_title(request, conversation))
    if ":" not in data:
        confirm(request, question, "delete", f"erase:c{conversation.id}")
        return
    place = read_place(request, data, 1)
    delete = request.translate("button.delete"), f"erase:c{conversation.id}:{place.token}"
    place.show(question, ((delete, (request.translate("button.cancel"), f"open:{conversation.id}:0:{place.token}")),))


async def erase(request: Request, data: str) -> None:
    """Erase what the data names: "all", "c" and a conversation's id, or the keys of facts and files."""
    if data == "all":
        await _erase_all(request)
    elif not data.startswith("c"):
        await _erase_items(request, data.split(","))
    elif conversation := await _get_deletable(request, data[1:]):
        await stop_turns(
            request, [t.id for t in await turns.undelivered(request.db) if t.conversation_id == conversation.id]
        )
        await erasure.delete_conversation(request.db, conversation)
        place = read_place(request, data, 1) if ":" in data else None
        _purge_and_confirm(request, [conversation.memory_owner], request.translate("history.deleted"), place)


async def erase_person(request: Request, person: str) -> None:
    await stop_turns(request, [turn.id for turn in await turns.undelivered(request.db) if turn.asker == person])
    _purge_and_confirm(request, await erasure.erase_person(request.db, person), request.translate("forget.erased"))


async def erase_group(request: Request, memory_owner: str) -> None:
    await stop_turns(
        request, [turn.id for turn in await turns.undelivered(request.db) if turn.memory_owner == memory_owner]
    )
    await erasure.erase_owner(request.db, memory_owner)
    _purge_and_confirm(request, [memory_owner], request.translate("forget.erased"))


async def cancel(request: Request, asker: str) -> None:
    """Call an erasure off. The data is the id of the person who was asked to confirm it."""
    if asker == request.asker:
        request.show(request.translate("forget.kept"))
    else:
        request.tell(request.translate("forget.not_yours"))


def confirm(request: Request, question: str, verb: str, data: str) -> None:
    buttons = (
        (request.translate(f"button.{verb}"), data),
        (request.translate("button.cancel"), f"cancel:{request.asker}"),
    )
    request.show(question, (buttons,))


async def _confirm_matches(request: Request, text: str) -> None:
    items = await memory_items.list_items(request.db, request.incoming.memory_owner)
    if matches := memory_items.find_matches([item for item in items if not item.key.startswith("n")], text):
        question = "\n".join([request.translate("forget.facts"), *(f"• {clip(item.text, 300)}" for item in matches)])
        if any(item.kind in ("document", "file") for item in matches):
            question += f"\n\n{request.translate('forget.with_work')}"
        confirm(request, question, "forget", f"erase:{','.join(item.key for item in matches)}")
    else:
        request.reply(request.translate("forget.no_match"))


async def _erase_items(request: Request, keys: list[str]) -> None:
    sources, is_refused = [], False
    for key in keys:
        try:
            sources += await memory_items.remove(request.db, get_actor(request), key)
        except Refusal as refusal:
            request.tell(refusal.describe(request.translate))
            is_refused = True
    finish_forgetting(request, sources, keep_page=is_refused)


async def _get_deletable(request: Request, data: str) -> Conversation | None:
    conversation = await get_own_conversation(request, data)
    if conversation and not await memory_items.may_delete_conversation(request.db, get_actor(request), conversation.id):
        request.tell(request.translate("chat.not_yours"))
        return None
    return conversation


async def _erase_all(request: Request) -> None:
    if not request.is_admin:
        request.tell(request.translate("forget.not_yours"))
    elif request.incoming.in_group:
        await erase_group(request, request.incoming.memory_owner)
    else:
        await erase_person(request, request.asker)


def _purge_and_confirm(
    request: Request, memory_owners: list[str], confirmation: str, place: ListPlace | None = None
) -> None:
    """Clear the disk of what was erased, and confirm only once nothing is left there."""
    database, translate = request.app.database, request.translate

    async def finish() -> None:
        jobs = None
        try:
            jobs = await purge.delete_rows(database, memory_owners)
            await purge.scrub(database, jobs)
        except StorageError as error:
            log.error("An erasure could not be finished: %s", error)
            request.show(translate("forget.not_scrubbed") if jobs else translate("forget.unfinished", cause=error))
        else:
            if place:
                place.show(confirmation, ((place.back,),))
            else:
                request.show(confirmation)

    request.toast = translate("forget.erasing")
    request.later(finish)


FACE = Face(
    commands={"forget": Action(forget, checks_admin=True)},
    buttons={
        "delete": Action(confirm_deletion, checks_admin=True),
        "erase": Action(erase, checks_admin=True, across_owners=True),
        "cancel": Action(cancel),
    },
)
