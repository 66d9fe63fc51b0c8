"""This module decides who gets a page, and gives each handler a Visit: a request by someone who is signed in."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from yarl import URL

from askhop.core.strings import clip, sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.engine.application import App
from askhop.engine.queues import Queue
from askhop.features.memory.operations import Refusal
from askhop.features.schedules.timing import get_machine_zone
from bot.web.worker import WebWorker
from memory import conversations, preferences, sessions, turns
from memory.conversations import Conversation
from memory.database import Connection, StorageError
from memory.sessions import Visitor
from memory.turns import Turn

log = logging.getLogger(__name__)

ROOT = "/{root:[0-9a-f]{16}}"
"""This route matches the paths that `Site.make_root` gives."""
LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under "no-referrer", a browser would send our own forms with the Origin "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    extensions=["jinja2.ext.do"],
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@dataclass
class Site:
    """A Site holds what all requests for the page share."""

    app: App
    worker: WebWorker
    is_admitted: Callable[[Connection, Visitor], Awaitable[bool]]
    """This is asked at every request, so that a session lasts no longer than its person's access."""
    public_url: str = ""
    """Without this address, the page is served on loopback alone."""
    queue: Queue | None = None
    """Until the queue is open, questions are only stored. Whoever opens it submits those that are unfinished."""

    def submit(self, turn: Turn) -> None:
        if self.queue:
            self.queue.submit(turn)

    def cancel(self, turn_ids: list[int]) -> None:
        if self.queue:
            self.queue.cancel(turn_ids)

    def is_own_host(self, request: web.Request) -> bool:
        """Say whether a request names us. A reverse proxy may name loopback, which no other site's page can."""
        try:
            host = URL(f"//{request.host}").raw_host
        except ValueError:
            return False
        return host in LOOPBACK or (bool(host) and host == URL(self.public_url).raw_host)

    def is_own_origin(self, request: web.Request) -> bool:
        own = str(URL(self.public_url).origin()) if self.public_url else f"http://{request.host}"
        return request.headers.get("Origin") == own

    @property
    def is_secure(self) -> bool:
        return URL(self.public_url).scheme == "https"

    @property
    def cookie_name(self) -> str:
        """Under TLS, the name's prefix keeps a sister domain from setting the cookie."""
        return "__Host-askhop" if self.is_secure else "askhop"

    def make_root(self, code: str) -> str:
        """Return the path under which the session from a link has its pages.

        A browser sends a cookie to every port of a host, but only for the cookie's path. So without TLS, that path is
        one which no other server on the host can know.
        """
        return "" if self.is_secure else "/" + sha256(code.encode(errors="replace")).hexdigest()[:16]


