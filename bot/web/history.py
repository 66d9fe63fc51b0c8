"""These handlers list, search, show, rename, export and delete conversations, and serve their files."""

import logging
from collections.abc import Sequence
from datetime import date
from functools import partial
from itertools import groupby
from tempfile import TemporaryFile
from typing import Any, get_args
from urllib.parse import quote

from aiohttp import web
from markupsafe import Markup, escape

from askhop.core.citations import strip_citations
from askhop.core.markdown import is_web_address
from askhop.core.pictures import find_picture_type
from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure
from askhop.engine import approvals
from askhop.features import compare
from bot import wording
from bot.export.writing import Form, write_export
from bot.web.asking import MAX_FILES, can_be_retried, close_turns, get_usual_strategy
from bot.web.turn_view import load_views
from bot.web.visit import Visit
from memory import attachments, conversations, documents, turn_files, turns
from memory.conversations import Conversation, Month
from memory.database import StorageError
from memory.forgetting import erasure, purge
from memory.search import turn_search
from memory.search.history_search import SearchResult, search

log = logging.getLogger(__name__)

IN_SIDEBAR, LISTED, MATCHES, TURNS_SHOWN = 40, 100, 10, 10
MAX_QUERY, SNIPPET_LENGTH = 300, 200

_HELPERS = {
    "wording": wording,
    "approvals": approvals,
    "is_web_address": is_web_address,
    "can_be_retried": can_be_retried,
}


async def render_page(visit: Visit, template: str, **values: Any) -> web.Response:
    """Render a template that has the sidebar."""
    async with visit.app.database.read() as db:
        recent = await conversations.recent(db, visit.memory_owner, IN_SIDEBAR + 1)
    sidebar = {"recent": group_by_date(visit, recent[:IN_SIDEBAR]), "has_older": len(recent) > IN_SIDEBAR}

    def write_day(timestamp: float) -> str:
        return visit.translate.format_date(visit.local_time(timestamp))

    return await visit.render(template, **sidebar, **_HELPERS, write_day=write_day, **{"conversation": None, **values})


def group_by_date(visit: Visit, listed: Sequence[Conversation]) -> list[tuple[str, list[Conversation]]]:
    today, translate = visit.local_time().date(), visit.translate

    def name_period(conversation: Conversation) -> str:
        moment = visit.local_time(conversation.updated_at)
        if (age := (today - moment.date()).days) < 7:
            return translate("web.today" if age < 1 else "web.yesterday" if age == 1 else "web.this_week")
        return translate.format_month(moment)

    return [(period, list(group)) for period, group in groupby(listed, name_period)]


async def show_new(visit: Visit) -> web.Response:
    return await render_page(visit, "conversation.html", views=[], **_describe_composer(visit))


