from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from askhop.core.terms import query_words
from memory.search import index, index_schema, vectors
from memory.search.index import IndexEntry
from memory.search.indexing import sweep
from tests.conftest import on_both

pytestmark = on_both


def entry(ref, text, memory_owner="a", kind="turn"):
    return IndexEntry(memory_owner, kind, ref, 1, "Ada", 0, text)


async def holding(db, words, at_least=1, memory_owner="a", kind="turn"):
    return await index.find_containing(db, memory_owner, kind, query_words(words), at_least)


async def contents(db):
    return [row for table in index_schema.metadata.tables.values() for row in await db.execute(select(table))]


async def test_the_migration_builds_the_tables_that_the_index_uses(database):
    def differences(connection):
        ours = {"include_name": lambda name, kind, _: kind != "table" or name.startswith("index_")}
        return compare_metadata(MigrationContext.configure(connection, opts=ours), index_schema.metadata)

    async with database.read() as db:
        assert await db.run_sync(differences) == []


async def test_holding_counts_distinct_terms_within_one_owner_and_kind(database):
    async with database.write() as db:
        await index.add(db, [entry(1, "I live in Paris"), entry(2, "Paris, Paris!"), entry(3, "living in Paris", "b")])
        await index.add(db, [entry(4, "lives in Paris", kind="passage"), entry(5, ""), entry(6, '"\\ 🙂')])
        assert await holding(db, "lives Paris", 2) == [1]
        assert await holding(db, "lives Paris", 1) == [1, 2]
        assert await holding(db, "Paris", memory_owner="nobody") == []


async def test_an_entry_replaces_the_one_with_its_ref_and_stays_hidden(database):
    async with database.write() as db:
        await index.add(db, [entry(1, "apples"), entry(1, "apples", kind="passage")])
        await index.hide(db, "turn", [1])
        await index.add(db, [entry(1, "pears")])
        assert (await holding(db, "apples"), await holding(db, "pears")) == ([], [1])
        assert await holding(db, "apples", kind="passage") == [1]
        assert await db.scalar(select(index_schema.entries.c.hidden_from_model).filter_by(kind="turn"))


async def test_removal_leaves_the_tables_as_they_were(database):
    async with database.write() as db:
        await index.add(db, [entry(1, "kept")])
        before = await contents(db)
        await index.add(db, [entry(2, "secret"), entry(3, "secret", "b"), entry(4, "秘密", "c", "passage")])
        await vectors.save(db, "model", {2: [1.0], 3: [1.0], 4: [1.0]})
        await index.remove(db, "turn", [2, 3])
        await index.remove(db, "passage", [4])
    for memory_owner in ("a", "b", "c", "nobody"):
        await sweep(database, memory_owner, memory_owner)
    async with database.read() as db:
        assert await contents(db) == before


async def test_thousands_of_passages_go_in_and_out_at_once(database):
    async with database.write() as db:
        await index.add(db, [entry(ref, f"page {ref}", kind="passage") for ref in range(3000)])
        assert await holding(db, "page 2999", 2, kind="passage") == [2999]
        await index.remove(db, "passage", range(1, 40_000))
        assert await holding(db, "page", kind="passage") == [0]
