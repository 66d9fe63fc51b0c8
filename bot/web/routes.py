"""This module lists the page's addresses. All but the sign-in link and the static files need a session."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from aiohttp import web

from bot.web import account, asking, history, signing_in
from bot.web.visit import ROOT, Site, Visit, guard, open_visit

PageHandler = Callable[[Visit], Awaitable[web.Response]]

PAGES: list[tuple[str, str, PageHandler]] = [
    ("GET", "/", history.show_new),
    ("GET", "/history", history.show_history),
    ("GET", "/export.{form:md|json|html}", history.export),
    ("GET", "/c/{conversation}", history.show_conversation),
    ("GET", "/c/{conversation}/export.{form:md|json|html}", history.export),
    ("GET", "/turns/{turn}", history.show_turn),
    ("GET", "/files/{turn}-{position}", history.send_file),
    ("GET", "/documents/{document}", history.send_document),
    ("GET", "/memory", account.show_memory),
    ("GET", "/usage", account.show_usage),
    ("POST", "/c/new/ask", asking.ask),
    ("POST", "/c/{conversation:[0-9]+}/ask", asking.ask),
    ("POST", "/c/{conversation}/rename", history.rename),
    ("POST", "/c/{conversation}/delete", history.delete),
    ("POST", "/turns/{turn}/stop", asking.stop),
    ("POST", "/turns/{turn}/write", asking.write_now),
    ("POST", "/turns/{turn}/retry", asking.retry),
    ("POST", "/turns/{turn}/{action:continue|fix}", asking.go_on),
    ("POST", "/turns/{turn}/undo", account.undo),
    ("POST", "/requests/{request}/{answer:allow|refuse}", asking.decide),
    ("POST", "/memory/{key}/delete", account.forget),
    ("POST", "/schedules/{schedule}/delete", account.cancel_schedule),
    ("POST", "/sign-out", signing_in.sign_out),
]


def route_page(site: Site) -> list[web.RouteDef]:
    async def serve(page: PageHandler, request: web.Request) -> web.Response:
        return await page(await open_visit(site, request))

    async def send_static(request: web.Request) -> web.FileResponse:
        file = Path(__file__).with_name("static") / request.match_info["name"]
        return web.FileResponse(file, headers={"Cache-Control": "no-cache"})

    sign_in = guard(site, partial(signing_in.sign_in, site))
    return [
        *(
            web.route(method, root + path, guard(site, partial(serve, page)))
            for root in ("", ROOT)
            for method, path, page in PAGES
        ),
        web.get("/sign-in/{code}", sign_in, allow_head=False),
        web.post("/sign-in/{code}", sign_in),
        web.get(r"/static/{name:page\.css|page\.js|icon\.svg}", guard(site, send_static)),
    ]
