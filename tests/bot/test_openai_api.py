"""The official client talks to the API on the real listener."""

import asyncio
import os
from contextlib import asynccontextmanager, suppress

import httpx
import openai
import pytest

import askhop
from askhop.core.pictures import to_data_url
from askhop.engine.feature import Bundle
from bot.listener import listen
from memory import turns, usage
from memory.forgetting import erasure, purge
from tests.bot.conftest import TWO_HOPS, agent_model, tool_results
from tests.conftest import on_both
from tests.memory.filling import dump_rows, store
from tests.servers.model import Calls, Error, Hang

KEY = "the-test-key"
PICTURE = to_data_url(b"\x89PNG\r\n\x1a\n one")


@asynccontextmanager
async def serving(world, key=KEY, **settings):
    os.environ["API_KEY"] = key
    world.configure(http={"api_key_variable": "API_KEY"}, **settings)
    async with (
        world.app() as app,
        listen(app, app.settings.http, []) as port,
        openai.AsyncOpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY) as client,
    ):
        client.app = app
        yield client


@pytest.fixture
async def client(world):
    async with serving(world) as client:
        yield client


def user(content):
    return {"role": "user", "content": content}


async def ask(client, *messages, model="auto", **more):
    messages = [user(one) if isinstance(one, str) else one for one in messages]
    return await client.chat.completions.create(model=model, messages=messages, **more)


def join(chunks, kind):
    return "".join(getattr(chunk.choices[0].delta, kind, None) or "" for chunk in chunks if chunk.choices)


async def test_the_api_is_off_until_its_variable_has_a_key(world):
    async with serving(world, key="") as client:
        with pytest.raises(openai.NotFoundError):
            await client.with_options(api_key="x").models.list()


async def test_only_the_key_opens_it(world, client):
    for header in ("", "Bearer", f"Bearer {KEY}x", f"Basic {KEY}", "Bearer é".encode()):
        async with httpx.AsyncClient(headers={"Authorization": header}) as plain:
            reply = await plain.post(f"{client.base_url}chat/completions", json={"model": "auto"})
        assert (reply.status_code, reply.json()["error"]["code"]) == (401, "invalid_api_key")
    assert {"auto", "selfask", "research"} <= {model.id async for model in client.models.list()}


async def test_an_answer_has_its_steps_and_sources_streamed_or_not(world, client):
    world.model.respond = agent_model
    whole = await ask(client, TWO_HOPS)
    chunks = [one async for one in await ask(client, TWO_HOPS, stream=True, stream_options={"include_usage": True})]
    message = whole.choices[0].message
    assert message.content.startswith("Maren Holt built it [1], and came from Bergen [2].\n\nSources:")
    assert message.reasoning_content.count("Who built Skerry Light?") == 1 and "In Bergen" in message.reasoning_content
    assert (join(chunks, "content"), join(chunks, "reasoning_content")) == (message.content, message.reasoning_content)
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens > 0


async def test_a_long_answer_streams_while_the_model_writes(world, client):
    opening = "All is well. " * 30
    world.model.script(writing := Hang(after=opening, then="The end."))
    chunks = []
    async for chunk in await ask(client, "Go on", stream=True):
        chunks.append(chunk)
        if join(chunks, "content"):
            writing.release.set()
    assert join(chunks, "content") == opening + "The end."


@on_both
async def test_the_clients_messages_are_the_conversation_and_nothing_of_them_stays(world, client):
    await store(client.app.database, [(1, "My heron is called Zorbo")])
    picture = {"type": "image_url", "image_url": {"url": PICTURE}}
    await ask(
        client,
        {"role": "system", "content": "Speak like a quokka."},
        user([{"type": "text", "text": "A quokka?"}, picture]),
        {"role": "assistant", "content": f"A quokka. ![chart.png]({PICTURE})"},
        "Remember that I like the quokka.",
        user([picture, {"type": "text", "text": "What is my heron called?"}]),
    )
    request = world.model.requests[0]
    system, first, answer, last = request["messages"]
    assert "Speak like a quokka." in system["content"] and answer["content"] == "A quokka. ![chart.png]"
    assert PICTURE in str(first) and PICTURE in str(last) and "I like the quokka" in str(last)
    assert "Zorbo" not in str(request)
    assert not {"memory", "recall", "schedule"} & {tool["function"]["name"] for tool in request["tools"]}
    await ask(client, "What do I like? A quok?")
    assert "quokka" not in str(world.model.requests[1])
    await client.app.background.finish()
    rows = await dump_rows(client.app.database)
    assert "quok" not in rows and "PNG" not in rows and turns.TEMPORARY not in rows
    assert not world.model.background_requests


