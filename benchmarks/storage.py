"""This benchmark measures what one person's export or erasure costs, and how long it holds up everyone else.

python benchmarks/storage.py --turns 100000
"""

import argparse
import asyncio
import json
import os
import random
import resource
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from askhop.core.translator import Translator
from bot.export.writing import write_export
from memory import conversations, facts, schema, turns
from memory.backends.sqlite import open_sqlite
from memory.database import Connection, Database
from memory.forgetting import erasure, purge
from memory.search import index, index_schema

MEMORY_OWNER, SAMPLE, CONVERSATION_TURNS = "user:1", 1000, 20
WORDS = [f"w{number}x" for number in range(20_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


async def store_sample(db: Connection) -> None:
    """Store a thousand turns, of which one is a second person's."""
    rng, stored = random.Random(1), []
    for number, person in enumerate(["1"] * (SAMPLE - 1) + ["2"]):
        question, answer = (" ".join(rng.choices(WORDS, cum_weights=WEIGHTS, k=words)) for words in (10, 60))
        if number % CONVERSATION_TURNS == 0:
            await conversations.close(db, person)
        asked = turns.Question(
            memory_owner=f"user:{person}",
            chat_key=person,
            asker=person,
            question=question,
            strategy="chat",
            day="",
            asked_at=time.time() - 3600,
        )
        turn = await turns.add(db, asked)
        await turns.change(db, turn.id, status="answered", answer=answer)
        stored.append(turn.id)
    await index.add(db, map(index.entry_of, await turns.by_id(db, stored)))


def multiply(file: Path, copies: int) -> None:
    """Repeat the first person's rows under new ids."""
    ids = "id", "conversation_id", "ref", "group_id", "entry_id"
    with closing(sqlite3.connect(file)) as raw, raw:
        raw.execute("PRAGMA cache_size = -200000")
        for table in (schema.conversations, schema.turns, index_schema.entries, index_schema.postings):
            columns = [f"{c.name} + {SAMPLE} * copy" if c.name in ids else f'"{c.name}"' for c in table.c]
            names = ", ".join(f'"{c.name}"' for c in table.c)
            theirs = f"memory_owner = '{MEMORY_OWNER}'" if "memory_owner" in table.c else "owner_id = 1"
            raw.execute(
                f"WITH RECURSIVE copies(copy) AS (VALUES (1) UNION SELECT copy + 1 FROM copies LIMIT {copies - 1})"
                f" INSERT INTO {table.name} ({names})"
                f" SELECT {', '.join(columns)} FROM {table.name}, copies WHERE {theirs}"
                f" ORDER BY {'2, 3' if table is index_schema.postings else '1'}"
            )


async def measure(name: str, database: Database, job: Callable[[], Awaitable[object]]) -> None:
    """Measure a job while another chat commits ten times a second. Its wait includes that for the event loop."""
    before, waits = os.times(), []
    running = asyncio.ensure_future(job())
    while not running.done():
        start = time.monotonic()
        await asyncio.sleep(0.1)
        await database.try_writing()
        waits.append(time.monotonic() - start - 0.1)
    await running
    after = os.times()
    figures = {
        "job": name,
        "seconds": round(after.elapsed - before.elapsed, 1),
        "cpu_seconds": round(sum(after[:4]) - sum(before[:4]), 2),
        "median_wait": round(sorted(waits)[len(waits) // 2], 3),
        "longest_wait": round(max(waits), 3),
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    print(json.dumps(figures), flush=True)


async def run(folder: Path) -> None:
    async with open_sqlite(folder) as database:

        async def erase(start: Callable[[Connection], Awaitable[object]]) -> None:
            async with database.write() as db:
                await start(db)
            await purge.finish_erasures(database)

        async def delete_conversation(db: Connection) -> None:
            await erasure.delete_conversation(db, *await conversations.recent(db, MEMORY_OWNER, 1))

        async def forget_fact(db: Connection, text: str = "I keep a quokka") -> None:
            await facts.forget(db, await facts.add(db, facts.Fact(MEMORY_OWNER, "1", text)))

        print(json.dumps({"file_megabytes": database.file.stat().st_size // 10**6}))
        await measure("nothing", database, lambda: asyncio.sleep(5))
        await measure("export", database, lambda: write_export(database, MEMORY_OWNER, "md", {}, Translator(), len))
        await measure("erase one turn", database, lambda: erase(lambda db: erasure.erase_person(db, "2")))
        await measure("forget a fact", database, lambda: erase(forget_fact))
        common = partial(forget_fact, text=" ".join(WORDS[:4]))
        await measure("forget a fact of the commonest words", database, lambda: erase(common))
        await measure("delete a conversation", database, lambda: erase(delete_conversation))
        await measure("vacuum", database, database.vacuum_if_due)
        await measure("erase all turns", database, lambda: erase(lambda db: erasure.erase_person(db, "1")))


async def fill(folder: Path, count: int) -> None:
    async with open_sqlite(folder) as database, database.write() as db:
        await store_sample(db)
    multiply(database.file, count // SAMPLE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    with TemporaryDirectory() as temporary:
        # A process of its own, so that filling does not count towards peak memory.
        filler = get_context("fork").Process(
            target=lambda: asyncio.run(fill(Path(temporary), parser.parse_args().turns))
        )
        filler.start()
        filler.join()
        asyncio.run(run(Path(temporary)))
