"""These tests cover native tool calls, schemas and caching at the wire, with each provider's habits."""

import json
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from askhop.core.model import ModelRequest, ToolSpec, ToolsUnsupported, Usage
from askhop.core.records import Message
from askhop.core.translator import Failure
from askhop.models.fallback import FallbackModel
from askhop.models.quota import Quota, QuotaModel
from askhop.settings import LimitSettings
from tests.askhop.models.test_model import QUESTION, delta, scripted
from tests.bot.conftest import answer_to, reply_to, running
from tests.servers.model import Calls, Error, Stream

SEARCH = ToolSpec("search", "Search the web.", {"type": "object", "properties": {"query": {"type": "string"}}})
ASKED = ModelRequest([Message("system", "Be brief."), *QUESTION.messages], (SEARCH,))
TWO = Calls(("search", {"query": "Oslo"}), ("search", {"query": "Bergen"}), text="Let me look.", reasoning="Two towns.")
SCHEMA = {"type": "object", "properties": {"age": {"type": "integer"}}}
both_apis = pytest.mark.parametrize("api", ["chat", "responses"])


def followed(request, reply):
    results = [Message("tool", "Found.", tool_call_id=call.id) for call in reply.tool_calls]
    return replace(request, messages=[*request.messages, reply.message, *results])


def fragment(**fields):
    return delta(tool_calls=[fields])


def fallback(*clients, charged=None):
    async def charge(spent):
        if charged is not None:
            charged.append(spent)

    quota = Quota(None, LimitSettings(daily_tokens_per_user=0, daily_tokens=0), "1", charge)
    return FallbackModel([QuotaModel(client, quota) for client in clients])


@pytest.mark.parametrize(
    ("provider", "api"),
    [*((name, "chat") for name in ("", "deepseek", "gemini", "openrouter", "ollama")), ("openai", "responses")],
)
async def test_parallel_calls_arrive_whole_and_go_back_with_their_opaque_fields(provider, api):
    seen = []
    async with scripted(TWO, "Both are towns.", api=api) as (server, model):
        server.provider = provider
        reply = await model.complete(ASKED, watch=seen.append)
        answer = await model.complete(followed(ASKED, reply))
    assert [(call.name, call.arguments) for call in reply.tool_calls] == TWO.calls
    assert (seen[-1], reply.cut_short, answer.text) == ("Let me look.", False, "Both are towns.")
    assert len(server.requests) == 2
    own = {"gemini": "signed-call_1", "openai": "sealed-1"}.get(provider, "Two towns.")
    assert own in json.dumps(server.requests[1])


@pytest.mark.parametrize("index", [{}, {"index": 0}])
async def test_a_new_id_starts_a_new_call_where_indexes_do_not_tell(index):
    chunks = [
        fragment(id="a", function={"name": "search", "arguments": '{"query":'}, **index),
        fragment(function={"arguments": ' "Oslo"}'}, **index),
        fragment(id="b", function={"name": "search", "arguments": {"query": "Bergen"}}, **index),
    ]
    async with scripted(Stream(chunks)) as (_, model):
        assert [(call.name, call.arguments) for call in (await model.complete(ASKED)).tool_calls] == TWO.calls


async def test_missing_and_repeated_ids_and_bad_arguments_can_still_be_sent_back():
    given = [(None, ""), ("same", '{"query": "Os'), ("same", "[]")]
    chunks = [
        fragment(index=i, id=name, function={"name": "search", "arguments": a}) for i, (name, a) in enumerate(given)
    ]
    async with scripted(Stream(chunks), Stream(chunks)) as (_, model):
        request = followed(ASKED, first := await model.complete(ASKED))
        request = followed(request, await model.complete(request))
        assert (await model.complete(request)).text == "OK."
    assert [call.arguments for call in first.tool_calls] == ["{}", '{"query": "Os', "[]"]


async def test_a_call_is_run_whatever_word_its_server_has_for_the_end():
    async with scripted(Calls(("search", {"query": "Oslo"}), finish="TOOL_CALL")) as (_, model):
        reply = await model.complete(ASKED)
    assert (len(reply.tool_calls), reply.cut_short) == (1, False)


async def test_a_call_that_the_server_could_not_parse_is_asked_for_again():
    unparsed = Error(400, {"error": {"message": "Failed to call a function.", "code": "tool_use_failed"}})
    async with scripted(unparsed, TWO) as (_, model):
        assert len((await model.complete(ASKED)).tool_calls) == 2


