"""Speed and memory against loopback servers, beside a bare bot and nanobot. Run it as `python -m benchmarks.load`."""

import argparse
import asyncio
import resource
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from benchmarks.load.rig import Command, open_rig

ASKHOP = str(Path(sys.executable).with_name("askhop"))
HERE = Path(__file__).parent


async def delay(command: Command) -> str:
    """From an update to its answer in the chat. Each of 30 chats asks six times, and the first round is not timed."""
    # Telegram's limits are off, or a bot that posts and then edits would be timed on its wait.
    async with open_rig(command, limited=False) as rig:
        await rig.start()
        delays = []
        for chat in 6 * [*range(1, 31)]:
            await asyncio.sleep(0.06)
            asked = time.monotonic()
            (shown,) = await rig.answered([rig.ask(chat)])
            delays.append(1000 * (shown - asked))
    return f"median {median(delays[30:]):.1f} ms, 95th percentile {quantiles(delays[30:], n=20)[-1]:.1f} ms"


async def burst(command: Command, chats: int = 300) -> str:
    async with open_rig(command, model_seconds=2) as rig:
        await rig.start()
        await rig.answered([rig.ask(chats + 1)])
        await asyncio.sleep(1.5)
        asked = time.monotonic()
        shown = await rig.answered([rig.ask(chat) for chat in range(1, chats + 1)])
        refused = sum("Too Many Requests" in violation for violation in rig.telegram.violations)
        seconds, floor = max(shown, default=asked) - asked, 2 + chats / 30
        return (
            f"{len(shown)} of {chats} in {seconds:.1f} s, {seconds / floor:.2f} times the floor; "
            f"{refused} requests over the limits; {rig.megabytes():.0f} MB"
        )


async def flood(command: Command) -> str:
    return await burst(command, 3000)


async def memory(command: Command) -> str:
    """After each 2,000 turns. With Telegram's limits off, 20 chats out of 500 ask at a time."""
    async with open_rig(command, limited=False) as rig:
        await rig.start()
        sizes, started = [], time.monotonic()
        for done in range(20, 10_001, 20):
            await rig.answered([rig.ask((done + chat) % 500 + 1) for chat in range(20)])
            sizes += [f"{rig.megabytes():.0f}"] if done % 2000 == 0 else []
        answered = len(rig.telegram.shown)
        return f"{', '.join(sizes)} MB; {answered} turns at {answered / (time.monotonic() - started):.0f} a second"


async def kill(command: Command) -> str:
    """Twenty questions are acknowledged and with the model when the process is killed. Then it is started again."""
    async with open_rig(command, model_seconds=600) as rig:
        await rig.start()
        numbers = [rig.ask(chat) for chat in range(1, 21)]
        await rig.telegram.until(lambda: rig.model.open and not rig.telegram.pending, 60)
        await asyncio.sleep(1)
        await rig.kill()
        rig.model_seconds = 0
        await rig.start()
        return f"{len(await rig.answered(numbers, patience=10))} of 20 answered"


async def start(command: Command) -> str:
    async with open_rig(command) as rig:
        seconds = []
        for _ in range(6):
            seconds.append(await rig.start())
            await rig.kill()
    return f"median {median(seconds[1:]):.2f} s to the first poll; {seconds[0]:.2f} s with no data yet"


async def time_help() -> float:
    started = time.monotonic()
    await (await asyncio.create_subprocess_exec(ASKHOP, "--help", stdout=asyncio.subprocess.DEVNULL)).wait()
    return time.monotonic() - started


MEASURES = {measure.__name__: measure for measure in (start, delay, burst, kill, flood, memory)}


async def main(measures: list[str], bots: dict[str, Command]) -> None:
    for measure in measures:
        # The long ones ask how askhop scales, and not how it compares.
        for name in ["askhop"] if measure in ("flood", "memory") else bots:
            print(f"{measure:8}{name:9}{await MEASURES[measure](bots[name])}", flush=True)
        if measure == "start":
            print(f"{'--help':8}{'askhop':9}median {median([await time_help() for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--nanobot", metavar="PYTHON", help="The Python of an environment that has nanobot-ai.")
    arguments = parser.parse_args()
    bots: dict[str, Command] = {
        "askhop": lambda *urls: [ASKHOP, "run"],
        "bare": lambda *urls: [sys.executable, str(HERE / "bare_bot.py"), *urls],
    }
    if arguments.nanobot:
        bots["nanobot"] = lambda *urls: [str(Path(arguments.nanobot).absolute()), str(HERE / "run_nanobot.py"), *urls]
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    asyncio.run(main(arguments.only, bots))
