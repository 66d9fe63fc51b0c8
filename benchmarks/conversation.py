"""This benchmark measures how storage, CPU time and the shared start of prompts go on as one conversation grows.

    python -m benchmarks.conversation --turns 1000

A loopback model answers each question with 1,500 characters. Every tenth turn it first reads a page of 8,000.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from askhop.api import ask_at, post_process_at
from askhop.app import open_app
from askhop.core.records import Observation, Passage, Source
from askhop.core.tool import Tool
from askhop.engine.feature import Bundle, Channel
from askhop.engine.result import Silent
from askhop.settings import Settings
from tests.servers.loopback import serve
from tests.servers.model import Calls, ModelServer, Stream

RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("aeioustrnlmdk", k=RANDOM.randint(3, 8))) for _ in range(5000)]
SAMPLE = 100


def write(characters):
    return " ".join(RANDOM.choices(WORDS, k=characters // 5))[:characters]


async def page(number: int):
    return Observation("", (Passage(write(8000), Source(f"Page {number}", f"https://example.org/{number}")),))


def measure_shared_start(before, after):
    first, second = (json.dumps([body["tools"], body["messages"]]) for body in (before, after))
    return next((n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first)) / len(second)


async def main(turns, folder):
    server = ModelServer()
    async with serve(server.app) as url:
        model = {"base_url": f"{url}/v1", "context_tokens": 200_000}
        settings = Settings(data_dir=folder, model=model, limits={"daily_tokens_per_user": 0})
        async with open_app(settings) as app:
            app.features.append(Bundle(tools=[Tool("page", "Reads a page.", page, read_only=True, output="source")]))
            said, seconds, shares, last = 0, [], [], None
            print("turns  said kB  stored kB  stored/said  CPU ms a turn  shared start")
            for number in range(1, turns + 1):
                question, answer, reads = write(100), write(1500), number % 10 == 0
                server.script(*[Calls(("page", {"number": number}))] * reads, Stream([answer]))
                said += len(question) + len(answer) + 8000 * reads
                started = time.process_time()
                await ask_at(app, "here", question, None, Silent())
                await post_process_at(app, "here", Channel())
                seconds.append(time.process_time() - started)
                requests = [body for body in server.requests if "tools" in body]
                if last:
                    shares.append(measure_shared_start(last, requests[0]))
                last = requests[-1]
                server.requests.clear()
                if number in (100, 300, turns):
                    await app.database.scrub()
                    stored = sum(file.stat().st_size for file in folder.glob("askhop.db*"))
                    cpu, share = 1000 * statistics.mean(seconds[-SAMPLE:]), statistics.median(shares[-SAMPLE:])
                    sizes = f"{said / 1e3:8.0f} {stored / 1e3:10.0f} {stored / said:12.1f}"
                    print(f"{number:5} {sizes} {cpu:14.0f} {share:13.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args().turns, Path(scratch)))
