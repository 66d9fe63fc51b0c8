"""Several processes write at once. Each `Postgres` here has its own connections and queues, as a worker has."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest
from sqlalchemy import select

from askhop.engine import lifecycle
from askhop.engine.journal import Journal
from memory import conversations, preferences, turns, usage
from memory.backends import cluster
from memory.backends.postgres import Postgres
from memory.moving import move_group
from memory.search import index, index_schema, vectors
from memory.turn_records import Origin
from memory.usage import Spent
from tests.conftest import on_postgres

pytestmark = on_postgres


@pytest.fixture
async def workers(database, database_url):
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(aclosing(Postgres(database_url))) for _ in range(4)]


async def ask(db, memory_owner, text="Hello"):
    chat_key = f"{memory_owner.partition(':')[2]}:0"
    fields = {"strategy": "chat", "day": "2026-01-01", "origin": Origin(chat=1)}
    return await lifecycle.submit(
        db, turns.Question(memory_owner=memory_owner, chat_key=chat_key, asker="1", question=text, **fields)
    )


async def do_nothing(db):
    pass


async def write(database, memory_owner, work):
    async with database.write(memory_owner) as db:
        return await work(db)


async def until_blocked(database):
    async with database.read() as db, asyncio.timeout(10):
        waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
        while not (await db.exec_driver_sql(waiting)).first():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_an_open_transaction_holds_up_no_other_owner(workers):
    async with workers[0].write("user:1"):
        for worker in workers[:2]:
            assert await write(worker, "user:2", lambda db: ask(db, "user:2"))
            await worker.try_writing()


@pytest.mark.parametrize(
    ("first", "second"),
    [("user:1", "user:1"), (("group:-5", "user:1"), "user:1"), ("user:1", None), (None, "user:2"), (None, None)],
)
async def test_a_writer_waits_for_one_that_may_change_the_same_rows(workers, first, second):
    async with workers[0].write(first) as db:
        await preferences.save(db, "1", "colour", "red")
        later = asyncio.create_task(write(workers[1], second, lambda db: preferences.load(db, "1")))
        await until_blocked(workers[2])
    assert await later == {"colour": "red"}


async def test_no_update_is_lost_in_usage_preferences_or_conversations(workers):
    """One person asks in three chats on four workers. Locks and models come in either order."""
    chats = ["user:1", "group:-5", "group:-6"]

    async def take_turn(worker, memory_owner, order):
        async with worker.write((memory_owner, "user:1")[::order]) as db:
            await preferences.save(db, "1", "marks", (await preferences.load(db, "1")).get("marks", "") + "x")
            turn = await ask(db, memory_owner)
        journal = Journal(worker, turn, {}, do_nothing)
        for model in ["large", "small"][::order]:
            await journal.charge(Spent(model, 7))
        await journal.commit(lambda db: turns.change(db, turn.id, status="answered", answer="Hi"))
        await lifecycle.close_delivered(worker, turn)

    await asyncio.gather(
        *(
            take_turn(worker, memory_owner, order)
            for order in [1, -1] * 3
            for worker in workers
            for memory_owner in chats
        ),
        *(write(worker, None, do_nothing) for worker in workers),
    )
    async with workers[0].read() as db:
        assert await preferences.load(db, "1") == {"marks": "x" * 72}
        assert set(await usage.sum_by_model(db, "1", 2)) == {Spent("large", 7 * 72), Spent("small", 7 * 72)}
        for memory_owner in chats:
            (conversation,) = await conversations.recent(db, memory_owner)
            assert len(await turns.load_askers(db, conversation.id)) == 24
            assert len(await index.find_containing(db, memory_owner, "turn", {"hello": {"hello"}}, 1)) == 24


async def test_a_turn_whose_group_has_moved_is_closed_under_its_new_lock(workers):
    async with workers[0].write() as db:
        turn = await ask(db, "group:-5")
        await turns.change(db, turn.id, status="answered", answer="Hi")
        await move_group(db, -5, -1005)
    async with workers[0].write("group:-1005") as db:
        closing = asyncio.create_task(lifecycle.close_delivered(workers[1], turn))
        await until_blocked(workers[2])
        await index.add_finished_turns(db, await turns.undelivered(db))
    assert [(closed.memory_owner, closed.delivered) for closed in await closing] == [("group:-1005", True)]


async def test_embedding_passes_over_an_entry_that_is_being_removed(workers):
    async with workers[0].write("user:1") as db:
        await index.add(db, [index.IndexEntry("user:1", "turn", ref, 0, "", 0, "Hello") for ref in (1, 2)])
    async with workers[0].write("user:1") as db:
        await index.remove(db, "turn", [1])
        await write(workers[1], "embeddings", lambda db: vectors.save(db, "small", {1: [1.0], 2: [1.0]}))
    async with workers[0].read() as db:
        assert list(await db.scalars(select(index_schema.vectors.c.entry_id))) == [2]


async def test_no_more_slots_are_leased_than_a_limit_has(workers):
    async def lease(number):
        async with workers[number % 4].read() as db:
            limits = [cluster.RateLimit("all", 5, 1), cluster.RateLimit(f"chat {number}", 1, 0.5)]
            return await cluster.lease(db, f"send {number}", limits)

    waits = await asyncio.gather(*map(lease, range(40)))
    assert waits.count(0) == 5 and max(waits) == 1
