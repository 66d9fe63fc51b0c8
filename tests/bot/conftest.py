import asyncio
import os
import sqlite3
import sys
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import psycopg
import pytest

from bot.telegram.serving import serve
from memory.backends.sqlite import FILE_NAME
from tests.servers.model import Calls

TWO_HOPS = "Where was the builder of Skerry Light born?"


def self_ask(body):
    """Reply as a model that does Self-Ask well on the loopback pages, whatever the order of the calls."""
    instructions, last = body["messages"][0]["content"], body["messages"][-1]["content"]
    if "Follow up:" in instructions:
        if last.endswith(TWO_HOPS):
            return "Are follow up questions needed here: Yes.\nFollow up: Who built Skerry Light?"
        if last.endswith("when did she die?") and "Maren Holt" in last:
            return "Follow up: When did Maren Holt die?"
        return "Follow up: Where was Maren Holt born?" if "built by" in last else "So the final answer is: Done."
    replies = {
        "Who built Skerry Light?": "It was built by Maren Holt.",
        "Where was Maren Holt born?": "She was born in Bergen.",
        "When did Maren Holt die?": "In 1902.",
        TWO_HOPS: "Its builder, Maren Holt, came from Bergen.",
        "when did she die?": "Holt died in 1902.",
    }
    return next((reply for question, reply in replies.items() if last.endswith(question)), "Unknown.")


def tool_results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def agent_model(body):
    """Reply as a model that answers TWO_HOPS through native tool calls."""
    return [
        Calls(("search", {"query": "Who built Skerry Light?"}), text="Let me check."),
        Calls(("search", {"query": "Where was Maren Holt born?"}), text="Intermediate answer: Maren Holt. [1]"),
        "Intermediate answer: In Bergen. [2]\n\nMaren Holt built it [1], and came from Bergen [2].",
    ][len(tool_results(body))]


def echo(body):
    """Reply with the end of the question, which is the last paragraph of a request."""
    question = body["messages"][-1]["content"].rpartition("\n\n")[2]
    return f"Re: {question[-40:]}"


@asynccontextmanager
async def running(world, **settings):
    """Run the whole bot in this process."""
    world.configure(**settings)
    polls = len(world.telegram.calls)
    task = asyncio.create_task(serve(world.prepare()))
    try:
        await world.until(lambda: task.done() or any(call[0] == "getUpdates" for call in world.telegram.calls[polls:]))
        yield world.telegram
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@pytest.fixture
async def telegram(world):
    async with running(world) as telegram:
        yield telegram


async def answer_to(telegram, text, **fields):
    """Send a question, and wait for the last message of its answer."""
    known = len(telegram.messages)
    telegram.send(text, **fields)
    return await next_answer(telegram, known)


async def next_answer(telegram, known):
    """Wait for the last message of an answer. That has a Retry button, unless it is a plain reply."""

    def answered():
        new = telegram.messages[known:]
        plain = _find_delivered_answers() if any(not m.silent for m in new) else ()
        ends = (m for m in new if (m.chat, m.id) in plain or any("retry:" in b["callback_data"] for b in m.buttons))
        return next(ends, None)

    return await telegram.until(answered, 20)


def _find_delivered_answers():
    """Return the chat and id of each answer's last message. On the wire, a plain reply looks like its preview."""
    query = (
        "SELECT chat_key, MAX(message_id) FROM turns JOIN messages ON turn_id = id"
        " WHERE delivered AND strategy <> '' AND role = 'answer' GROUP BY id"
    )
    url = os.environ.get("ASKHOP_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(f"file:data/{FILE_NAME}?mode=ro", uri=True)) as db:
        return {(int(key.partition(":")[0]), message) for key, message in db.execute(query)}


async def reply_to(telegram, text, **fields):
    """Send a command, and wait for the next message."""
    known = len(telegram.messages)
    telegram.send(text, **fields)
    return (await telegram.until(lambda: telegram.messages[known:]))[0]


def program():
    """Return the real `askhop` command: this environment's, or the installed wheel's that TEST_COMMAND names."""
    return os.environ.get("TEST_COMMAND") or Path(sys.executable).with_name("askhop")


async def start_process(*arguments, stdin=asyncio.subprocess.DEVNULL):
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(program(), *arguments, stdin=stdin, stdout=pipe, stderr=pipe)


async def command(*arguments, typed=""):
    """Run `askhop` to its end, and return its exit status, standard output and standard error."""
    process = await start_process(*arguments, stdin=asyncio.subprocess.PIPE)
    try:
        out, err = await asyncio.wait_for(process.communicate(typed.encode()), 60)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    return process.returncode, out.decode(), err.decode()
