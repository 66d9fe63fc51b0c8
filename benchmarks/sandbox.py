"""Measure the Python sandbox: its start, its cost to a pandas job, what other chats feel, and the bot's memory.

python -m benchmarks.sandbox
"""

import argparse
import asyncio
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from askhop.api import ask_at
from askhop.app import open_app
from askhop.engine.result import Silent
from askhop.features.python.sandbox import BACKENDS, Backend, SandboxJob, find_fault, run_job
from askhop.settings import Settings
from tests.servers.loopback import serve
from tests.servers.model import Calls, ModelServer

JOB = """
import pandas as pd
sales = pd.read_csv("sales.csv", parse_dates=["day"])
sales["month"] = sales.day.dt.to_period("M")
sales.pivot_table("amount", "shop", "month", "sum").round(2).to_csv("outputs/by_month.csv")
sales.drop_duplicates().sort_values(["shop", "day"]).to_csv("outputs/sorted.csv", index=False)
print(len(sales))
"""


def make_sales() -> bytes:
    rng = random.Random(1)
    rows = (
        f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02},Shop {rng.randrange(50)},{rng.randrange(10**5) / 100}"
        for _ in range(100_000)
    )
    return "\n".join(["day,shop,amount", *rows]).encode()


def run_unconfined(code: str, files: dict[str, bytes]) -> None:
    """Run one of this file's two programs in a plain Python, with the same number of threads."""
    with TemporaryDirectory() as folder:
        Path(folder, "outputs").mkdir()
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([sys.executable, "-I", "-c", code], cwd=folder, env=environment, capture_output=True, check=True)


def run_confined(backend: Backend, code: str, files: dict[str, bytes]) -> None:
    run = run_job(backend, SandboxJob(code, files))
    if run.stop:
        raise SystemExit(run)


def time_once(work: Callable[[], None]) -> tuple[float, float]:
    """Return the seconds that the work takes, and the CPU seconds of this process and its children."""

    def read_clocks() -> tuple[float, float]:
        return time.monotonic(), time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = read_clocks()
    work()
    after = read_clocks()
    return after[0] - before[0], after[1] - before[1]


def compare_backends(sales: bytes, runs: int) -> None:
    runners = {"unconfined": run_unconfined}
    runners |= {backend: partial(run_confined, backend) for backend in BACKENDS if not find_fault(backend)}
    for program, code, files in (("print(1)", "print(1)", {}), ("pandas", JOB, {"sales.csv": sales})):
        # They take turns, so that other work on the machine falls on all alike.
        rounds = [[time_once(partial(runner, code, files)) for runner in runners.values()] for _ in range(runs)]
        for name, times in zip(runners, zip(*rounds, strict=True), strict=True):
            seconds, cpu = (round(statistics.median(column), 3) for column in zip(*times, strict=True))
            print(json.dumps({"program": program, "backend": name, "seconds": seconds, "cpu_seconds": cpu}))


def read_resident_megabytes() -> float:
    return round(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20, 1)


def respond(body: dict) -> Calls | str:
    last = body["messages"][-1]
    wants_job = last["role"] == "user" and str(last["content"]).endswith("Run the job.")
    return Calls(("python", {"code": JOB})) if wants_job else "Done."


async def measure_other_chat(folder: Path, sales: bytes, runs: int) -> None:
    """Time whole answers in one chat, alone and then while another runs the job again and again."""
    (file := folder / "sales.csv").write_bytes(sales)
    model = ModelServer()
    model.respond = respond
    async with serve(model.app) as url, open_app(Settings(data_dir=folder, model={"base_url": f"{url}/v1"})) as app:

        async def ask(chat: str, text: str) -> float:
            started = time.monotonic()
            result = await ask_at(app, chat, text, None, Silent(), afresh=True)
            if result.error or any(step.status == "failed" for step in result.steps):
                raise SystemExit(result)
            model.requests.clear()
            return time.monotonic() - started

        async def run_jobs() -> None:
            for _ in range(runs):
                await ask("busy", "Run the job.")

        await ask_at(app, "busy", "", None, Silent(), files=[file])
        alone = [await ask("other", "Hello.") for _ in range(20)][1:]
        before, jobs, meanwhile = read_resident_megabytes(), asyncio.create_task(run_jobs()), []
        while not jobs.done():
            meanwhile.append(await ask("other", "Hello."))
            await asyncio.sleep(0.1)
        await jobs
        for name, waits in (("alone", alone), ("beside the job", meanwhile)):
            figures = {"median": round(statistics.median(waits), 3), "longest": round(max(waits), 3)}
            print(json.dumps({"other_chat": name, "answers": len(waits), **figures}))
        loaded = [name for name in ("pandas", "scipy", "matplotlib", "typst") if name in sys.modules]
        print(json.dumps({"megabytes_before": before, "after": read_resident_megabytes(), "loaded_in_bot": loaded}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs, sales = parser.parse_args().runs, make_sales()
    compare_backends(sales, runs)
    with TemporaryDirectory() as temporary:
        asyncio.run(measure_other_chat(Path(temporary), sales, runs))
