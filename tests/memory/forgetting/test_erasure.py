"""Erasure and expiry are complete, work in batches, resume, and take no more than was meant."""

import asyncio
import random
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import event, func, insert, select, update
from sqlalchemy.util import await_

from askhop.core.records import Step
from askhop.runtime.health import Health
from askhop.runtime.storage import open_storage
from askhop.settings import load_settings
from memory import calls, conversations, documents, facts, notes, schema, turns, vacuums
from memory.backends import sqlite
from memory.database import BATCH_ROWS, StorageError
from memory.forgetting import erasure, erasure_jobs, purge
from memory.search import turn_search
from memory.search.indexing import DELETED
from memory.turn_records import Origin
from tests.conftest import on_both
from tests.memory.filling import count_on_disk, dump_rows, start_afresh, store

DAY = 24 * 3600


async def churn(database):
    """Make two people's rows grow, shrink and split the same pages."""
    rng, words = random.Random(1), {1: "quokka", 2: "heron"}

    def prose(asker):
        return " ".join(f"{words[asker]}{rng.randrange(9999)}" for _ in range(rng.randrange(1, 60)))

    first = {
        int(turn.asker): turn.id for turn in await store(database, [(asker, prose(asker)) for asker in [1, 2] * 10])
    }
    columns = ", ".join(f'"{column.name}"' for column in schema.turns.c if column.name not in ("id", "question"))
    copy = f"INSERT INTO turns (question, {columns}) SELECT ?, {columns} FROM turns WHERE id = ?"
    added = []
    with closing(sqlite3.connect(database.file)) as raw, raw:
        raw.execute("PRAGMA secure_delete = ON")
        for asker in rng.choices([1, 2], k=1000):
            added.append((asker, raw.execute(copy, (prose(asker), first[asker])).lastrowid))
            answered, turn_id = rng.choice(added[-30:])
            raw.execute("UPDATE turns SET answer = ? WHERE id = ?", (prose(answered), turn_id))


async def start_erasing(database, person="1"):
    async with database.write() as db:
        return await erasure.erase_person(db, person)


async def is_vacuum_owed(database):
    async with database.read() as db:
        return await vacuums.find_last_owed(db) is not None


async def test_no_byte_is_left_in_a_small_file_with_churn_though_deleting_alone_leaves_some(database):
    await churn(database)
    await purge.delete_rows(database, await start_erasing(database))
    with closing(sqlite3.connect(database.file)) as raw:
        assert raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
    assert count_on_disk(database, "quokka") > 0
    rows = await dump_rows(database)

    await database.scrub()
    assert count_on_disk(database, "quokka") == 0 and not await is_vacuum_owed(database)
    assert await dump_rows(database) == rows and "heron" in rows
    # Our connections had cached those pages, and must not write them back as they were.
    async with database.write() as db:
        await db.execute(update(schema.turns).values(calls=7))
    assert count_on_disk(database, "quokka") == 0
    await database.check()


@pytest.fixture
def large_file(monkeypatch):
    monkeypatch.setattr(sqlite, "SMALL_FILE_BYTES", 0)


async def let_time_pass(database, seconds):
    table = vacuums.vacuums
    async with database.write() as db:
        await db.execute(update(schema.turns).values(asked_at=schema.turns.c.asked_at - seconds))
        await db.execute(update(table).values(owed_at=table.c.owed_at - seconds, done_at=table.c.done_at - seconds))


async def test_a_large_file_loses_its_stray_copies_at_a_quiet_time_also_after_a_restart(database, large_file):
    await churn(database)
    before = count_on_disk(database, "quokka")
    await purge.finish_erasures(database, await start_erasing(database))
    await database.vacuum_if_due()
    assert 0 < count_on_disk(database, "quokka") < before / 10

    await let_time_pass(database, sqlite.QUIET_SECONDS + 1)
    async with sqlite.open_sqlite(database.file.parent) as restarted:
        await restarted.vacuum_if_due()
    assert count_on_disk(database, "quokka") == 0 and not await is_vacuum_owed(database)


async def test_a_large_file_is_vacuumed_at_most_daily_and_a_busy_one_within_a_week(database, large_file):
    async def vacuums_after(seconds):
        await let_time_pass(database, seconds)
        await database.vacuum_if_due()
        return not await is_vacuum_owed(database)

    await database.scrub()
    assert await vacuums_after(0)
    await database.scrub()
    assert [await vacuums_after(DAY - 60), await vacuums_after(120)] == [False, True]
    await database.scrub()
    await store(database, [(1, "Still waiting")], origin=Origin(chat=1))
    assert [await vacuums_after(6 * DAY), await vacuums_after(DAY + 60)] == [False, True]


