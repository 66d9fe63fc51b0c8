"""Count the turns a second of 1, 2 and 4 workers on a distant Postgres: `python -m benchmarks.workers URL`.

Each run has its own database. The model holds its replies until every turn has reached it, and the clock runs from
then until all are answered, indexed and closed. So it times the workers, and not the process that takes messages in.
"""

import argparse
import asyncio
import sys
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from benchmarks.load.rig import Rig, open_rig

ASKHOP = str(Path(sys.executable).with_name("askhop"))


class DelayingProxy:
    """Pass connections on to a server. All that the server sends arrives `seconds` late."""

    def __init__(self, host: str, port: int) -> None:
        self.seconds = 0.0
        self._server = host, port

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(*self._server)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._pipe(reader, far_writer, False), self._pipe(far_reader, writer, True))

    async def _pipe(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, is_late: bool) -> None:
        call_later = asyncio.get_running_loop().call_later
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                if is_late:
                    call_later(self.seconds, writer.write, data)
                else:
                    writer.write(data)
        call_later(self.seconds, writer.close)


@asynccontextmanager
async def make_database(server: str) -> AsyncIterator[str]:
    name = f"askhop_benchmark_{uuid.uuid4().hex}"
    async with await psycopg.AsyncConnection.connect(server, autocommit=True) as admin:
        await admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            await admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def run_worker(rig: Rig, name: str) -> AsyncIterator[None]:
    """Each worker asks for a model of its own name, which shows who has a turn."""
    environment = rig.environment | {"ASKHOP_MODEL__NAME": name}
    process = await asyncio.create_subprocess_exec(
        ASKHOP, "worker", cwd=rig.folder, env=environment, stdout=asyncio.subprocess.PIPE
    )
    try:
        if not await process.stdout.readline():
            raise SystemExit("A worker did not start.")
        yield
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def wait_until_closed(url: str) -> None:
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as db:
        while await (await db.execute("SELECT 1 FROM turns WHERE NOT delivered LIMIT 1")).fetchone():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def measure(server: str, workers: int, turns: int, latency: float) -> tuple[float, list[int]]:
    """Return the seconds for so many turns, and each worker's share. `askhop run` is one of the workers."""
    async with AsyncExitStack() as stack:
        url = urlsplit(await stack.enter_async_context(make_database(server)))
        proxy = DelayingProxy(url.hostname, url.port or 5432)
        listener = await asyncio.start_server(proxy.relay, "127.0.0.1", 0)
        stack.callback(listener.close)
        user, at, _ = url.netloc.rpartition("@")
        distant = url._replace(netloc=f"{user}{at}127.0.0.1:{listener.sockets[0].getsockname()[1]}")

        rig = await stack.enter_async_context(open_rig(lambda *urls: [ASKHOP, "run"], limited=False))
        rig.environment |= {"ASKHOP_DATABASE_URL": distant.geturl(), "ASKHOP_LOG_LEVEL": "error"}
        await rig.start()
        for number in range(1, workers):
            await stack.enter_async_context(run_worker(rig, f"worker{number}"))

        rig.model_is_free.clear()
        numbers = []
        for chat in range(1, turns + 1):
            numbers.append(rig.ask(chat))
            await asyncio.sleep(0.04)  # Whoever polls first takes all that is waiting.
        await rig.telegram.until(lambda: rig.model.open >= turns, 120)
        proxy.seconds, started = latency, time.monotonic()
        rig.model_is_free.set()
        if len(await rig.answered(numbers, patience=120)) < turns:
            raise SystemExit("Some questions went unanswered.")
        await wait_until_closed(url.geturl())
        return time.monotonic() - started, sorted(Counter(body["model"] for body in rig.model.requests).values())


async def main(server: str, counts: list[int], turns: int, milliseconds: float) -> None:
    first = None
    for workers in counts:
        seconds, shares = await measure(server, workers, turns, milliseconds / 1000)
        first = first or seconds
        print(
            f"{workers} workers: {turns} turns in {seconds:.1f} s, {turns / seconds:.1f} a second, "
            f"{first / seconds:.2f} times the first run's; shares {shares}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="A Postgres server on which it may create databases.")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--turns", type=int, default=128, help="At most 400, which one worker takes at once.")
    parser.add_argument("--latency", type=float, default=100, help="Milliseconds added to each trip to the database.")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.url, arguments.workers, arguments.turns, arguments.latency))
