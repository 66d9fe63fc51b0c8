"""Time the list of conversations, a search and a conversation, for one person who has very many.

    python -m benchmarks.history [--conversations 10000] [--folder DIR]

Each conversation has a title and three turns, and they span two years. Words follow Zipf's law, so queries are as full
of common words as the text. With --folder, the database is kept for another run.
"""

import argparse
import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import insert

from askhop.core.terms import STOP_WORDS
from benchmarks.recall import prose
from memory import conversations, schema, turns
from memory.backends.sqlite import open_sqlite
from memory.database import Connection, Database
from memory.search import history_search, index

OWNER, TURNS, BATCH, QUERIES, PAGE = "user:1", 3, 500, 50, 21
SECONDS = 2 * 365 * 24 * 3600


def choose_words(rng: random.Random, count: int) -> list[str]:
    words: list[str] = []
    while len(words) < count:
        words += [word for word in prose(rng, 10).split() if word not in STOP_WORDS]
    return words[:count]


async def fill(database: Database, count: int) -> None:
    rng = random.Random(0)
    blank = turns.Turn(
        memory_owner=OWNER, chat_key="1:0", asker="1", question="", strategy="chat", day="", conversation_id=0
    )
    for first in range(1, count + 1, BATCH):
        rows, said = [], []
        for number in range(first, min(first + BATCH, count + 1)):
            at, title = time.time() - SECONDS * (1 - number / count), " ".join(choose_words(rng, 4))
            rows.append(conversations.Conversation(number, OWNER, "1:0", False, str(number), title, "", 0, at, at))
            for turn_id in range(number * TURNS, (number + 1) * TURNS):
                texts = {"question": prose(rng, 10), "answer": prose(rng, 60), "status": "answered", "delivered": True}
                said.append(replace(blank, id=turn_id, conversation_id=number, asked_at=at, **texts))
        async with database.write() as db:
            await db.execute(insert(schema.conversations), list(map(asdict, rows)))
            await db.execute(insert(schema.turns), list(map(asdict, said)))
            await index.add(db, map(index.entry_of, said))


async def measure(folder: Path, count: int) -> None:
    rng = random.Random(1)

    async def show_list(db: Connection) -> None:
        await conversations.list_months(db, OWNER, None)
        await conversations.recent(db, OWNER, PAGE, rng.randrange(count))

    async def show_conversation(db: Connection) -> None:
        await turns.by_id(db, list(await turns.load_askers(db, rng.randrange(count) + 1)))

    def search(make_query: Callable[[], str]) -> Callable[[Connection], Awaitable[object]]:
        return lambda db: history_search.search(db, OWNER, make_query(), limit=PAGE)

    jobs = {
        "A page of the list, with its months": show_list,
        "A conversation": show_conversation,
        "Search: one word": search(lambda: choose_words(rng, 1)[0]),
        "Search: three words": search(lambda: " ".join(choose_words(rng, 3))),
        "Search: four letters of a word": search(lambda: choose_words(rng, 1)[0][:4]),
        "Search: a word and a month": search(lambda: f"{choose_words(rng, 1)[0]} March"),
        "Search: a sentence": search(lambda: prose(rng, 8)),
    }
    async with open_sqlite(folder) as database:
        async with database.read() as db:
            is_filled = await conversations.recent(db, OWNER, 1)
        if not is_filled:
            await fill(database, count)
        print(f"CPU milliseconds at {count} conversations: median, 95th percentile")
        for name, job in jobs.items():
            times = []
            for _ in range(QUERIES):
                start = time.process_time()
                async with database.read() as db:
                    await job(db)
                times.append(1000 * (time.process_time() - start))
            print(f"{name:<38}{statistics.median(times):>6.0f}{statistics.quantiles(times, n=20)[-1]:>6.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--conversations", type=int, default=10_000)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        asyncio.run(measure(arguments.folder or Path(temporary), arguments.conversations))


if __name__ == "__main__":
    main()
