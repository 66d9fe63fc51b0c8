"""These tests put crashes, full disks, upgrades and taps in the way of a call that acts."""

import asyncio
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from askhop import Failure, Tool
from askhop.engine import approvals, journal, lifecycle
from askhop.engine.feature import Bundle
from askhop.engine.result import Silent
from memory import turns
from memory.database import DiskFull, StorageError
from memory.turn_records import Origin
from memory.turns import Question
from tests import acting_tools
from tests.acting_tools import done
from tests.bot.conftest import answer_to, tool_results
from tests.bot.telegram.features.test_approvals import book, next_request, request_for, tap
from tests.conftest import on_postgres
from tests.faults.test_storage import full_disk
from tests.servers.model import Calls


@pytest.fixture
def extended(world):
    world.configure(extend={"modules": [acting_tools.__file__]})
    return world


@pytest.mark.slow
@pytest.mark.parametrize("is_upgraded", [False, True])
async def test_a_waiting_turn_survives_a_kill_and_an_upgrade_and_then_makes_its_call_once(extended, start, is_upgraded):
    world, telegram = extended, extended.telegram
    world.model.script(book(), "Hello.", "Booked.")
    process = await start()
    telegram.send("Book.")
    request = await world.until(
        lambda: telegram.messages and telegram.messages[-1].buttons and telegram.messages[-1], 90
    )
    await answer_to(telegram, "Hi.", user=2)
    await process.kill()
    if is_upgraded:  # With other prompts, none of the stored replies is found again.
        with closing(sqlite3.connect(world.folder / "data" / "askhop.db")) as db, db:
            db.execute("UPDATE calls SET digest = 'old ' || digest WHERE length(digest) = 32")
    telegram.press(request, "Allow")
    await start()
    await telegram.message("Booked.", timeout=90)
    assert (done(), len(world.model.requests)) == (["a"], 3) and "Booked a." in world.model.prompts[-1]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
@pytest.mark.parametrize("fault", ["kill", "full disk"])
async def test_a_call_whose_outcome_was_not_stored_is_not_made_again(extended, start, fault):
    world, hold = extended, Path("hold")
    world.model.script(book(tool="book"), "I cannot tell.")
    hold.touch()  # noqa: ASYNC240
    process = await start()
    world.telegram.send("Book.")
    await world.until(lambda: done() and world.telegram.messages, 90)
    if fault == "kill":
        await process.kill()
        await start()
    else:
        with full_disk(process, None):
            hold.unlink()  # noqa: ASYNC240
            await world.until(lambda: "waits for the database" in process.log, 60)
    await world.telegram.message("did not repeat it", timeout=90)
    assert done() == ["a"] and "unknown" in tool_results(world.model.requests[-1])[0]


@on_postgres
async def test_with_several_workers_each_call_is_made_once_whoever_asked_for_it(extended, start):
    world, telegram = extended, extended.telegram
    world.model.script(Calls(*(("ask_first", {"table": table}) for table in "abc")), "Booked.")
    processes = [await start(command) for command in ("run", "worker")]
    await world.until(lambda: all("t.me/ourbot" in process.log for process in processes), 120)
    request = await request_for(telegram, "Book three.")
    for _ in range(2):
        known = len(telegram.messages)
        telegram.press(request, "Allow")
        telegram.press(request, "Allow")
        request = await next_request(telegram, known)
    await tap(telegram, request, "Allow")
    assert (done(), len(world.model.requests)) == (["a", "b", "c"], 2)