async def test_a_call_that_ran_into_the_cap_is_never_run():
    async with scripted(Calls(("search", '{"que'), finish="length"), TWO) as (server, model):
        assert len((await model.complete(ASKED)).tool_calls) == 2
    assert server.requests[1]["max_tokens"] > server.requests[0]["max_tokens"]


@both_apis
async def test_the_test_server_refuses_a_call_or_a_result_on_its_own(api):
    async with scripted(TWO, api=api) as (_, model):
        *start, call, first, second = followed(ASKED, await model.complete(ASKED)).messages
        for broken in ([call, first], [first, second]):
            with pytest.raises(Failure, match="refused the request"):
                await model.complete(replace(ASKED, messages=[*start, *broken]))


@pytest.mark.parametrize(
    "refusal",
    [
        Error(400, "registry.ollama.ai/library/gemma3:1b does not support tools"),
        Error(500, "tools param requires --jinja flag"),
        Error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        Error(404, {"error": {"code": 404, "message": "No endpoints found that support tool use."}}),
        Error(400, "Unsupported parameter: 'tools' is not supported with this model."),
        Error(400, "Unrecognized request argument supplied: tools"),
        Error(400, [{"error": {"message": "Function calling is not enabled for models/gemma-3-27b-it"}}]),
        Error(400, "`tool calling` is not supported with this model"),
        Error(422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "tools"]}]}),
        Stream([{"error": {"message": "This model does not support function calling"}}]),
    ],
)
async def test_a_server_that_refuses_tools_is_asked_once(refusal):
    async with scripted(refusal) as (server, model):
        assert (await model.profile()).tools
        for _ in range(2):
            with pytest.raises(ToolsUnsupported):
                await model.complete(ASKED)
        assert not (await model.profile()).tools
        assert (await model.complete(QUESTION)).text == "OK."
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "words",
    ["Invalid schema for function 'search'", "Unknown parameter: 'tools[0].function.x'", "Failed to call a function."],
)
async def test_a_fault_in_one_tool_or_call_does_not_turn_tools_off(words):
    async with scripted(Error(400, words)) as (_, model):
        with pytest.raises(Failure, match="refused the request"):
            await model.complete(ASKED)
        assert (await model.profile()).tools


async def test_on_and_off_do_as_they_say():
    async with scripted(tools="off") as (server, model):
        with pytest.raises(ToolsUnsupported):
            await model.complete(ASKED)
        assert (server.requests, (await model.profile()).tools) == ([], False)
    async with scripted(tools="on") as (server, model):
        server.takes_tools = False
        with pytest.raises(Failure, match="does not support tools"):
            await model.complete(ASKED)
        assert (await model.profile()).tools


@pytest.mark.parametrize(("api", "sent"), [("auto", {"store": False}), ("chat", {"reasoning_effort": "none"})])
async def test_a_model_that_cannot_reason_with_tools_on_chat_completions_still_calls_them(api, sent):
    async with scripted(TWO, api=api) as (server, model):
        server.provider = "openai"
        await model.complete(followed(ASKED, await model.complete(ASKED)))
    assert [request.items() >= sent.items() for request in server.requests] == [False, True, True]


async def test_a_proxy_with_no_responses_gets_chat_completions_without_reasoning():
    async with scripted(Error(404, "Not Found"), TWO) as (server, model):
        server.provider = "openai"
        assert (await model.complete(ASKED)).tool_calls
    assert server.requests[-1]["reasoning_effort"] == "none"


@pytest.mark.parametrize(("provider", "api"), [("deepseek", "chat"), ("gemini", "chat"), ("openai", "responses")])
@pytest.mark.parametrize(("first_provider", "first_api"), [("openrouter", "chat"), ("openai", "responses")])
async def test_a_fallback_continues_with_none_of_the_first_models_reasoning(first_provider, first_api, provider, api):
    async with (
        scripted(TWO, Error(401), api=first_api) as (first_server, first),
        scripted("Both.", api=api) as (server, second),
    ):
        first_server.provider, server.provider = first_provider, provider
        model = fallback(first, second)
        reply = await model.complete(followed(ASKED, await model.complete(ASKED)))
    assert (reply.text, reply.used_fallback_model) == ("Both.", True)
    sent = json.dumps(server.requests)
    assert "Bergen" in sent and not any(secret in sent for secret in ("Two towns", "signed-", "sealed-"))


async def test_a_fallback_without_tools_is_passed_over_or_else_named():
    async with AsyncExitStack() as stack:
        (down, first), (plain, second), (_, third) = [await stack.enter_async_context(scripted()) for _ in range(3)]
        down.respond, plain.takes_tools = lambda _: Error(400, "API key not valid"), False
        assert (await fallback(first, second, third).complete(ASKED)).used_fallback_model
        with pytest.raises(ToolsUnsupported):
            await fallback(first, second).complete(ASKED)
        assert (await fallback(first, second).complete(QUESTION)).text == "OK."


