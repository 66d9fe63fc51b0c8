"""A one-time link becomes a session here, and a session ends."""

from contextlib import suppress

from aiohttp import web

from askhop.core.translator import Translator
from bot.web.visit import Site, Visit, open_visit, read_language, redirect, render
from memory import sessions


async def sign_in(site: Site, request: web.Request) -> web.Response:
    """Use a link up. A public one first shows a button, since a chat app or a virus scanner may fetch it."""
    code, database = request.match_info["code"], site.app.database
    async with database.read() as db:
        visitor = await sessions.find(db, code, is_link=True)
        is_valid = visitor is not None and await site.is_admitted(db, visitor)
    if not (visitor and is_valid):
        with suppress(web.HTTPUnauthorized):
            await open_visit(site, request)
            return redirect("/")
        raise web.HTTPUnauthorized
    if site.public_url and request.method == "GET":
        return render("sign_in.html", Translator(visitor.language or read_language(request)), name=visitor.name)
    async with database.write(visitor.memory_owner) as db:
        token = await sessions.redeem(db, code)
    if not token:
        raise web.HTTPUnauthorized
    response, name = redirect("/"), site.name_cookie(request)
    response.set_cookie(
        name, token, max_age=sessions.SESSION_SECONDS, secure=site.is_secure, httponly=True, samesite="Lax"
    )
    return response


async def sign_out(visit: Visit) -> web.Response:
    form = await visit.read_form()
    async with visit.app.database.write(visit.memory_owner) as db:
        if form.get("everywhere"):
            await sessions.end_all(db, visit.visitor.person)
        else:
            await sessions.end(db, visit.request.cookies[visit.site.name_cookie(visit.request)])
    return redirect("/")
