"""This benchmark measures speed and memory against loopback servers. Run it as `python -m benchmarks.load`."""

import argparse
import asyncio
import resource
import sys
import time
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path
from statistics import median, quantiles

from benchmarks.load.rig import Command, open_rig
from benchmarks.load.waits import measure_waits
from tests.servers.model import Stream

ASKHOP = str(Path(sys.executable).with_name("askhop"))
HERE = Path(__file__).parent


async def delay(bots: dict[str, Command], chats: int = 30, rounds: int = 6) -> dict[str, str]:
    """Time the way from an update to its answer. The bots take turns, and each chat's first question is not timed."""
    async with AsyncExitStack() as stack:
        # Telegram's limits are off, or a bot that posts and then edits would be timed on its wait.
        rigs = {name: await stack.enter_async_context(open_rig(bots[name], limited=False)) for name in bots}
        for rig in rigs.values():
            await rig.start()
            await rig.answered([rig.ask(chat) for chat in range(1, chats + 1)])
        await asyncio.sleep(1)
        timed = {name: [] for name in rigs}
        for chat in (rounds - 1) * [*range(1, chats + 1)]:
            for name, rig in rigs.items():
                await asyncio.sleep(0.06)
                timed[name].append(await rig.time_question(chat))
    delays, cpu = ({name: [1000 * pair[i] for pair in timed[name]] for name in timed} for i in (0, 1))
    return {
        name: f"median {median(own):.1f} ms, {median(own) / median(delays['bare']):.2f} times the bare bot's; "
        f"95th percentile {quantiles(own, n=20)[-1]:.1f} ms; median {median(cpu[name]):.1f} ms of CPU"
        for name, own in delays.items()
    }


async def chunks(command: Command, turns: int = 40) -> str:
    """Compare the CPU time of a turn whose reply comes in 400 chunks, with no pause, to that of one in one chunk."""
    async with open_rig(command, limited=False) as rig:
        await rig.start()
        await rig.answered([rig.ask(1)])
        words, chats, cpu = [f"word{number % 50} " for number in range(399)], count(2), {}
        for name, pieces in (("one", ["".join(words)]), ("many", words)):
            await asyncio.sleep(0.5)
            before = rig.cpu_seconds()
            for _ in range(turns):
                number = rig.ask(next(chats))
                reply = [*pieces, f"Answer {number}."]
                rig.model.script(Stream(reply if name == "many" else ["".join(reply)]))
                await rig.answered([number])
            await asyncio.sleep(0.5)
            cpu[name] = 1000 * (rig.cpu_seconds() - before) / turns
    return f"{cpu['many']:.1f} ms for 400 chunks, {cpu['many'] / cpu['one']:.2f} times the {cpu['one']:.1f} ms for one"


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
    """Read the bot's size after each 2,000 turns. With Telegram's limits off, 20 chats out of 500 ask at a time."""
    async with open_rig(command, limited=False) as rig:
        await rig.start()
        sizes, started = [], time.monotonic()
        for done in range(20, 10_001, 20):
            await rig.answered([rig.ask((done + chat) % 500 + 1) for chat in range(20)])
            sizes += [f"{rig.megabytes():.0f}"] if done % 2000 == 0 else []
        answered = len(rig.telegram.shown)
        return f"{', '.join(sizes)} MB; {answered} turns at {answered / (time.monotonic() - started):.0f} a second"


async def kill(command: Command) -> str:
    """Kill the bot while twenty acknowledged questions are with the model, start it again, and count the answers."""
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


COMPARED = {measure.__name__: measure for measure in (start, burst, kill)}
OWN = {measure.__name__: measure for measure in (chunks, flood, memory)}
USUAL, LONG = ["start", "delay", "burst", "chunks", "waits", "kill"], ["flood", "memory"]


async def main(measures: list[str], bots: dict[str, Command]) -> None:
    def report(measure: str, name: str, figures: str) -> None:
        print(f"{measure:8}{name:9}{figures}", flush=True)

    for measure in measures:
        if measure == "delay":
            for name, figures in (await delay(bots)).items():
                report(measure, name, figures)
        elif measure == "waits":
            async for job, figures in measure_waits(bots["askhop"]):
                report(measure, job, figures)
        elif measure in OWN:
            report(measure, "askhop", await OWN[measure](bots["askhop"]))
        else:
            for name, command in bots.items():
                report(measure, name, await COMPARED[measure](command))
        if measure == "start":
            report("--help", "askhop", f"median {median([await time_help() for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=USUAL + LONG, default=USUAL, help=f"By default, all but {LONG}.")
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
