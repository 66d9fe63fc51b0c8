"""Facts in the terminal: announcing a new one, /memory, /instructions and /forget."""

import sys

from askhop.api import MEMORY_OWNER
from askhop.core.translator import Translator
from askhop.engine.feature import Announcement
from bot.instructions import run_instructions_command
from bot.terminal.screen import printable
from memory import facts
from memory.database import Database
from memory.forgetting import purge


async def announce(saved: Announcement) -> None:
    """On standard error, since standard output is the answer's."""
    translate = Translator()
    print(printable(f"{saved.describe(translate)}\n{translate('terminal.forget_hint')}"), file=sys.stderr, flush=True)


async def show(database: Database) -> None:
    async with database.read() as db:
        lines = [f"{fact.id}. {fact.text}" for fact in reversed(await facts.list_current(db, MEMORY_OWNER))]
    print(printable("\n".join(lines)) or Translator()("terminal.no_facts"))


async def forget(database: Database, number: str) -> None:
    async with database.write(MEMORY_OWNER) as db:
        if fact := next((fact for fact in await facts.list_current(db, MEMORY_OWNER) if str(fact.id) == number), None):
            await facts.forget(db, fact)
    await purge.finish_erasures(database, [MEMORY_OWNER])
    print(Translator()("forget.done" if fact else "terminal.forget_hint"))


async def run_instructions(database: Database, text: str) -> None:
    async with database.write(MEMORY_OWNER) as db:
        reply, _ = await run_instructions_command(db, MEMORY_OWNER, MEMORY_OWNER, text, Translator())
    await purge.finish_erasures(database, [MEMORY_OWNER])
    print(printable(reply))