async def show_conversation(visit: Visit) -> web.Response:
    """Show a conversation's last turns, or those around the turn that the query names."""
    async with visit.app.database.read() as db:
        conversation = await visit.get_conversation(db)
        ids, wanted = list(await turns.load_askers(db, conversation.id)), visit.get_number("turn")
        # Pages are counted from the end, so that the newest is always full.
        end = len(ids) - ((len(ids) - 1 - ids.index(wanted)) // TURNS_SHOWN * TURNS_SHOWN if wanted in ids else 0)
        start = max(end - TURNS_SHOWN, 0)
        views = await load_views(visit, db, await turns.by_id(db, ids[start:end]))
    neighbours = {"earlier": ids[start - 1] if start else 0, "later": ids[end] if end < len(ids) else 0}
    values = {"conversation": conversation, "views": views, **neighbours, **_describe_composer(visit)}
    return await render_page(visit, "conversation.html", **values)


async def show_turn(visit: Visit) -> web.Response:
    """Show one turn alone, for the script that follows it while it changes."""
    async with visit.app.database.read() as db:
        conversation, turn = await visit.get_turn(db)
        [view] = await load_views(visit, db, [turn])
    return await visit.render("turn.html", view=view, conversation=conversation, **_HELPERS)


def _describe_composer(visit: Visit) -> dict[str, Any]:
    app, translate = visit.app, visit.translate
    described = {name: wording.description(strategy, translate) for name, strategy in app.strategies.items()}
    described[compare.NAME] = translate("command.compare")
    choices = [(name, wording.title(name, app.titles, translate), text) for name, text in described.items()]
    limits = {"files": MAX_FILES, "megabytes": app.settings.memory.document_megabytes}
    return {"strategies": choices, "usual_strategy": get_usual_strategy(visit), "limits": limits}


async def show_history(visit: Visit) -> web.Response:
    query, start = sanitize_text(visit.request.query.get("q", "")).strip(), visit.get_number("start")
    if len(query) > MAX_QUERY:
        raise Failure("query_long", limit=MAX_QUERY)
    matches, listed, months = list[SearchResult](), list[Conversation](), list[Month]()
    async with visit.app.database.read() as db:
        if query:
            matches = await search(db, visit.memory_owner, query, limit=MATCHES + 1, offset=start, zone=visit.zone)
        else:
            listed = await conversations.recent(db, visit.memory_owner, LISTED + 1, start)
        if "months" in visit.request.query:  # They are counted over every conversation, so only when asked for.
            months = await conversations.list_months(db, visit.memory_owner, visit.zone)
    return await render_page(
        visit,
        "history.html",
        query=query,
        start=start,
        size=MATCHES if query else LISTED,
        has_more=len(matches) > MATCHES or len(listed) > LISTED,
        matches=matches[:MATCHES],
        groups=group_by_date(visit, listed[:LISTED]),
        months=[(visit.translate.format_month(date.fromisoformat(f"{month.name}-01")), month) for month in months],
        snippet=partial(_make_snippet, query=query),
    )


def _make_snippet(text: str, query: str) -> Markup:
    line, spans = turn_search.snippet(strip_citations(text), query, SNIPPET_LENGTH)
    snippet, position = Markup(), 0
    for start, end in spans:
        snippet += Markup("{}<mark>{}</mark>").format(line[position:start], line[start:end])
        position = end
    return snippet + escape(line[position:])


async def rename(visit: Visit) -> web.Response:
    if not (title := conversations.as_title((await visit.read_form()).get("title", ""))):
        raise Failure("empty_title")
    async with visit.app.database.write(visit.memory_owner) as db:
        conversation = await visit.get_conversation(db)
        await conversations.rename(db, conversation.id, title, visit.visitor.person)
    return visit.redirect(f"/c/{conversation.id}")


async def delete(visit: Visit) -> web.Response:
    async with visit.app.database.write() as db:
        conversation = await visit.get_conversation(db)
        running = [turn.id for turn in await turns.undelivered(db) if turn.conversation_id == conversation.id]
        await close_turns(db, running)
        await erasure.delete_conversation(db, conversation)
    visit.site.cancel(running)
    return visit.redirect("/", await finish_erasure(visit, visit.translate("history.deleted")))


async def finish_erasure(visit: Visit, confirmation: str) -> str:
    """Clear the disk of what was erased, and return what to tell the person."""
    try:
        await purge.finish_erasures(visit.app.database, [visit.memory_owner])
    except StorageError as error:
        log.error("An erasure could not be finished: %s", error)
        return visit.translate("forget.unfinished", cause=error)
    return confirmation


async def export(visit: Visit) -> web.Response:
    """Send the conversation that the path names, or else all that the person has."""
    app, conversation = visit.app, None
    form: Form = next(form for form in get_args(Form) if form == visit.request.match_info["form"])
    if "conversation" in visit.request.match_info:
        async with app.database.read() as db:
            conversation = await visit.get_conversation(db)
    file = TemporaryFile()  # noqa: SIM115  The response closes it.

    def write(text: str) -> None:
        file.write(text.encode(errors="replace"))

    async with app.lock_for("export", visit.visitor.person):
        what = conversation or visit.memory_owner
        await write_export(app.database, what, form, app.titles, visit.translate, write, visit.zone)
    file.seek(0)
    return web.Response(
        body=file, headers=_describe_file(f"askhop-{conversation.id if conversation else 'all'}.{form}")
    )


async def send_file(visit: Visit) -> web.Response:
    async with visit.app.database.read() as db:
        _, turn = await visit.get_turn(db)
        file = await turn_files.load(db, turn.id, visit.get_number("position"))
    if not file:
        raise web.HTTPNotFound
    return web.Response(body=file.data, headers=_describe_file(file.name, find_picture_type(file.data)))


async def send_document(visit: Visit) -> web.Response:
    async with visit.app.database.read() as db:
        for document in await documents.of_owner(db, visit.memory_owner):
            if document.id == visit.get_number("document") and document.attachment_id:
                data = await attachments.load(db, document.attachment_id)
                return web.Response(body=data, headers=_describe_file(document.name))
    raise web.HTTPNotFound


def _describe_file(name: str, picture_type: str = "") -> dict[str, str]:
    """Return a stored file's headers. Only a picture, known by its bytes, is shown. Anything else is a download."""
    disposition = "inline" if picture_type else "attachment"
    return {
        "Content-Type": f"image/{picture_type}" if picture_type else "application/octet-stream",
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
