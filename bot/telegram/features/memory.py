"""/remember, /memory and /instructions manage long-term memory, and what is saved gets an Undo button."""

import logging
import time
from collections.abc import Collection
from dataclasses import replace
from typing import get_args

from telegram import Bot

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.feature import Announcement
from askhop.features.memory import memory_items, operations
from askhop.features.memory.fact_extraction import replace_outdated
from askhop.features.memory.memory_tool import Remembering
from askhop.features.memory.operations import Actor, MemoryNotice, Operation, Refusal, SavedFact
from bot.instructions import BULLET, CLEAR, run_instructions_command
from bot.telegram.delivery.display import Style
from bot.telegram.delivery.sending import Post, split_into_posts
from bot.telegram.face import Action, Face, Request, make_page_buttons, parse_id
from bot.telegram.intake.access import is_group_admin
from bot.telegram.rendering.richtext import RichText, join, styled
from bot.telegram.rendering.views import render_unless_confirmed
from memory import facts, turns
from memory.database import Connection, StorageError
from memory.forgetting import purge
from memory.turns import Turn

log = logging.getLogger(__name__)

LISTED = 8


def get_actor(request: Request) -> Actor:
    return Actor(request.incoming.memory_owner, request.asker, request.incoming.user.first_name, request.is_admin)


async def remember(request: Request, text: str) -> None:
    translate, app = request.translate, request.app
    try:
        saved = await operations.apply(
            request.db, get_actor(request), Operation("remember", text or request.incoming.quoted)
        )
    except Refusal as refusal:
        return request.reply(refusal.describe(translate))
    fact, model = saved.fact, app.model_for(request.asker, request.preferences.get("model", ""))

    async def confirm() -> None:
        chat, message_id = request.chat, await request.chat.post(_make_notice(saved, str(fact.id), translate))
        if replaced := await replace_outdated(app.database, model, fact, request.day(time.time())):
            notice = _make_notice(SavedFact(fact, replaced), str(fact.id), translate)
            await chat.paced(lambda: chat.edit(message_id, notice))

    return request.later(confirm)


async def undo(request: Request, data: str) -> None:
    try:
        finish_forgetting(request, await memory_items.undo(request.db, get_actor(request), data))
    except Refusal as refusal:
        request.tell(refusal.describe(request.translate))


async def show_memory(request: Request, data: str) -> None:
    db, memory_owner, translate = request.db, request.incoming.memory_owner, request.translate
    items = await memory_items.list_items(db, memory_owner)
    page = min(parse_id(data), max(len(items) - 1, 0) // LISTED)
    shown = list(enumerate(items, 1))[page * LISTED : (page + 1) * LISTED]
    lines = [
        f"{n}. " + styled(translate.get(f"memory.{item.kind}", item.kind), "italic") + f" · {clip(item.text, 200)}"
        for n, item in shown
    ]
    body: list[RichText | str] = [
        styled(translate("memory.title"), "bold"),
        join("\n", lines),
        translate("memory.delete_hint" if lines else "memory.empty"),
    ]
    if days := request.app.settings.memory.keep_days:
        body.append(translate("memory.keep_days", days=days))
    buttons = [(f"🗑 {n}", f"drop:{item.key}:{page}") for n, item in shown]
    switch = "off" if await memory_items.is_automatic(db, memory_owner, request.app.settings.memory.automatic) else "on"
    toggle = ((translate(f"button.automatic_{switch}"), f"automatic:{switch}"),)
    more = len(items) > (page + 1) * LISTED
    request.show(
        join("\n\n", body), (tuple(buttons[:4]), tuple(buttons[4:]), make_page_buttons("memory", page, more), toggle)
    )


async def drop(request: Request, data: str) -> None:
    key, _, page = data.partition(":")
    try:
        sources = await memory_items.remove(request.db, get_actor(request), key)
    except Refusal as refusal:
        return request.tell(refusal.describe(request.translate))
    await show_memory(request, page)
    return finish_forgetting(request, sources, keep_page=True)


def finish_forgetting(request: Request, sources: Collection[int], *, keep_page: bool = False) -> None:
    """Hide what restates the removed facts, say so, and clear the disk. `sources` are the turns that they came from."""

    async def confirm() -> None:
        count = await memory_items.hide_restated(request.app.database, request.incoming.memory_owner, sources)
        confirmation = memory_items.describe_forgetting(count, request.translate)
        if not keep_page:
            request.show(confirmation)
        elif count:
            request.reply(confirmation)
        purge_in_background(request)

    request.toast = request.toast or request.translate("forget.erasing")
    request.later(confirm)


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
    try:
        await memory_items.set_automatic(request.db, get_actor(request), switch == "on")
    except Refusal as refusal:
        return request.tell(refusal.describe(request.translate))
    return await show_memory(request, "0")


def _make_notice(notice: Announcement, undo_key: str, translate: Translator) -> Post:
    keyboard = (((translate("button.undo"), f"undo:{undo_key}"),),) if undo_key else ()
    return Post(RichText(notice.describe(translate)), keyboard, silent=True)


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
    listed = request.incoming.quoted.split(f"\n{BULLET}")[1:]
    try:
        restored = await operations.restore_instructions(request.db, get_actor(request), listed)
    except Refusal as refusal:
        return request.tell(refusal.describe(request.translate))
    return request.show(request.translate("instructions.saved", text="\n".join(restored)))


async def undo_facts_of(request: Request, turn: Turn, question: str) -> None:
    """Undo the facts that an edit has taken out, so that fixing "Call me Sma" does not leave two names."""
    for fact in await facts.list_current(request.db, turn.memory_owner):
        if fact.turn_id in turn.retry_options.replaces and fact.statement.rstrip(".。") not in question:
            await facts.undo(request.db, fact)
            request.reply(request.translate("chat.edit_cancelled", text=clip(fact.statement, 100)))
            purge_in_background(request)


def announce_facts(notice: Announcement, translate: Translator) -> Post | None:
    if not isinstance(notice, MemoryNotice):
        return None
    return _make_notice(notice, f"t{notice.turn_id}" if notice.saved else "", translate)


async def confirm_if_failed(db: Connection, turn_id: int, translate: Translator) -> list[Post]:
    """Confirm what a turn stored before it failed. An answered turn does so in its post-processing."""
    saved = await operations.list_saved(db, turn_id)
    turn = await turns.get(db, turn_id) if saved else None
    if not turn or turn.status != "failed":
        return []
    notice = _make_notice(MemoryNotice(turn_id, saved), f"t{turn_id}", translate)
    return split_into_posts(notice.body, notice.keyboard, silent=True)


def set_up(app: App, bot: Bot) -> None:
    app.get_feature(Remembering).is_admin = lambda chat, person: is_group_admin(bot, chat, int(person))


def hide_confirmed_steps(turn: Turn, style: Style) -> Style:
    views = dict.fromkeys(get_args(operations.MemoryAction), render_unless_confirmed)
    return replace(style, step_views={**style.step_views, **views})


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
    set_up=set_up,
    restyle=hide_confirmed_steps,
    confirm=confirm_if_failed,
    announce=announce_facts,
)
