"""These tests cover Anthropic's Messages format at the wire."""

import json
from dataclasses import replace

import pytest

from askhop.core.model import ModelRequest, Usage
from askhop.core.records import Message
from askhop.core.translator import Failure
from tests.askhop.models.test_model import QUESTION, closed, scripted
from tests.askhop.models.test_tool_calls import ASKED, SCHEMA, TWO, followed
from tests.bot.conftest import TWO_HOPS, answer_to, running
from tests.servers.model import Calls, Error, Stream


def claude(*replies, **settings):
    return scripted(*replies, api="messages", **settings)


async def test_calls_go_back_with_their_thinking_and_the_second_request_reads_the_cache(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    async with claude(TWO, "Both are towns.") as (server, model):
        server.key = "the-key"
        first = await model.complete(ASKED)
        second = await model.complete(followed(ASKED, first))
    assert [(call.name, call.arguments) for call in first.tool_calls] == TWO.calls
    kinds = [[block["type"] for block in message["content"]] for message in server.requests[1]["messages"]]
    assert kinds == [["text"], ["thinking", "text", "tool_use", "tool_use"], ["tool_result", "tool_result"]]
    assert first.usage == Usage(6, 9, thinking_tokens=7, cache_write_tokens=6)
    assert (second.text, second.usage) == ("Both are towns.", Usage(11, 9, 6, 7, 5))


async def test_thinking_that_a_changed_start_has_spoilt_is_left_out_from_then_on():
    async with claude(TWO) as (server, model):
        _, *turn = followed(ASKED, await model.complete(ASKED)).messages
        earlier = [replace(message, optional=True) for message in turn]
        later = replace(ASKED, messages=[Message("system", "She is 61."), *earlier, *QUESTION.messages])
        assert [(await model.complete(later)).text for _ in range(2)] == ["OK."] * 2
    assert ["signed-" in json.dumps(body) for body in server.requests] == [False, True, False, False]


async def test_a_model_without_adaptive_thinking_is_asked_without_it():
    async with claude(name="claude-haiku-4-5") as (server, model):
        await model.complete(QUESTION)
    assert ["thinking" in body for body in server.requests] == [True, False]


async def test_a_picture_a_schema_and_an_effort_reach_the_server_and_a_single_call_writes_no_cache():
    request = ModelRequest([Message("user", "Age?", images=("data:image/png;base64,AAAA",))], output_schema=SCHEMA)
    async with claude(extra={"reasoning_effort": "low"}) as (server, model):
        assert not (await model.complete(request)).usage.cache_write_tokens
    (body,) = server.requests
    assert body["messages"][0]["content"][0]["source"] == {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert body["output_config"]["effort"] == "low"
    assert body["output_config"]["format"]["schema"]["properties"] == SCHEMA["properties"]


async def test_an_overload_or_a_broken_stream_is_retried_and_a_cap_is_marked():
    overloaded = Stream(["It", {"kind": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}])
    async with claude(overloaded, Stream(["It"], finish=None), Stream(["It is"], finish="length")) as (server, model):
        reply = await model.complete(QUESTION)
        assert await closed(server)
    assert (reply.text, reply.cut_short) == ("It is", True)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Stream([], finish="refusal"), "declined"),
        (Error(400, "Your credit balance is too low to access the Anthropic API."), "out of credit"),
        (Error(401, "invalid x-api-key"), "refused the API key"),
    ],
)
async def test_a_lasting_failure_is_named_and_not_retried(reply, words):
    async with claude(reply) as (server, model):
        with pytest.raises(Failure, match=words):
            await model.complete(ASKED)
    assert len(server.requests) == 1


async def test_the_bot_searches_answers_and_follows_up_through_claude(world):
    search = Calls(("search", {"query": "Who built Skerry Light?"}), reasoning="I should look.")
    world.model.script(search, "Maren Holt built it. [1]", "A woman.")
    async with running(world, model={"api": "messages"}) as telegram:
        assert "Maren Holt built it." in (await answer_to(telegram, TWO_HOPS)).text
        assert "A woman." in (await answer_to(telegram, "A man or a woman?")).text
    assert len(world.model.requests) == 3
