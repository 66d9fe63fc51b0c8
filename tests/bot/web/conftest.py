import asyncio
import re
import socket
import time
from contextlib import asynccontextmanager

import httpx
import pytest
from bs4 import BeautifulSoup

from askhop.engine import lifecycle
from memory import conversations
from memory.turns import Question
from tests import acting_tools
from tests.bot.conftest import reply_to, running


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@pytest.fixture
def address(world):
    """The address of the page, which the bot serves once it runs."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    world.configure(http={"port": port, "public_url": url}, extend={"modules": [acting_tools.__file__]})
    return url


async def get_link(telegram, user=1):
    return re.search(r"http\S+", (await reply_to(telegram, "/web", user=user)).text)[0]


class Client(httpx.AsyncClient):
    """A Client sends what a browser on our page sends. Once it is signed in, its paths start at its `root`."""

    def __init__(self, address):
        super().__init__(base_url=address, headers={"Origin": address}, follow_redirects=True, timeout=20)
        self.root = ""

    async def request(self, method, url, **options):
        is_link = "/sign-in/" in url
        reply = await super().request(method, url if is_link else self.root + url.removeprefix(self.root), **options)
        if is_link and reply.history:
            self.root = reply.url.path.rstrip("/")
        return reply

    async def read(self, path):
        return BeautifulSoup((await self.get(path)).raise_for_status().text, "lxml")

    async def ask(self, question, path="/c/new", files=(), **fields):
        """Ask a question, and return the path of its conversation."""
        files = [("files", file) for file in files]
        reply = await self.post(f"{path}/ask", data={"question": question, **fields}, files=files)
        return reply.raise_for_status().url.path

    async def wait(self, path, selector=".turn:last-of-type[data-poll='0']"):
        """Return the element that the page comes to have. By default, that is its last turn once it is at rest."""
        async with asyncio.timeout(20):
            while not (found := (await self.read(path)).select_one(selector)):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return found

    async def press(self, element, label):
        return await self.post(element.find("button", string=label).find_parent("form")["action"])


@asynccontextmanager
async def signed_in(telegram, address, user=1):
    async with Client(address) as client:
        (await client.post(await get_link(telegram, user))).raise_for_status()
        yield client


@pytest.fixture
async def client(world, address):
    async with running(world) as telegram, signed_in(telegram, address) as client:
        yield client


async def store_conversations(database, exchanges, memory_owner="user:1"):
    """Store each question and answer as a conversation, a few hours apart and the last one the newest."""
    async with database.write(memory_owner) as db:
        for age, (text, answer) in zip(range(len(exchanges), 0, -1), exchanges, strict=True):
            fields = {"question": text, "strategy": "chat", "day": "2026-01-01", "asked_at": time.time() - age * 40_000}
            question = Question(memory_owner=memory_owner, chat_key="old", asker=memory_owner[5:], **fields)
            await lifecycle.close(db, [(await lifecycle.submit_answered(db, question, answer)).id])
            await conversations.close(db, "old")
