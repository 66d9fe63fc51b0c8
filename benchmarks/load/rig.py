"""A rig runs one bot in a process of its own, between a loopback Telegram and a scripted model."""

import asyncio
import os
import re
import subprocess
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from tests.servers.loopback import serve
from tests.servers.model import ModelServer
from tests.servers.telegram import TOKEN, TelegramServer

Command = Callable[[str, str], list[str]]
"""A Command makes a bot's command line from the addresses of Telegram and the model."""


class TimedTelegram(TelegramServer):
    """A TimedTelegram notes when each answer first shows in a message. A draft does not count."""

    def __init__(self, limited: bool) -> None:
        super().__init__(*((1.0, 30, 20) if limited else ()))
        self.takes_parse_mode = True
        self.shown: dict[int, float] = {}
        self.changed = asyncio.Event()

    def _add(self, params: dict, **content: object) -> dict:
        return self._noted(super()._add(params, **content))

    def _edit(self, sent: object, content: dict) -> dict:
        return self._noted(super()._edit(sent, content))

    def _noted(self, message: dict) -> dict:
        for number in re.findall(r"Answer (\d+)\.", message.get("text", "")):
            self.shown.setdefault(int(number), time.monotonic())
        self.changed.set()
        return message


class Rig:
    def __init__(self, folder: Path, model_seconds: float, limited: bool) -> None:
        self.telegram, self.model = TimedTelegram(limited), ModelServer()
        self.model.respond = self._respond
        self.model.background["title"] = "Names for boats"
        self.folder, self.model_seconds = folder, model_seconds
        self.model_is_free = asyncio.Event()
        """While it is clear, the model holds its replies."""
        self.model_is_free.set()
        self.command: list[str] = []
        self.environment: dict[str, str] = {}
        self.process: asyncio.subprocess.Process | None = None
        self._numbers = count(1)
        self.special_reply: Callable[[dict], object] = lambda body: None
        """This gives the model's reply to a request, or None for the usual name of a boat."""
        self.search_results = b"{}"
        self.search = web.Application()
        self.search.router.add_get("/search", self._search)

    async def start(self) -> float:
        """Start the bot, and return the seconds until its first poll."""
        self.telegram.calls.clear()
        started = time.monotonic()
        with (self.folder / "log").open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self.command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        while not (polls := [at for method, _, at in self.telegram.calls if method == "getUpdates"]):
            if self.process.returncode is not None:
                raise SystemExit((self.folder / "log").read_text())
            await asyncio.sleep(0.01)
        return polls[0] - started

    async def kill(self) -> None:
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()

    def ask(self, chat: int) -> int:
        number = next(self._numbers)
        self.telegram.send(f"Suggest a name for boat {number}.", user=chat)
        return number

    async def answered(self, numbers: list[int], patience: float = 30) -> list[float]:
        """Return when each answer showed. Give up on the rest once nothing has been sent for `patience` seconds."""
        shown, waiting = self.telegram.shown, list(numbers)
        while waiting := [number for number in waiting if number not in shown]:
            self.telegram.changed.clear()
            try:
                await asyncio.wait_for(self.telegram.changed.wait(), patience)
            except TimeoutError:
                break
        return [shown[number] for number in numbers if number in shown]

    def megabytes(self) -> float:
        """Return the bot's resident memory, as Linux reports it."""
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        """Return the CPU time of all the bot's threads. The number is Linux's id for another process's CPU clock."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    async def time_question(self, chat: int, patience: float = 30) -> tuple[float, float]:
        """Return the seconds until an answer shows, and the bot's CPU time in them, which other load disturbs less."""
        asked, cpu = time.monotonic(), self.cpu_seconds()
        (shown,) = await self.answered([self.ask(chat)], patience)
        return shown - asked, self.cpu_seconds() - cpu

    async def _search(self, _: web.Request) -> web.Response:
        return web.Response(body=self.search_results, content_type="application/json")

    async def _respond(self, body: dict) -> object:
        await self.model_is_free.wait()
        await asyncio.sleep(self.model_seconds)
        if (reply := self.special_reply(body)) is not None:
            return reply
        numbers = re.findall(r"name for boat (\d+)", str(body["messages"][-1]["content"]))
        return f"Answer {numbers[-1] if numbers else 0}. Call her Kittiwake."


@asynccontextmanager
async def open_rig(command: Command, *, model_seconds: float = 0, limited: bool = True) -> AsyncIterator[Rig]:
    with TemporaryDirectory() as folder:
        rig = Rig(Path(folder), model_seconds, limited)
        async with serve(rig.telegram.app) as telegram, serve(rig.model.app) as model, serve(rig.search) as search:
            rig.command = command(telegram, f"{model}/v1")
            inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
            rig.environment = inherited | {"HOME": folder, "TELEGRAM_BOT_TOKEN": TOKEN}
            pace = "" if limited else "sends_per_second = 10000\nchat_send_interval = 0"
            (rig.folder / "config.toml").write_text(
                f'[telegram]\napi_url = "{telegram}"\nallowed_users = ["*"]\n{pace}\n[model]\nbase_url = "{model}/v1"\n'
                f'[search]\nproviders = ["searxng"]\nsearxng_url = "{search}"\nwikipedia_url = "{search}"\n'
            )
            try:
                yield rig
            finally:
                await rig.kill()
