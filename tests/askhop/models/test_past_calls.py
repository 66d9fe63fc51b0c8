"""These tests send earlier turns, with their calls, in each format and to each kind of server."""

import json
from dataclasses import replace

import pytest

from askhop.core.model import ModelRequest
from askhop.core.records import Message, Opaque, ToolCall
from tests.askhop.models.test_model import QUESTION, scripted
from tests.askhop.models.test_tool_calls import ASKED, SEARCH, fragment
from tests.bot.conftest import answer_to, running
from tests.servers.model import Calls, Error, Stream

PICTURE = "data:image/png;base64,AAAA"
each_server = pytest.mark.parametrize(
    ("provider", "api"),
    [*((name, "chat") for name in ("", "deepseek", "gemini", "mistral")), ("openai", "responses"), ("", "messages")],
)


def turn(number, result="Found."):
    """Return an earlier turn of another model, whose ids are the same in each turn and suit no strict server."""
    ids = "functions.search:0", "x" * 70
    calls = tuple(ToolCall(name, "search", '{"query": "Oslo"}') for name in ids)
    opaque = Opaque("another", {"message": {"reasoning": "secret"}, "thinking": [[0, {"type": "thinking"}]]})
    messages = [
        Message("user", f"Question {number}"),
        Message("assistant", "", tool_calls=calls, opaque=opaque),
        Message("tool", result, tool_call_id=ids[0], images=(PICTURE,)),
        Message("tool", "", tool_call_id=ids[1]),
        Message("assistant", f"Answer {number}"),
    ]
    return [replace(message, optional=True) for message in messages]


def asking(*history, tools=(SEARCH,)):
    return ModelRequest([Message("system", "Be brief."), *history, *QUESTION.messages], tools)


@each_server
@pytest.mark.parametrize("tools", [(SEARCH,), ()])
async def test_earlier_turns_are_taken_with_their_pictures_and_a_longer_talk_starts_the_same(provider, api, tools):
    async with scripted(api=api) as (server, model):
        server.provider = provider
        # The last turn was ended before its answer.
        await model.complete(asking(*turn(1), *turn(2)[:-1], tools=tools))
        server.requests.clear()
        await model.complete(asking(*turn(1), *turn(2), tools=tools))
        await model.complete(asking(*turn(1), *turn(2), *turn(3), tools=tools))
    shorter, longer = (body.get("messages") or body["input"] for body in server.requests)
    assert longer[: len(shorter) - 1] == shorter[:-1]
    assert json.dumps(longer).count("AAAA") == 3 and "secret" not in json.dumps(longer)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_trimming_to_any_size_parts_no_call_from_its_result(api):
    request = asking(*(message for number in range(4) for message in turn(number, "word " * 400)))
    async with scripted(api=api) as (server, model):
        for tokens in range(8000, 300, -450):
            model.settings.context_tokens = tokens
            assert (await model.complete(request)).text == "OK."
    assert len(server.requests) == len(range(8000, 300, -450))
    assert "Question 0" in server.prompts[0] and "Question 3" not in server.prompts[-1]


@pytest.mark.parametrize(("tools", "refusals"), [("off", []), ("auto", [Error(400, "toolConfig must be defined")])])
async def test_a_server_that_takes_no_calls_gets_them_as_text(tools, refusals):
    async with scripted(*refusals, tools=tools) as (server, model):
        await model.complete(asking(*turn(1), tools=()))
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "user"]
    assert "Found." in server.prompts[-1] and "Oslo" in server.prompts[-1]


async def test_phase_goes_back_across_turns_and_an_answer_that_was_changed_goes_as_it_now_is():
    async with scripted("She is 61.", api="responses") as (server, model):
        answer = (await model.complete(ASKED)).message
        for earlier in (answer, replace(answer, content="Erased.")):
            await model.complete(asking(*QUESTION.messages, earlier))
    for body, text in zip(server.requests[1:], ("She is 61.", "Erased."), strict=True):
        (sent,) = [item for item in body["input"] if item.get("role") == "assistant"]
        assert sent["phase"] == "final_answer" and text in str(sent)
    assert ["sealed-1" in json.dumps(body) for body in server.requests[1:]] == [True, False]


ANSA, OSLO = '{"query":"Ansa born"}', '{"query":"Oslo"}'


@pytest.mark.parametrize("head", [{}, {"index": 0}, {"index": 0, "id": "a"}])
@pytest.mark.parametrize("repeats_name", [False, True])
@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        (['{"query":', '{"query":"Ansa', ANSA], ANSA),
        (["{}", ANSA], ANSA),
        (["{}", '{"query":', '"Ansa born"}'], ANSA),
        (['{"query":', '"Ansa born"}', ANSA, ""], ANSA),
        (['{"query":"An', '{"query":', '"Ansa born"}'], ANSA),
        (['{"query":', '{"query":1}', "}"], '{"query":{"query":1}}'),
        (['{"a":', '{"b":1}'], '{"a":{"b":1}'),
    ],
)
async def test_arguments_that_are_sent_again_make_one_call(head, repeats_name, pieces, arguments):
    chunks = [
        fragment(function={"arguments": piece} | ({"name": "search"} if repeats_name or not i else {}), **head)
        for i, piece in enumerate(pieces)
    ]
    async with scripted(Stream(chunks)) as (_, model):
        assert [call.arguments for call in (await model.complete(ASKED)).tool_calls] == [arguments]


@pytest.mark.parametrize("head", [{}, {"index": 0}, {"index": 0, "id": "a"}])
async def test_parallel_calls_that_neither_index_nor_id_tells_apart_are_all_made(head):
    functions = [("search", ANSA), ("search", ""), ("", OSLO[:5]), ("", OSLO[5:]), ("clock", "{}")]
    chunks = [fragment(function={"name": name, "arguments": arguments}, **head) for name, arguments in functions]
    async with scripted(Stream(chunks)) as (_, model):
        calls = (await model.complete(ASKED)).tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("search", ANSA), ("search", OSLO), ("clock", "{}")]
    assert len({call.id for call in calls}) == 3


@each_server
async def test_through_the_bot_a_follow_up_starts_as_the_request_before_it_did(world, provider, api):
    world.model.provider = provider
    calls = Calls(("image", {"prompt": "A boat"}), ("weather", {"place": "Oslo"}), reasoning="Both at once.")
    world.model.script(calls, "Rain. [1]", "Yes.", "No.")
    async with running(world, model={"api": api}, tools={"image_model": "painter"}) as telegram:
        for question in ("Draw a boat, and will it rain?", "Is it red?"):
            await answer_to(telegram, question)
        assert (await answer_to(telegram, "Is it big?")).text.startswith("No.")
    shorter, longer = (body.get("messages") or body["input"] for body in world.model.requests[-2:])
    assert longer[: len(shorter)] == shorter
    assert "Oslo, Norway" in json.dumps(longer) and "image/png" in json.dumps(longer)
