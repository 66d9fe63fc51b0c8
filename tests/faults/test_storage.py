"""The disk fills, or the database is locked, damaged or gone."""

import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest

from askhop.runtime.storage import open_storage
from askhop.settings import load_settings
from tests.bot.conftest import answer_to, reply_to, running
from tests.faults.conftest import answers, parrot
from tests.memory.filling import count_on_disk, store
from tests.servers.model import Hang

pytestmark = pytest.mark.slow


@contextmanager
def full_disk(process, file):
    import resource

    # No write past a file's first byte succeeds, in this process alone.
    before = resource.prlimit(process.child.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield
    resource.prlimit(process.child.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def lock(process, file):
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
@pytest.mark.parametrize(("fault", "cause"), [(full_disk, "disk"), (lock, "locked")])
async def test_while_nothing_can_be_written_questions_wait_and_none_is_acknowledged(world, start, fault, cause):
    world.model.script(thinking := Hang(then="Re: Before"))
    world.model.respond = parrot
    world.telegram.send("Before")
    process = await start()
    await world.until(lambda: world.model.open and not world.telegram.pending, 60)
    with fault(process, world.folder / "data" / "askhop.db"):
        during = world.telegram.send("During")
        await world.until(lambda: "wait at Telegram" in process.log, 60)
        thinking.release.set()
        await world.until(lambda: not world.model.open)
        assert world.telegram.pending == [during]
    await world.until(lambda: len(answers(world.telegram)) == 2, 60)
    assert answers(world.telegram) == ["Re: Before", "Re: During"]
    assert cause in process.log and "Traceback" not in process.log


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: b"\xff" * 100 + data[100:], "not a database"),
        (lambda data: data[: len(data) // 2], "malformed"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "malformed"),
    ],
)
async def test_a_damaged_database_stops_the_start_and_is_left_as_it_is(world, start, damage, cause):
    async with running(world) as telegram:
        await answer_to(telegram, "Hello")
    file = world.folder / "data" / "askhop.db"
    file.write_bytes(damaged := damage(file.read_bytes()))
    waiting = world.telegram.send("Still there?")

    process = await start()
    assert await process.end() == 1
    assert process.log.count("\n") == 1 and str(file) in process.log and cause in process.log
    assert file.read_bytes() == damaged and waiting in world.telegram.pending


async def test_a_new_database_is_announced_and_one_that_left_its_log_behind_is_missed(world, start):
    process = await start()
    await world.until(lambda: "is running" in process.log, 60)
    await process.kill()
    assert "a new one is made" in process.log

    (world.folder / "data" / "askhop.db").unlink()
    process = await start()
    assert await process.end() == 1 and "it is missing" in process.log


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
async def test_an_upload_that_does_not_fit_is_refused_while_others_go_on_and_an_erasure_still_fits(world, start):
    import resource

    async with open_storage(load_settings(world.file)) as database:
        await store(database, [(2, f"quokka{n} " * 500) for n in range(150)])
    world.model.respond = parrot
    process = await start()
    await world.until(lambda: "is running" in process.log, 60)
    limit = database.file.stat().st_size + 500_000
    resource.prlimit(process.child.pid, resource.RLIMIT_FSIZE, (limit, limit))

    telegram = world.telegram
    telegram.send_file("big.txt", "Каждая строка весит вдвое. ".encode() * 60_000)
    await telegram.message("no room", chat=1, timeout=90)
    for user in (1, 2):
        assert "Re: Hello" in (await answer_to(telegram, "Hello", user=user)).text
    telegram.press(await reply_to(telegram, "/forget all", user=2), "Erase", user=2)
    await telegram.message("Everything is erased.", timeout=60)
    assert "Traceback" not in process.log


async def test_the_next_start_finishes_an_erasure_that_a_kill_cut_off(world, start):
    async with open_storage(load_settings(world.file)) as database:
        await store(database, [(1, "My quokka")] * 5)
    process, telegram = await start(), world.telegram
    await world.until(lambda: "is running" in process.log, 60)
    question = await reply_to(telegram, "/forget all")
    with closing(sqlite3.connect(database.file)) as reader, closing(sqlite3.connect(database.file)) as watcher:
        # While an old snapshot is being read, the erasure cannot end.
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM turns")
        telegram.press(question, "Erase")
        await world.until(lambda: watcher.execute("SELECT count(*) FROM erasures").fetchone()[0])
        await process.kill()
        assert count_on_disk(database, "quokka") > 0
        reader.rollback()
        await start()
        await world.until(lambda: not watcher.execute("SELECT count(*) FROM erasures").fetchone()[0], 60)
        assert count_on_disk(database, "quokka") == 0