class Simulation:
    """A Simulation asks one question again and again, with faults, and notes each effect and each Allow."""

    def __init__(self, app, seed, monkeypatch):
        self.app, self.random, self.monkeypatch, self.owner = app, random.Random(seed), monkeypatch, f"user:{seed}"
        self.made, self.allowed, self.turn_ids, self.request_ids = Counter(), Counter(), [], []
        self.writes_left, self.fault = None, None
        self.tools = [
            Tool(approval, "Acts.", self._make_tool(approval), approval=approval, outside_text=False)
            for approval in ("always", "auto", "never")
        ]

    def _make_tool(self, name):
        async def act(table: str):
            self.made[name, table] += 1
            if self.roll(name, table, self.made[name, table]).random() < 0.4:
                self.writes_left = 0  # This is the worst moment: the effect has happened, and nothing says so.
            await asyncio.sleep(0)
            return "Done."

        return act

    def respond(self, body):
        """Reply as a model that heeds nothing: each time it is asked afresh, it makes any calls."""
        if tool_results(body):
            return "Done."
        calls = [(tool.name, {"table": table}) for tool in self.tools for table in "ab"]
        return Calls(*self.roll(len(self.turn_ids), journal.KEY_VERSION).sample(calls, 4))

    def roll(self, *key):
        """Return dice that do not depend on the order in which two workers get to them."""
        return random.Random(repr((self.owner, key)))

    def count_write(self):
        """Strike before the chosen write. After that nothing more is stored, as in a process that has died."""
        if self.writes_left is not None:
            self.writes_left -= 1
            if self.writes_left < 0:
                raise self.fault

    async def ask_again(self):
        """Ask as Retry does under any earlier answer, or as an edit does, which also stops the turn."""
        names = {"memory_owner": self.owner, "chat_key": self.owner, "asker": "1"}
        question = Question(**names, question="Book.", strategy="agent", day="2026-03-02", origin=Origin(chat=1))
        async with self.app.database.write() as db:
            original = await turns.get(db, self.random.choice(self.turn_ids)) if self.turn_ids else None
            if original:
                question = replace(question, options=original.retry_options, question=f"Book{len(self.turn_ids)}.")
                if self.random.random() < 0.5:
                    await lifecycle.close(db, [original.id])
            self.turn_ids.append((await lifecycle.submit(db, question, original=original)).id)

    async def tap(self):
        async with self.app.database.write() as db:
            self.request_ids += [request.id for request in await approvals.list_open(db, self.turn_ids[-1])]
            for request_id in self.request_ids[-2:]:
                person, is_allowed = self.random.choice("1112"), self.random.random() < 0.8
                with suppress(Failure):
                    call = (
                        await lifecycle.decide(db, request_id, self.owner, person, is_allowed=is_allowed)
                    ).request.call
                    self.allowed[call.name, call.arguments["table"]] += is_allowed and person == "1"

    async def work(self):
        """Run the pending turns, perhaps on two workers at once, and perhaps into a fault."""
        async with self.app.database.read() as db:
            pending = [turn for turn in await turns.by_id(db, self.turn_ids) if turn.status == "pending"]
        self.fault = self.random.choice([asyncio.CancelledError(), DiskFull("full")])
        if self.random.random() < 0.3:
            self.writes_left = self.random.randrange(1, 8)
        runs = [
            lifecycle.answer(self.app, turn, Silent(), can_wait=True) for turn in pending * self.random.randint(1, 2)
        ]
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            assert not isinstance(outcome, Exception) or isinstance(outcome, StorageError), outcome
        self.writes_left = None

    async def upgrade(self):
        self.monkeypatch.setattr(journal, "KEY_VERSION", journal.KEY_VERSION + 1)


@pytest.mark.slow
async def test_whatever_happens_no_effect_comes_twice_or_without_its_allow(world, monkeypatch):
    totals = Counter()
    async with world.app() as app:
        write = app.database.write
        monkeypatch.setattr(app.database, "write", lambda *owners: one.count_write() or write(*owners))
        for seed in range(10):
            one = Simulation(app, seed, monkeypatch)
            world.model.respond, app.features[-1] = one.respond, Bundle(tools=one.tools)
            await one.ask_again()
            for event in one.random.choices([one.tap, one.ask_again, one.upgrade], [5, 3, 1], k=12):
                await one.work()
                await event()
            for (tool, table), count in one.made.items():
                unasked = int(tool != "always")
                assert count <= one.allowed[tool, table] + unasked, (seed, tool, table)
                totals[tool] += count
    assert min(totals[tool.name] for tool in one.tools) > 5
