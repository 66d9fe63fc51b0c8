import asyncio
import os
from contextlib import suppress

import pytest

from tests.bot.conftest import program


class Process:
    """A process runs the real command. Its output is read as it comes, into `log`."""

    def __init__(self, child):
        self.child, self.log = child, ""
        self._reading = asyncio.create_task(self._read())

    async def kill(self):
        with suppress(ProcessLookupError):
            self.child.kill()
        await self.end()

    async def end(self):
        await asyncio.wait_for(self._reading, 60)
        return await self.child.wait()

    async def _read(self):
        async for line in self.child.stdout:
            self.log += line.decode()


@pytest.fixture
async def start(world):
    """Give a function that starts `askhop` with further environment variables. It is killed after the test."""
    started = []

    async def start(command="run", **variables):
        streams = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
        child = await asyncio.create_subprocess_exec(
            program(), command, env=os.environ | variables, stderr=asyncio.subprocess.STDOUT, **streams
        )
        started.append(Process(child))
        return started[-1]

    yield start
    for process in started:
        await process.kill()
        print(process.log)


def answers(telegram, chat=None):
    """Return the first line of each answer, in the order of arrival. A plain reply has no Retry button."""
    finished = (
        m for m in telegram.messages if "retry:" in str(m.buttons) or (m.reply_to and not (m.silent or m.buttons))
    )
    return [m.text.partition("\n")[0] for m in finished if chat in (None, m.chat)]


def question_of(body):
    return body["messages"][-1]["content"].rpartition("\n")[2].removeprefix("Question: ")


def parrot(body):
    return f"Re: {question_of(body)}"
