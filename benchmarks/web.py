"""This benchmark times the web page's list, search and conversation for a person with many conversations.

python benchmarks/web.py --conversations 10000
"""

import argparse
import asyncio
import random
import statistics
import time
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from askhop.app import open_app
from askhop.core.records import Claim, Source, Step
from askhop.settings import HttpSettings, Settings
from bot.listener import listen
from bot.web.routes import route_page
from bot.web.visit import Site
from bot.web.worker import WebWorker
from memory import conversations, sessions, turns
from memory.database import Connection
from memory.search import index
from memory.sessions import Visitor

VISITOR, REPEATS, LONG_TURNS = Visitor("1"), 9, 20
WORDS = [f"w{number}x" for number in range(20_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
SOURCE = Source("A page", "https://example.org/page")
TABLE_AND_CODE = "| Name | Sum |\n|---|--:|\n| a | $x^2$ |\n| b | 2 |\n\n```python\nprint(sum(range(10)))\n```"


def write(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, cum_weights=WEIGHTS, k=words)).capitalize()


async def store_conversation(db: Connection, rng: random.Random, asked_at: float, length: int) -> int:
    """Store a conversation. Each answer has two steps, five checked claims, a table, a formula and code."""
    stored = []
    for _ in range(length):
        fields = {"question": write(rng, 10), "strategy": "auto", "day": "", "asked_at": asked_at}
        question = turns.Question(memory_owner=VISITOR.memory_owner, chat_key="1:0", asker="1", **fields)
        sentences = [write(rng, 15) for _ in range(5)]
        answer = " ".join(f"{sentence} [1]." for sentence in sentences) + f"\n\n{TABLE_AND_CODE}"
        claims = [Claim(f"{one}.", "supported", SOURCE, one, end=answer.index(one) + len(one) + 5) for one in sentences]
        turn = await turns.add(
            db,
            question,
            status="answered",
            answer=answer,
            sources=(SOURCE,),
            steps=tuple(Step("follow_up", write(rng, 6), write(rng, 10), (SOURCE,), number=n) for n in (1, 2)),
            claims=tuple(claims),
        )
        stored.append(turn)
    await index.add(db, map(index.entry_of, stored))
    await conversations.close(db, "1:0")
    return turn.conversation_id


async def admit(db: Connection, visitor: Visitor) -> bool:
    return True


async def measure(folder: Path, count: int) -> None:
    rng = random.Random(1)
    async with open_app(Settings(data_dir=folder, model={"base_url": "http://127.0.0.1:1/v1"})) as app:
        async with app.database.write() as db:
            for age in range(count, 1, -1):
                await store_conversation(db, rng, time.time() - age * 7200, 1)
            long_id = await store_conversation(db, rng, time.time(), LONG_TURNS)
            code = await sessions.add_link(db, VISITOR)
        pages = {
            "The list": "/history",
            "The list's last page": f"/history?start={max(count - 100, 0)}",
            "A search for two rare words": "/history?q=w900x+w4000x",
            "A search for a word in most conversations": "/history?q=w0x",
            "A conversation of one turn": "/c/1",
            f"A conversation of {LONG_TURNS} turns": f"/c/{long_id}",
        }
        async with (
            listen(app, HttpSettings(), route_page(Site(app, WebWorker(app), admit))) as port,
            aiohttp.ClientSession(f"http://localhost:{port}", raise_for_status=True) as client,
        ):
            root = (await client.get(f"/sign-in/{code}")).url.path.rstrip("/")
            print("| Page | Median ms | Median CPU ms |\n|---|--:|--:|")
            for name, path in pages.items():
                walls, cpus = [], []
                for _ in range(REPEATS):
                    wall, cpu = time.perf_counter(), time.process_time()
                    await (await client.get(root + path)).read()
                    walls.append(time.perf_counter() - wall)
                    cpus.append(time.process_time() - cpu)
                print(f"| {name} | {statistics.median(walls) * 1000:.0f} | {statistics.median(cpus) * 1000:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=10_000)
    with TemporaryDirectory() as temporary:
        asyncio.run(measure(Path(temporary), parser.parse_args().conversations))
