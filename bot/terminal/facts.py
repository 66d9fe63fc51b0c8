"""Facts in the terminal: announcing a new one, /memory, /instructions and /forget."""

import sys

from askhop.api import SCOPE
from askhop.locales.catalogue import Catalogue
from askhop.remembering.facts import Learnt
from bot.instructions import run_instructions_command
from bot.terminal.screen import printable
from memory import facts
from memory.database import Database
from memory.forgetting import purge


async def announce(learnt: Learnt) -> None:
    """On standard error, since standard output is the answer's."""
    say = Catalogue()
    print(printable(f"{learnt.describe(say)}\n{say('terminal.forget_hint')}"), file=sys.stderr, flush=True)


async def show(database: Database) -> None:
    async with database.read() as db:
        lines = [f"{fact.id}. {fact.text}" for fact in reversed(await facts.list_current(db, SCOPE))]
    print(printable("\n".join(lines)) or Catalogue()("terminal.no_facts"))


async def forget(database: Database, number: str) -> None:
    async with database.write(SCOPE) as db:
        if fact := next((fact for fact in await facts.list_current(db, SCOPE) if str(fact.id) == number), None):
            await facts.forget(db, fact)
    await purge.finish_erasures(database, [SCOPE])
    print(Catalogue()("forget.done" if fact else "terminal.forget_hint"))


async def run_instructions(database: Database, text: str) -> None:
    async with database.write(SCOPE) as db:
        reply, _ = await run_instructions_command(db, SCOPE, SCOPE, text, Catalogue())
    await purge.finish_erasures(database, [SCOPE])
    print(printable(reply))