async def test_what_a_crash_left_of_a_request_is_erased_later(database):
    for name, fields in (("old", {"asked_at": 1e9}), ("running", {})):
        await store(database, [("api", f"{name} quokka")], memory_owner=turns.TEMPORARY + name, chat_key=name, **fields)
    await erasure.prune(database, 0)
    await purge.finish_erasures(database)
    rows = await dump_rows(database)
    assert ("old quokka" in rows, "running quokka" in rows) == (False, True)


async def test_limited_tools_are_not_there_and_a_call_that_needs_approval_is_refused(world, client):
    ran = []

    async def act() -> str:
        ran.append(True)
        return "Done."

    limits = {"owners": {"users": []}, "listed": {"users": [1]}, "mail": {"approval": "always"}}
    client.app.features.append(Bundle(tools=[askhop.Tool(name, "Acts.", act, **one) for name, one in limits.items()]))
    world.model.script(Calls(*((name, {}) for name in limits)), "I could not.")
    assert (await ask(client, "Do all three")).choices[0].message.content.startswith("I could not.")
    results = tool_results(world.model.requests[1])
    assert not ran and ["no tool" in one for one in results] == [True, True, False] and "approval" in results[2]


async def test_a_made_file_comes_in_the_answer(world, client):
    world.model.script(Calls(("write", {"name": "list.txt", "text": "eggs\n"})), "Here it is.")
    content = (await ask(client, "Make me a list")).choices[0].message.content
    assert content == "Here it is.\n\n[list.txt](data:application/octet-stream;base64,ZWdncwo=)"


async def test_requests_count_against_the_daily_limit(world):
    async with serving(world, limits={"daily_tokens_per_user": 10}) as client:
        spent = (await ask(client, "One")).usage.total_tokens
        async with client.app.database.read() as db:
            assert await usage.count_today(db, "api") == spent
        for stream in (False, True):
            with pytest.raises(openai.RateLimitError):
                await ask(client, "Two", stream=stream)
    assert len(world.model.requests) == 1


async def test_what_cannot_be_honoured_is_refused_by_name(world, client):
    linked = {"type": "image_url", "image_url": {"url": f"{client.base_url}a.png"}}
    for messages, more, param in (
        (["Hi"], {"model": "gpt-4"}, "model"),
        ([], {}, "messages"),
        ([" \0"], {}, "messages"),
        (["word " * 10**6], {}, "messages"),
        (["Hi", {"role": "assistant", "content": "Well"}], {}, "messages"),
        ([{"role": "tool", "content": "3"}], {}, "messages.0.role"),
        ([user([linked])], {}, "messages"),
        ([user([{"type": "input_audio"}])], {}, "messages.0.content.0.type"),
        (["Hi"], {"n": 2}, "n"),
        (["Hi"], {"tools": [{"type": "function"}]}, "tools"),
        (["Hi"], {"response_format": {"type": "json_object"}}, "response_format"),
    ):
        with pytest.raises((openai.BadRequestError, openai.NotFoundError)) as refused:
            await ask(client, *messages, **more)
        assert refused.value.param == param
    assert not world.model.requests


async def test_a_failed_turn_is_an_error_also_amid_a_stream(world, client):
    world.model.script(Error(400, "No."), Calls(("search", {"query": "Bergen"})), Error(400, "No."))
    with pytest.raises(openai.InternalServerError, match="refused"):
        await ask(client, "Hi")
    with pytest.raises(openai.APIError, match="refused"):
        async for _ in await ask(client, "Where is Bergen?", stream=True):
            pass


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_stops_its_turn(world, client, stream):
    world.model.script(Hang())
    asking = asyncio.create_task(ask(client, "A quokka?", stream=stream))
    await world.until(lambda: world.model.open)
    asking.cancel()
    await world.until(lambda: not world.model.open)
    await client.app.background.finish()
    assert "quokka" not in await dump_rows(client.app.database)


@pytest.mark.slow
async def test_every_listed_model_runs(world, client, caplog):
    world.model.respond = lambda body: "Final Answer: Bergen is in Norway."
    async for model in client.models.list():
        with suppress(openai.InternalServerError):  # So dull a reply is too little for some.
            await ask(client, "Where is Bergen?", model=model.id)
        assert world.model.requests, model.id
        world.model.requests.clear()
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
