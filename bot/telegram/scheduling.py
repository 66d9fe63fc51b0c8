"""Runs the ticker for Telegram, and pauses the schedules that can no longer be delivered."""

from collections.abc import Callable
from functools import partial

from telegram import Update, User

from askhop.engine.application import App
from askhop.engine.queues import Queue
from askhop.features.schedules.ticker import Ticker
from bot.telegram.commands import access
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.updates.incoming import Incoming
from memory import schedules
from memory.database import Connection, Database
from memory.schedules import Schedule


def make_ticker(app: App, pacer: Pacer, queue: Queue, beat: Callable[[], None] = lambda: None) -> Ticker:
    return Ticker(app, queue, partial(_may_run, app), lambda: pacer.is_congested, beat)


async def pause_on_departure(database: Database, update: Update) -> None:
    """When the bot is blocked or removed, or a member leaves. A silent watch would never find that out by sending."""
    if (change := update.my_chat_member) and change.new_chat_member.status in ("left", "kicked"):
        chat, whose = change.chat.id, {}
    elif update.message and (member := update.message.left_chat_member):
        chat, whose = update.message.chat_id, {"owner": str(member.id)}
    else:
        return
    memory_owner = f"group:{chat}" if chat < 0 else f"user:{chat}"
    async with database.write(memory_owner) as db:
        await schedules.pause(db, memory_owner=memory_owner, **whose)


async def _may_run(app: App, db: Connection, schedule: Schedule) -> bool:
    owner = User(int(schedule.owner), schedule.speaker, is_bot=False, username=schedule.username or None)
    return await access.is_admitted(db, app, Incoming(schedule.chat, schedule.topic, owner))
