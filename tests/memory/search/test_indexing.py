import asyncio

from memory import documents
from memory.forgetting import purge
from memory.search import index, indexing
from tests.conftest import on_both
from tests.memory.filling import dump_rows, store

pytestmark = on_both

MEMORY_OWNER, COUNT = "user:1", indexing.PASSAGES + 5


async def upload(database):
    [turn] = await store(database, [(1, "File")])
    async with database.write() as db:
        await documents.add(db, turn, "a.txt", [(0, f"quokka word{n}x 码头") for n in range(COUNT)])


async def count_holding(database, term):
    async with database.read() as db:
        return len(await index.find_containing(db, MEMORY_OWNER, "passage", {term: {term}}, 1))


async def start_indexing(database, monkeypatch):
    """Start indexing, and return its task once some of a batch's postings are stored."""
    monkeypatch.setattr(indexing, "POSTINGS", 50)
    task = asyncio.create_task(indexing.finish_indexing(database, asyncio.Lock()))
    while not await count_holding(database, "quokka"):  # noqa: ASYNC110
        await asyncio.sleep(0)
    return task


async def test_indexing_that_was_cut_off_resumes_and_counts_nothing_twice(database, monkeypatch):
    await upload(database)
    task = await start_indexing(database, monkeypatch)
    task.cancel()
    await asyncio.wait([task])
    assert await count_holding(database, "码头") < COUNT
    await indexing.finish_indexing(database, asyncio.Lock())
    assert [await count_holding(database, term) for term in ("quokka", "码头")] == [COUNT, COUNT]


async def test_a_document_that_is_erased_while_it_is_indexed_leaves_no_term(database, monkeypatch):
    await upload(database)
    task = await start_indexing(database, monkeypatch)
    async with database.write() as db:
        await documents.remove(db, *await documents.of_owner(db, MEMORY_OWNER))
    await asyncio.gather(purge.finish_erasures(database), task)
    rows = str(await dump_rows(database))
    assert "quokka" not in rows and "码头" not in rows
