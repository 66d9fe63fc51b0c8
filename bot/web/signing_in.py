"""A one-time link becomes a session here, and a session ends."""

from aiohttp import web

from askhop.core.translator import Translator
from bot.web.visit import Site, Visit, read_language, redirect, render
from memory import sessions


async def sign_in(site: Site, request: web.Request) -> web.Response:
    """Use a link up. A public one first shows a button, since a chat app or a virus scanner may fetch it."""
    code, database = request.match_info["code"], site.app.database
    home = f"{site.make_root(code)}/"
    response = redirect(home)
    async with database.read() as db:
        visitor = await sessions.find(db, code, is_link=True)
        if not visitor or not await site.is_admitted(db, visitor):
            return response  # A browser that has used the link is still signed in there, and any other is refused.
    if site.public_url and request.method == "GET":
        return render("sign_in.html", Translator(visitor.language or read_language(request)), name=visitor.name)
    async with database.write(visitor.memory_owner) as db:
        token = await sessions.redeem(db, code)
    if token:
        response.set_cookie(
            site.cookie_name,
            token,
            path=home,
            max_age=sessions.SESSION_SECONDS,
            secure=site.is_secure,
            httponly=True,
            samesite="Lax",
        )
    return response


async def sign_out(visit: Visit) -> web.Response:
    form = await visit.read_form()
    async with visit.app.database.write(visit.memory_owner) as db:
        if form.get("everywhere"):
            await sessions.end_all(db, visit.visitor.person)
        else:
            await sessions.end(db, visit.request.cookies[visit.site.cookie_name])
    return visit.redirect("/")
