import asyncio
import os

import pytest
from aiohttp import web

from askhop.core.translator import Failure
from askhop.models.embeddings import BATCH, open_embedder
from askhop.settings import Settings
from memory import turns
from memory.search import index, index_schema
from memory.search.recall_ranking import recall
from tests.servers.embeddings import EmbeddingsServer
from tests.servers.loopback import serve


@pytest.fixture
async def server():
    server = EmbeddingsServer()
    async with serve(server.app) as url:
        server.url = f"{url}/v1"
        yield server


def opened(server, name="small"):
    return open_embedder(Settings(model={"base_url": server.url}, memory={"embedding_model": name}))


async def store(database, *texts, memory_owner="a"):
    """Each text is a conversation of its own."""
    async with database.write() as db:
        for text in texts:
            asked = turns.Question(
                memory_owner=memory_owner,
                chat_key=memory_owner + text,
                asker="1",
                question=text,
                strategy="chat",
                day="",
            )
            await index.add(db, [index.entry_of(await turns.add(db, asked))])


async def recalled(database, embedder, query):
    vector = await embedder.query(query)
    async with database.read() as db:
        return [hit.ref for hit in await recall(db, "a", query, limit=10, now=0, vector=vector)]


@pytest.mark.parametrize("others", [0, 20])
async def test_meaning_finds_what_shares_no_word_and_only_in_its_scope(database, server, others):
    await store(database, "Our beagle snores", "The truck broke down", *(f"note {n}" for n in range(others)))
    await store(database, "My puppy barks", memory_owner="b")
    async with opened(server) as embedder:
        assert await recalled(database, embedder, "my dog") == []
        await embedder.catch_up(database)
        assert await recalled(database, embedder, "my dog") == [1]
        assert await recalled(database, embedder, "a meal") == []


async def test_each_entry_is_embedded_once_in_batches_unless_blank_or_withheld(database, server):
    await store(database, "secret", " ", *(f"note {n}" for n in range(BATCH + 1)))
    async with database.write() as db:
        await index.hide(db, "turn", [1])
    async with opened(server) as embedder:
        await asyncio.gather(embedder.catch_up(database), embedder.catch_up(database))
    assert [len(request["input"]) for request in server.requests] == [BATCH, 1]
    assert "secret" not in server.texts


async def test_another_models_vectors_are_not_compared_but_replaced(database, server):
    await store(database, "Our beagle snores")
    async with opened(server, "old") as old, opened(server, "new") as new:
        await old.catch_up(database)
        assert await recalled(database, new, "my dog") == []
        await new.catch_up(database)
        assert await recalled(database, new, "my dog") == [1]


async def test_an_entry_erased_while_it_is_being_embedded_gets_no_vector(database, server):
    async def erase():
        async with database.write() as db:
            await index.remove(db, "turn", [1])

    await store(database, "Our beagle snores")
    server.intercept = erase
    async with opened(server) as embedder:
        await embedder.catch_up(database)
    async with database.read() as db:
        assert (await db.execute(index_schema.vectors.select())).all() == []


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (500, "down"),
        (200, "<html>"),
        (200, "[]"),
        (200, '{"data": []}'),
        (200, '{"data": [{"embedding": [NaN]}]}'),
        (200, '{"data": [{"embedding": [[1.0]]}]}'),
    ],
)
async def test_a_failing_server_is_named_and_recall_goes_on_by_words(database, server, caplog, status, body):
    async def fail():
        return web.Response(status=status, text=body, content_type="application/json")

    await store(database, "Our beagle snores")
    server.intercept = fail
    async with opened(server) as embedder:
        assert await recalled(database, embedder, "beagle") == [1]
        with pytest.raises(Failure, match=r"127\.0\.0\.1.* small"):
            await embedder.catch_up(database)
    assert [record.name for record in caplog.records if record.levelname == "WARNING"] == ["askhop.models.embeddings"]


async def test_a_silent_server_is_given_up_on(server):
    server.intercept = asyncio.Event().wait
    async with opened(server) as embedder:
        with pytest.raises(Failure, match="no reply"):
            await embedder.vector("dog", seconds=0.05)


@pytest.mark.parametrize(
    ("elsewhere", "own_key", "sent"), [(False, "own", "chat"), (True, "own", "own"), (True, "", "none")]
)
async def test_the_chat_key_goes_only_to_the_chat_server(server, elsewhere, own_key, sent):
    os.environ.update(OPENAI_API_KEY="chat", EMBEDDING_API_KEY=own_key)
    async with serve(web.Application()) as other:
        model = {"base_url": other if elsewhere else server.url}
        settings = Settings(model=model, memory={"embedding_model": "small", "embedding_url": server.url})
        async with open_embedder(settings) as embedder:
            await embedder.query("dog")
    assert server.keys == [sent]


async def test_there_is_no_embedder_unless_a_model_is_named():
    async with open_embedder(Settings()) as embedder:
        assert embedder is None
