"""Time recall and search in a large database.

    python benchmarks/recall.py [--turns 100000] [--folder DIR]

A tenth of the turns are the asker's. Nine other people have copies of them, stored in between. Words follow Zipf's law.
A recall asks a stored question, and a search its first one to four words, so queries are as full of common words as
the text. Vectors are random, and the time that a server takes to embed a query is not counted.
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import asdict, replace
from itertools import accumulate, product
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import func, insert, select

from askhop.core.terms import STOP_WORDS
from memory import schema, turns
from memory.backends.sqlite import FILE_NAME, open_sqlite
from memory.database import Connection, Database
from memory.search import index, index_schema, vectors
from memory.search.recall_ranking import recall
from memory.search.turn_search import search

ASKER, PEOPLE, CONVERSATION_TURNS, BATCH = "user:0", 10, 10, 5000
QUERIES, DIMENSIONS = 200, 384
START, SECONDS_APART = 1_700_000_000, 600

# The commonest words are stop words, which make up about half of the text, as in English.
SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aiou")]
WORDS = sorted(STOP_WORDS) + random.Random(0).sample(list(map("".join, product(SYLLABLES, repeat=3))), 50_000)
WEIGHTS = list(accumulate(1 / (rank + 1) for rank in range(len(WORDS))))


def prose(rng: random.Random, median_words: int) -> str:
    return " ".join(rng.choices(WORDS, cum_weights=WEIGHTS, k=1 + int(median_words * rng.lognormvariate(0, 0.7))))


def direction(rng: random.Random) -> list[float]:
    return [rng.random() - 0.5 for _ in range(DIMENSIONS)]


async def sitting(db: Connection, rng: random.Random, memory_owner: str, at: float) -> list[turns.Turn]:
    """The first turn opens a conversation. The others are copies with new words, stored in one statement."""
    first = await turns.add(
        db,
        turns.Question(
            memory_owner=memory_owner,
            chat_key=memory_owner,
            asker=memory_owner,
            question="",
            strategy="chat",
            day="",
            asked_at=at,
        ),
    )
    said = [
        replace(first, id=first.id + i, question=prose(rng, 10), answer=prose(rng, 60))
        for i in range(CONVERSATION_TURNS)
    ]
    await turns.change(db, first.id, question=said[0].question, answer=said[0].answer)
    await db.execute(insert(schema.turns), [asdict(turn) for turn in said[1:]])
    return said


async def fill(folder: Path, count: int) -> None:
    """Store the asker's turns."""
    rng = random.Random(1)
    async with open_sqlite(folder) as database, database.write() as db:
        for first in range(0, count, BATCH):
            stored = []
            for number in range(first, min(first + BATCH, count), CONVERSATION_TURNS):
                stored += await sitting(db, rng, ASKER, START + number * SECONDS_APART)
            await index.add(db, map(index.entry_of, stored))
            await vectors.save(
                db, "random", {id_: direction(rng) for id_ in await vectors.find_unembedded(db, "random", BATCH)}
            )


def multiply(source: Path, target: Path) -> None:
    """Give each person a copy of the source's rows. Ids alternate between people, as if all were chatting at once."""
    changed = {name: f"{name} * {PEOPLE} + person" for name in ("id", "conversation_id", "ref", "group_id", "entry_id")}
    changed |= {"owner_id": "person", "memory_owner": "'user:' || person", "chat_key": "'user:' || person"}
    with closing(sqlite3.connect(target)) as db, db:
        db.execute("ATTACH ? AS source", [str(source)])
        db.executemany("INSERT INTO index_owners VALUES (?, ?)", [(n, f"user:{n}") for n in range(PEOPLE)])
        people = "(SELECT id AS person FROM main.index_owners)"
        for table in (
            schema.conversations,
            schema.turns,
            index_schema.entries,
            index_schema.postings,
            index_schema.vectors,
        ):
            names = table.c.keys()
            loops = [f"source.{table}", people] if "id" in names else [people, f"source.{table}"]
            values = ", ".join(changed.get(name, name) for name in names)
            db.execute(f"INSERT INTO {table} ({', '.join(names)}) SELECT {values} FROM {' CROSS JOIN '.join(loops)}")


async def measure(database: Database, name: str, queries: list[str], run: Callable[..., Awaitable[list]]) -> None:
    wall, cpu, found = [], [], 0
    for query in queries:
        began = time.perf_counter(), time.process_time()
        async with database.read() as db:
            found += bool(await run(db, query))
        wall.append(1000 * (time.perf_counter() - began[0]))
        cpu.append(1000 * (time.process_time() - began[1]))
    figures = (
        f"{clock} p50 {statistics.median(times):6.1f} ms, p95 {statistics.quantiles(times, n=20)[-1]:6.1f} ms"
        for clock, times in (("wall", wall), ("CPU", cpu))
    )
    print(f"{name:20}", *figures, f"{found}/{len(queries)} found something", sep="   ")


async def run(folder: Path, count: int) -> None:
    if not (folder / FILE_NAME).exists():
        with TemporaryDirectory() as source:
            await fill(Path(source), count // PEOPLE)
            async with open_sqlite(folder):
                multiply(Path(source, FILE_NAME), folder / FILE_NAME)
    async with open_sqlite(folder) as database:
        async with database.read() as db:
            count = await db.scalar(select(func.count()).select_from(schema.turns))
            asked = (await db.scalars(select(schema.turns.c.question).filter_by(memory_owner=ASKER))).all()
        print(f"{count} turns, {len(asked)} of them the asker's, in {database.file.stat().st_size / 1e6:.0f} MB")
        rng, now = random.Random(2), START + len(asked) * SECONDS_APART
        questions = rng.choices(asked, k=QUERIES)
        phrases = [" ".join(question.split()[: rng.randint(1, 4)]) for question in questions]

        def recalling(db: Connection, query: str, vector: vectors.Vector | None = None) -> Awaitable[list]:
            return recall(db, ASKER, query, limit=10, now=now, vector=vector)

        def with_vector(db: Connection, query: str) -> Awaitable[list]:
            return recalling(db, query, vectors.Vector("random", direction(rng)))

        await measure(database, "recall", questions, recalling)
        await measure(database, "recall with vectors", questions, with_vector)
        await measure(database, "search", phrases, lambda db, query: search(db, ASKER, query, limit=10))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time recall and search in a large database.")
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="keep the database here, to use it again")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        asyncio.run(run(arguments.folder or Path(temporary), arguments.turns))


if __name__ == "__main__":
    main()
