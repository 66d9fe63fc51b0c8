"""How much longer /research takes for five sub-questions than for one, with a model that takes a fixed time a call.

python -m benchmarks.research [SECONDS_A_CALL]
"""

import asyncio
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from askhop.api import ask_at
from askhop.app import open_app
from askhop.engine.result import Silent
from askhop.settings import Settings
from tests.research import QUESTION, ResearchModel, make_pages
from tests.servers.loopback import Host
from tests.servers.model import ModelServer
from tests.servers.search import SearchServer

RUNS = 5
TARGET = 1.5


async def measure(delay, folder):
    model, search, seconds = ModelServer(), SearchServer(make_pages(5, harbours=5)), {1: [], 5: []}
    async with Host(model.app) as model_url, Host(search.app) as search_url:
        providers = {"providers": ["searxng"], "searxng_url": search_url}
        settings = Settings(data_dir=folder, model={"base_url": f"{model_url}/v1"}, search=providers)
        async with open_app(settings) as app:
            for run in range(RUNS + 1):
                for count, times in seconds.items():
                    # Each run searches for other words, so that no cache answers.
                    model.respond = ResearchModel([f"coast{n} coast{count}0{run}" for n in range(count)], delay)
                    started = time.perf_counter()
                    result = await ask_at(app, "bench", QUESTION, "research", Silent(), afresh=True)
                    times.append(time.perf_counter() - started)
                    assert len(result.sources) == len(result.claims) == 5 * count, result
    return [median(times[1:]) for times in seconds.values()]  # The first run imports.


def main():
    delay = float(sys.argv[1]) if sys.argv[1:] else 1
    with TemporaryDirectory() as folder:
        one, five = asyncio.run(measure(delay, Path(folder)))
    print(f"{delay:g} s a call, median of {RUNS}: one sub-question {one:.2f} s, five {five:.2f} s")
    print(f"{five / one:.2f} times as long (target: {TARGET} at most)")
    return five / one > TARGET


if __name__ == "__main__":
    sys.exit(main())
