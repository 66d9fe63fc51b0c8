"""These handlers show and delete what is stored about a person, and show what they have spent."""

from collections.abc import Collection

from aiohttp import web

from askhop.features.memory import memory_items
from askhop.features.memory.memory_items import MemoryItem
from askhop.features.memory.operations import Actor
from askhop.features.schedules import scheduled_run
from askhop.features.schedules.schedule_wording import summarize
from bot.web.history import finish_erasure, render_page
from bot.web.visit import Visit
from memory import attachments, documents, schedules, sessions, usage

USAGE_DAYS = 30
SECTIONS = {"fact": "facts", "instruction": "instructions", "document": "files", "file": "files"}


async def show_memory(visit: Visit) -> web.Response:
    async with visit.app.database.read() as db:
        items = await memory_items.list_items(db, visit.memory_owner)
        planned = await schedules.list_open(db, memory_owner=visit.memory_owner)
        whole = [one.id for one in await documents.of_owner(db, visit.memory_owner) if one.attachment_id]
    urls = {f"d{document_id}": f"{visit.root}/documents/{document_id}" for document_id in whole}
    urls |= {item.key: f"{visit.root}/files/{item.key[1:]}" for item in items if item.kind == "file"}
    sections: dict[str, list[MemoryItem]] = {name: [] for name in SECTIONS.values()}
    for item in items:
        sections.setdefault(SECTIONS.get(item.kind, "notes"), []).append(item)
    listed = [(schedule.id, summarize(schedule, visit.translate)) for schedule in planned]
    return await render_page(visit, "memory.html", sections=sections, urls=urls, schedules=listed)


async def forget(visit: Visit) -> web.Response:
    async with visit.app.database.write(visit.memory_owner) as db:
        sources = await memory_items.remove(db, _get_actor(visit), visit.request.match_info["key"])
    return visit.redirect("/memory", await _finish_forgetting(visit, sources))


async def undo(visit: Visit) -> web.Response:
    """Take back the facts and instructions that a turn has stored."""
    async with visit.app.database.write(visit.memory_owner) as db:
        _, turn = await visit.get_turn(db)
        sources = await memory_items.undo(db, _get_actor(visit), f"t{turn.id}")
    return visit.redirect(f"/c/{turn.conversation_id}?turn={turn.id}", await _finish_forgetting(visit, sources))


async def cancel_schedule(visit: Visit) -> web.Response:
    async with visit.app.database.write(visit.memory_owner) as db:
        if not (schedule := await schedules.get(db, id=visit.get_number("schedule"), memory_owner=visit.memory_owner)):
            raise web.HTTPNotFound
        stopped = await scheduled_run.cancel(db, schedule)
    visit.site.cancel(stopped)
    return visit.redirect("/memory", visit.translate("history.deleted"))


async def show_usage(visit: Visit) -> web.Response:
    person = visit.visitor.person
    async with visit.app.database.read() as db:
        values = {
            "today": await usage.sum_by_model(db, person, 1),
            "month": await usage.sum_by_model(db, person, USAGE_DAYS),
            "is_lifted": await usage.is_lifted(db, person),
            "stored_bytes": await attachments.count_bytes(db, person),
            "browsers": await sessions.count(db, person),
        }
    return await render_page(visit, "usage.html", days=USAGE_DAYS, limits=visit.app.settings.limits, **values)


def _get_actor(visit: Visit) -> Actor:
    return Actor(visit.memory_owner, visit.visitor.person, visit.visitor.name)


async def _finish_forgetting(visit: Visit, sources: Collection[int]) -> str:
    hidden = await memory_items.hide_restated(visit.app.database, visit.memory_owner, sources)
    return await finish_erasure(
        visit, visit.translate("web.forgotten_hiding" if hidden else "forget.done", count=hidden)
    )