async def test_responses_stores_nothing_marks_what_is_fixed_and_counts_cached_and_thinking_tokens():
    history = [Message(role, f"Turn {n}") for n in range(4) for role in ("user", "assistant")]
    request = replace(ASKED, messages=[ASKED.messages[0], *history, *QUESTION.messages])
    charged = []
    async with scripted(api="responses", extra={"reasoning_effort": "low"}) as (server, model):
        reply = await fallback(model, charged=charged).complete(request)
    (body,) = server.requests
    marked = [item["content"][0]["text"] for item in body["input"] if "prompt_cache_breakpoint" in str(item)]
    assert marked == ["Be brief.", "Turn 0", "Turn 1", "Turn 2", "Turn 3", "How old is she?"]
    assert (body["store"], body["reasoning"], body["tools"][0]["strict"]) == (False, {"effort": "low"}, False)
    assert reply.usage == Usage(22, 8, cached_tokens=2, thinking_tokens=7, cache_write_tokens=3)
    assert [(spent.tokens, spent.cached_tokens, spent.thinking_tokens) for spent in charged] == [(30, 2, 7)]


async def test_responses_drops_what_an_older_model_refuses():
    refusal = Error(400, {"error": {"message": "Unknown", "param": "input[0].content[0].prompt_cache_breakpoint"}})
    async with scripted(refusal, TWO, api="responses") as (server, model):
        server.refuses = {"temperature", "include"}
        assert (await model.complete(followed(ASKED, await model.complete(ASKED)))).text == "OK."
    assert "prompt_cache_breakpoint" not in json.dumps(server.requests[-1])


async def test_responses_that_end_badly_are_retried_or_marked():
    failed = {"kind": "response.failed", "response": {"status": "failed", "error": {"code": "server_error"}}}
    replies = Stream(["It", failed]), Stream(["It is"], finish="max_output_tokens")
    async with scripted(*replies, api="responses") as (_, model):
        reply = await model.complete(QUESTION)
    assert (reply.text, reply.cut_short) == ("It is", True)


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        (
            {"prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens_details": {"reasoning_tokens": 5}},
            (9, 60, 5),
        ),
        ({"prompt_cache_hit_tokens": 64}, (9, 64, 0)),
        ({"total_tokens": 139}, (39, 0, 30)),
    ],
)
async def test_chat_completions_counts_cached_and_thinking_tokens(usage, counted):
    chunk = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 9} | usage}
    async with scripted(Stream(["Hi.", chunk, b"data: [DONE]\n\n"], finish=None)) as (_, model):
        assert (await model.complete(QUESTION)).usage == Usage(100, *counted)


@both_apis
async def test_images_and_a_schema_reach_the_server(api):
    request = ModelRequest([Message("user", "Age?", images=("data:image/png;base64,AAAA",))], output_schema=SCHEMA)
    async with scripted(api=api) as (server, model):
        await model.complete(request)
    (body,) = server.requests
    assert (body["text"]["format"] if api == "responses" else body["response_format"]["json_schema"])[
        "schema"
    ] == SCHEMA
    assert "data:image/png;base64,AAAA" in json.dumps(body)


async def test_the_tools_count_when_a_prompt_is_fitted():
    request = ModelRequest([Message("user", "word " * 1000)])
    wordy = replace(SEARCH, description="word " * 500)
    async with scripted(context_tokens=2000) as (_, model):
        assert [(await model.complete(replace(request, tools=tools))).trimmed for tools in ((), (wordy,))] == [
            False,
            True,
        ]


async def test_usage_shows_cached_and_thinking_tokens(world):
    async with running(world, model={"api": "responses"}) as telegram:
        await answer_to(telegram, "Hello")
        assert (
            "(2 read from the cache, 3 written to the cache, 7 of thinking)"
            in (await reply_to(telegram, "/usage")).text
        )


async def test_a_refused_schema_becomes_json_mode_and_then_nothing():
    request = ModelRequest([Message("user", "Her age, as JSON.")], output_schema=SCHEMA)
    async with scripted() as (server, model):
        server.provider = "deepseek"
        await model.complete(request)
        assert not (await model.profile()).json_schema
        server.refuses = {"response_format"}
        await model.complete(request)
    kinds = [body.get("response_format", {}).get("type") for body in server.requests]
    assert kinds == ["json_schema", "json_object", "json_object", None]