@dataclass
class Visit:
    site: Site
    request: web.Request
    visitor: Visitor
    preferences: dict[str, str]

    @property
    def app(self) -> App:
        return self.site.app

    @property
    def memory_owner(self) -> str:
        return self.visitor.memory_owner

    @property
    def root(self) -> str:
        return _get_root(self.request)

    @property
    def language(self) -> str:
        return self.preferences.get("language") or self.visitor.language or read_language(self.request)

    @cached_property
    def translate(self) -> Translator:
        return Translator(self.language)

    @cached_property
    def zone(self) -> ZoneInfo:
        """This is the zone that the person has chosen, or else their browser's, which our script puts in a cookie."""
        try:
            return ZoneInfo(self.preferences.get("timezone") or self.request.cookies["askhop-zone"])
        except (KeyError, ValueError, OSError):
            return ZoneInfo(get_machine_zone() or "UTC")

    def local_time(self, timestamp: float | None = None) -> datetime:
        return datetime.fromtimestamp(timestamp or time.time(), self.zone)

    def get_number(self, name: str) -> int:
        """Return a number from the path or the query, or 0 if there is none that the database could hold."""
        text = self.request.match_info.get(name) or self.request.query.get(name, "")
        return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0

    async def read_form(self) -> dict[str, str]:
        fields = await self.request.post()
        return {name: sanitize_text(value) for name, value in fields.items() if isinstance(value, str)}

    async def get_conversation(self, db: Connection, conversation_id: int | None = None) -> Conversation:
        """Return the conversation that the path names. Another person's looks just like one that is not there."""
        found = await conversations.get(db, conversation_id or self.get_number("conversation"))
        if not found or found.memory_owner != self.memory_owner:
            raise web.HTTPNotFound
        return found

    async def get_turn(self, db: Connection) -> tuple[Conversation, Turn]:
        if not (turn := await turns.get(db, self.get_number("turn"))):
            raise web.HTTPNotFound
        return await self.get_conversation(db, turn.conversation_id), turn

    async def render(self, template: str, **values: Any) -> web.Response:
        """Fill a template on another thread, since a long answer is slow to lay out."""
        flash = unquote(self.request.cookies.get("askhop-flash", "")) if template != "turn.html" else ""
        values |= {"visit": self, "root": self.root, "flash": flash}
        response = await asyncio.to_thread(render, template, self.translate, **values)
        if flash:
            response.del_cookie("askhop-flash", path=f"{self.root}/")
        return response

    def redirect(self, path: str, flash: str = "") -> web.Response:
        """Send the browser to one of the session's pages, which shows `flash` once."""
        response = redirect(self.root + path)
        if flash:
            text = quote(clip(flash, 300))
            response.set_cookie(
                "askhop-flash", text, path=f"{self.root}/", max_age=30, httponly=True, samesite="Strict"
            )
        return response


def render(template: str, translate: Translator, status: int = 200, **values: Any) -> web.Response:
    html = _TEMPLATES.get_template(template).render(translate=translate, **values)
    return web.Response(body=html.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8")


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def _get_root(request: web.Request) -> str:
    return f"/{request.match_info['root']}" if "root" in request.match_info else ""


def read_language(request: web.Request) -> str:
    wanted = re.match(r"[A-Za-z]{2,3}(-[A-Za-z]{2,4})?", request.headers.get("Accept-Language", ""))
    return wanted[0] if wanted else Translator().language


def guard(site: Site, handler: Handler) -> Handler:
    """Refuse what is meant for another host or written by another site, and put each failure into words."""

    async def guarded(request: web.Request) -> web.StreamResponse:
        def explain(status: int, word: Callable[[Translator], str]) -> web.Response:
            translate = Translator(request.get(_LANGUAGE) or read_language(request))
            home = f"{_get_root(request)}/" if _LANGUAGE in request else ""
            return render("notice.html", translate, status, text=word(translate), home=home)

        response: web.StreamResponse
        try:
            if not site.is_own_host(request) or (request.method == "POST" and not site.is_own_origin(request)):
                raise web.HTTPForbidden
            response = await handler(request)
        except web.HTTPUnauthorized:
            response = explain(401, lambda translate: translate("web.use_bot" if site.public_url else "web.use_start"))
        except web.HTTPClientError as error:
            key = f"web.status_{error.status}"
            response = explain(error.status, lambda translate: translate.get(key) or translate("web.status_400"))
        except Failure as failure:
            response = explain(422, failure.explain)
        except Refusal as refusal:
            response = explain(422, refusal.describe)
        except StorageError as error:
            log.error("The web page cannot use the database: %s", error)
            response = explain(503, lambda translate: translate("web.status_503"))
        except ConnectionError:
            raise  # The browser has gone.
        except Exception:
            log.exception("The web page hit a bug")
            response = explain(500, lambda translate: translate("error.internal"))
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return guarded


_LANGUAGE = web.RequestKey("language", str)


async def open_visit(site: Site, request: web.Request) -> Visit:
    """Return the visit of a request that has a session. No body is read before this."""
    async with site.app.database.read() as db:
        visitor = await sessions.find(db, request.cookies.get(site.cookie_name, ""))
        if not visitor or not await site.is_admitted(db, visitor):
            raise web.HTTPUnauthorized
        visit = Visit(site, request, visitor, await preferences.load(db, visitor.person))
    request[_LANGUAGE] = visit.language
    return visit
