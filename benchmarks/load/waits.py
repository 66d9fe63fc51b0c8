"""This module measures how long other chats wait for a plain answer while one person has a heavy job."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from itertools import cycle

from benchmarks import storage
from benchmarks.load.rig import Command, Rig, open_rig
from tests.servers.model import Calls, Stream

# The first person is the one whose history `storage.fill` stores.
HOARDER, HEAVY, OTHERS = 1, 3, range(100, 130)
PATIENCE = 240


def write_prose(characters: int) -> str:
    """Write Markdown with a large vocabulary, as real text has."""
    rng, paragraphs = random.Random(characters), []
    for _ in range(characters // 300):
        words = rng.choices(storage.WORDS, cum_weights=storage.WEIGHTS, k=70)
        paragraphs.append(f"**{words[0]}** {' '.join(words[1:35])}. {' '.join(words[35:])}.")
    return "\n\n".join(paragraphs)[:characters]


async def wait_for_answer(rig: Rig, known: int) -> None:
    await rig.telegram.until(
        lambda: any(m.chat == HEAVY and m.buttons for m in rig.telegram.messages[known:]), PATIENCE
    )


async def nothing(_: Rig) -> None:
    await asyncio.sleep(2)


async def stream(rig: Rig) -> None:
    """Have the model send an answer of 200,000 characters, with no pause."""
    text = await asyncio.to_thread(write_prose, 200_000)
    reply = Stream([text[start : start + 20] for start in range(0, len(text), 20)])
    rig.special_reply = lambda body: reply if body["messages"][-1]["content"].endswith("A saga, please.") else None
    known = len(rig.telegram.messages)
    rig.telegram.send("/new", user=HEAVY)
    rig.telegram.send("/agent A saga, please.", user=HEAVY)  # With a named strategy, the last part has buttons.
    await wait_for_answer(rig, known)


async def search(rig: Rig) -> None:
    """Have a search give eight results of 2 MB each."""

    def reply(body: dict) -> object:
        if body["messages"][-1]["role"] == "tool":
            return "It is in the first source [1]."
        return Calls(("search", {"query": "w7x w9x"})) if "Look it up." in body["messages"][-1]["content"] else None

    rig.special_reply, known = reply, len(rig.telegram.messages)
    rig.telegram.send("/new Look it up.", user=HEAVY)
    await wait_for_answer(rig, known)


async def paste(rig: Rig) -> None:
    """Paste 1 MB in full messages, each sent once the one before it was taken."""
    part, known = write_prose(5000)[:4095] + "x", len(rig.telegram.messages)
    for _ in range(2**20 // len(part)):
        update = rig.telegram.send(part, user=HEAVY)
        await rig.telegram.until(lambda update=update: update not in rig.telegram.pending, PATIENCE)
    await wait_for_answer(rig, known)


async def export(rig: Rig) -> None:
    rig.telegram.send("/export all", user=HOARDER)
    await rig.telegram.until(lambda: any(message.document for message in rig.telegram.messages), PATIENCE)


async def erasure(rig: Rig) -> None:
    """Erase a few turns from the large database."""
    rig.telegram.send("/forget all", user=HEAVY)
    confirmation = await rig.telegram.message("cannot be undone", chat=HEAVY)
    rig.telegram.press_data(confirmation, "erase:all", user=HEAVY)
    await rig.telegram.message("Everything is erased", chat=HEAVY, timeout=PATIENCE)


async def measure_waits(
    command: Command, stored_turns: int = 50_000, pause: float = 0.05
) -> AsyncIterator[tuple[str, str]]:
    """Yield each job's name and figures. Telegram's limits are off, so that all waiting is for the bot."""
    async with open_rig(command, limited=False) as rig:
        await storage.fill(rig.folder / "data", stored_turns)
        text = write_prose(2_000_000)
        results = [{"title": f"Page {n}", "url": f"http://127.0.0.1/{n}", "content": f"{n} {text}"} for n in range(8)]
        rig.search_results = json.dumps({"results": results}).encode()
        await rig.start()
        await rig.answered([rig.ask(OTHERS[0])])
        for job in (nothing, stream, search, paste, export, erasure):
            yield job.__name__, await _ask_during(job, rig, pause)


async def _ask_during(job: Callable[[Rig], Awaitable[None]], rig: Rig, pause: float) -> str:
    async def run() -> None:
        await job(rig)
        await asyncio.sleep(1)  # What follows an answer is a part of the job.

    started, waits, chats = time.monotonic(), [], cycle(OTHERS)
    running = asyncio.create_task(run())
    while not running.done():
        waits.append(await rig.time_question(next(chats), PATIENCE))
        await asyncio.sleep(pause)
    await running
    longest, cpu = map(max, zip(*waits, strict=True))
    return (
        f"longest {longest:.2f} s, and {cpu:.2f} s of CPU; {len(waits)} questions in {time.monotonic() - started:.0f} s"
    )