async def test_health_does_not_wait_behind_a_vacuum(database):
    health, vacuuming, released = Health(database, patience=1), asyncio.Event(), asyncio.Event()

    def hold_vacuum(connection, cursor, statement, *_):
        if statement == "VACUUM":
            vacuuming.set()
            await_(released.wait())

    event.listen(database.engine.sync_engine, "before_cursor_execute", hold_vacuum)
    scrubbing = asyncio.create_task(database.scrub())
    await vacuuming.wait()
    report = await health.report()
    released.set()
    await scrubbing
    assert report["database"] == "ok" and not database.is_vacuuming


async def test_a_vacuum_that_lacks_room_is_put_off_with_a_line_in_the_log(database, monkeypatch, caplog):
    await churn(database)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        await purge.finish_erasures(database, await start_erasing(database))
    assert "is put off" in caplog.text and count_on_disk(database, "quokka") > 0
    await let_time_pass(database, sqlite.QUIET_SECONDS + 1)
    await database.vacuum_if_due()
    assert count_on_disk(database, "quokka") == 0


async def test_an_erasure_is_not_confirmed_while_a_reader_keeps_the_log_from_being_emptied(database, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0)
    await store(database, [(1, "My quokka")])
    with closing(sqlite3.connect(database.file)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM turns")
        with pytest.raises(StorageError, match="another program is reading"):
            await purge.finish_erasures(database, await start_erasing(database))
        assert count_on_disk(database, "quokka") > 0
    await purge.finish_erasures(database)
    assert count_on_disk(database, "quokka") == 0


async def test_scrubbing_amid_writes_harms_none_of_them(database):
    await churn(database)
    erasing = asyncio.create_task(purge.finish_erasures(database, await start_erasing(database)))
    written = []
    while not erasing.done():
        written += await store(database, [(3, f"crane{len(written)} " * 50)])
        await asyncio.sleep(0.005)
    await erasing
    await database.check()
    assert count_on_disk(database, "quokka") == 0
    async with database.read() as db:
        assert await db.scalar(select(func.count()).where(schema.turns.c.asker == "3")) == len(written) > 1


@on_both
async def test_an_erasure_cut_off_again_and_again_is_finished_later_and_spares_what_came_after(database):
    group = {"memory_owner": "group:-5", "chat_key": "-5:0"}
    [asked, *_] = await store(database, [(1, "My quokka")] * (BATCH_ROWS + 1))
    await store(database, [(1, "A quokka in a group")], **group)
    await store(database, [(2, "A heron")], quoted="A quokka in a group", **group)
    async with database.write() as db:
        await documents.add(db, asked, "quokka.txt", [(0, "Of quokkas")])
        await facts.add(db, facts.Fact("group:-5", "1", "Ann: I keep a quokka"))
    await start_erasing(database)
    await store(database, [(1, "My crane")])
    async with database.read() as db:
        assert await turn_search.search(db, "user:1", "quokka", limit=5) == []

    deletes = 0

    def interrupt(connection, cursor, statement, *_):
        nonlocal deletes
        if (deletes := deletes - statement.startswith("DELETE")) < 0:
            raise InterruptedError

    event.listen(database.engine.sync_engine, "before_cursor_execute", interrupt)
    for allowed in range(1, 60, 2):
        deletes = allowed
        with suppress(InterruptedError):
            await purge.finish_erasures(database)
            break
    event.remove(database.engine.sync_engine, "before_cursor_execute", interrupt)
    rows = (await dump_rows(database)).lower()
    assert allowed > 3 and "quokka" not in rows and "trash" not in rows and "heron" in rows
    async with database.read() as db:
        assert await erasure_jobs.list_pending(db) == []
        assert len(await turn_search.search(db, "user:1", "crane", limit=5)) == 1


@on_both
async def test_more_postings_than_one_batch_takes_are_swept_from_among_those_that_stay(database):
    await store(database, [(1, " ".join(f"w{n}quokka" for n in range(2 * DELETED + 5)))])
    await start_afresh(database, 1)
    await store(database, [(1, "w1heron w5heron w9heron")])
    async with database.write() as db:
        await erasure.delete_conversation(db, (await conversations.recent(db, "user:1"))[-1])
    await purge.finish_erasures(database)
    assert "quokka" not in await dump_rows(database)
    async with database.read() as db:
        assert [len(await turn_search.search(db, "user:1", f"w{n}heron", limit=5)) for n in (1, 5, 9)] == [1, 1, 1]


@on_both
async def test_a_job_hides_the_turns_whose_steps_hold_a_forgotten_fact_and_keeps_none_of_its_words(database):
    first, _, last = await store(database, [(1, "Hello")] * 3)
    hidden_from_model = select(schema.turns.c.id).where(schema.turns.c.hidden_from_model).order_by(schema.turns.c.id)
    async with database.write() as db:
        for turn in (first, last):
            await turns.change(db, turn.id, steps=(Step("action", "recall", "They have a quokka"),))
        await facts.forget(db, await facts.add(db, facts.Fact("user:1", "1", "I keep a quokka", saved_at=0)))
    await purge.delete_rows(database, None)
    async with database.read() as db:
        assert list(await db.scalars(hidden_from_model)) == [first.id, last.id]
        assert not any(job.terms for job in await erasure_jobs.list_pending(db))


async def forget_fact(db, turn):
    await facts.forget(db, await facts.add(db, facts.Fact(turn.memory_owner, "1", "I keep a quokka", turn.id)))


async def remove_document(db, turn):
    await documents.add(db, turn, "a.txt", [(0, "Of quokkas")])
    await documents.remove(db, *await documents.of_owner(db, turn.memory_owner))


async def delete_conversation(db, turn):
    await erasure.delete_conversation(db, await conversations.get(db, turn.conversation_id))


async def erase_person(db, turn):
    await erasure.erase_person(db, turn.asker)


@pytest.mark.parametrize("erase", [forget_fact, remove_document, delete_conversation, erase_person])
async def test_no_erasure_scans_a_table_that_grows_with_other_people(database, erase):
    [turn] = await store(database, [(1, "I keep a quokka")])
    await store(database, [(1, "Hello"), (2, "Hi")], memory_owner="group:-5", chat_key="-5:0")
    statements = []
    event.listen(database.engine.sync_engine, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
    async with database.write() as db:
        await erase(db, turn)
    await purge.delete_rows(database, None)
    with closing(sqlite3.connect(database.file)) as raw:
        queries = [(sql, values) for sql, values in statements if sql.startswith(("SELECT", "UPDATE", "DELETE"))]
        plans = [(row[3], sql) for sql, values in queries for row in raw.execute(f"EXPLAIN QUERY PLAN {sql}", values)]
    tables = (
        "turns",
        "conversations",
        "calls",
        "facts",
        "documents",
        "passages",
        "index_entries",
        "index_postings",
        "index_vectors",
    )
    assert len(plans) > 10
    assert [plan for plan in plans if plan[0].startswith(tuple(f"SCAN {name}" for name in tables))] == []


@on_both
@pytest.mark.parametrize("keep_days", [0, 30])
async def test_keep_days_erases_all_that_is_older_and_nothing_newer(database, keep_days):
    long_ago = time.time() - 31 * DAY
    [old] = await store(database, [(1, "An old quokka")], asked_at=long_ago)
    async with database.write() as db:
        await conversations.change(db, old.conversation_id, summary="Of a quokka", summarized_through=old.id)
        await calls.save(db, old.id, {("digest", 0): "quokka"})
        await documents.add(db, old, "old.txt", [(0, "Filed quokka")])
        await db.execute(update(schema.documents).values(saved_at=long_ago))
        await facts.add(db, facts.Fact("user:1", "1", "I had a quokka", saved_at=long_ago))
        lesson = {
            "memory_owner": "user:1",
            "kind": "lesson",
            "topic": "",
            "text": "Ask the quokka",
            "saved_at": long_ago,
        }
        await db.execute(insert(schema.notes), lesson)
    [new] = await store(database, [(1, "A new heron")])  # It inherits the summary.
    async with database.write() as db:
        await calls.save(db, new.id, {("digest", 0): "Stored egret"})
        await facts.add(db, facts.Fact("user:1", "1", "I have a crane"))
        await notes.save(db, "user:1", "lesson", "birds", "Count the storks")
    before = await dump_rows(database)

    await erasure.prune(database, keep_days)
    await purge.finish_erasures(database)
    rows = await dump_rows(database)
    assert (rows == before, "quokka" in rows) == (not keep_days, not keep_days)
    assert all(word in rows for word in ("heron", "egret", "crane", "storks"))


async def test_keep_days_is_applied_before_a_command_reads_and_spares_a_question_that_waits(monkeypatch, tmp_path):
    monkeypatch.setenv("ASKHOP_DATA_DIR", str(tmp_path / "data"))
    async with open_storage(load_settings()) as database:
        for _ in range(3):
            await store(database, [(1, "An old quokka")], asked_at=time.time() - 2 * DAY)
            await start_afresh(database, 1)
        [waiting] = await store(database, [(2, "A heron")], asked_at=time.time() - 2 * DAY)
        async with database.write() as db:
            await db.execute(update(schema.turns).filter_by(id=waiting.id).values(delivered=False))
    monkeypatch.setenv("ASKHOP_MEMORY__KEEP_DAYS", "1")
    async with open_storage(load_settings(), create=False) as database:
        assert count_on_disk(database, "quokka") == 0 and "heron" in await dump_rows(database)
