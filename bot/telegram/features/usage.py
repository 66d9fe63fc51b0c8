"""Each person sees what they have spent with /usage. The owner hears of a daily limit, and can lift it for the day."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from telegram.error import TelegramError

from askhop.core.strings import clip
from askhop.core.translator import Translator
from bot import wording
from bot.telegram.delivery.sending import Button, Chat, ChatGone, Post
from bot.telegram.face import Action, Face, Request, Runtime
from bot.telegram.features.sharing import owner_only
from bot.telegram.intake import access
from bot.telegram.rendering.richtext import RichText, join, styled
from memory import people, usage
from memory.database import Connection
from memory.usage import EVERYONE

log = logging.getLogger(__name__)

USAGE_DAYS = 30


async def show_usage(request: Request, _: str) -> None:
    limits = request.app.settings.limits
    sections = [await _format_usage(request, "usage.yours", request.asker, limits.daily_tokens_per_user)]
    buttons = []
    if await access.get_role(request) == "owner" and not request.incoming.in_group:
        sections.append(await _format_usage(request, "usage.everyone", EVERYONE, limits.daily_tokens))
        for asker in await usage.list_stopped(request.db):
            buttons.append((await _make_lift_button(request.db, asker, request.translate),))
    request.reply(join("\n\n", sections), tuple(buttons))


async def lift(request: Request, data: str) -> None:
    """Lift a limit for today. The data is the day on which it was reached, and whose it is."""
    day, _, asker = data.partition(":")
    if day != usage.today():
        return request.show(request.translate("usage.day_over"))
    is_news = not await usage.is_lifted(request.db, asker)
    await usage.lift_limit(request.db, asker)
    request.show(request.translate("usage.lifted_for", name=await _name(request.db, asker, request.translate)))
    if is_news and asker.isdecimal() and asker != request.asker:
        translate = Translator(await people.find_language(request.db, asker))
        chat = Chat(request.chat.bot, request.chat.pacer, int(asker), None)
        request.later(lambda: chat.post(Post(RichText(translate("usage.lifted_yours")))))
    return None


@asynccontextmanager
async def report_limits(runtime: Runtime) -> AsyncIterator[None]:
    def report(asker: str, limit: int) -> None:
        runtime.app.background.start(_tell_owner(runtime, asker, limit))

    runtime.app.on_daily_limit = report
    yield


async def _tell_owner(runtime: Runtime, asker: str, limit: int) -> None:
    """Tell the owner that a limit is reached. If they cannot be reached, their /usage has the same button."""
    app = runtime.app
    async with app.database.read() as db:
        if not (owner := await access.find_owner(db, app)):
            return
        translate = Translator(await people.find_language(db, owner))
        key = "everyone" if asker == EVERYONE else "you" if asker == owner else "person"
        text = translate(f"usage.reached_{key}", name=await _name(db, asker, translate), limit=limit)
        post = Post(RichText(text), ((await _make_lift_button(db, asker, translate),),))
    try:
        await Chat(runtime.bot, runtime.pacer, int(owner), None).post(post)
    except (ChatGone, TelegramError) as error:
        log.warning("The owner could not be told of a daily limit: %s", error)


async def _make_lift_button(db: Connection, asker: str, translate: Translator) -> Button:
    return translate("button.lift", name=clip(await _name(db, asker, translate), 30)), f"lift:{usage.today()}:{asker}"


async def _name(db: Connection, asker: str, translate: Translator) -> str:
    if asker == EVERYONE:
        return translate("usage.all")
    return next((person.name for person in await people.list_all(db) if person.id == asker), asker)


async def _format_usage(request: Request, heading: str, asker: str, limit: int) -> RichText:
    translate = request.translate
    today, month = [await usage.sum_by_model(request.db, asker, days) for days in (1, USAGE_DAYS)]
    counted = sum(row.counted_tokens for row in today)
    state = "usage.limit_lifted" if await usage.is_lifted(request.db, asker) else "usage.limit"
    lines = [
        translate("usage.today", amount=wording.spending(today, translate)),
        translate(state, counted=counted, limit=limit) if limit else "",
        translate("usage.month", days=USAGE_DAYS, amount=wording.spending(month, translate)),
        *(f"• {row.model}: {wording.spending([row], translate)}" for row in month),
    ]
    return join("\n", [styled(translate(heading), "bold"), *lines])


FACE = Face(
    commands={"usage": Action(show_usage)},
    buttons={"lift": Action(owner_only(lift), across_owners=True)},
    run_beside=report_limits,
)
