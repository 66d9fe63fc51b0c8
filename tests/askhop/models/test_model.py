import asyncio
import json
import logging
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from askhop.core.model import ModelRequest, Reply, Usage
from askhop.core.records import Message
from askhop.core.tokens import estimate_tokens
from askhop.core.translator import Failure
from askhop.models.client import ModelClient
from askhop.models.errors import ModelUnavailable
from askhop.settings import ModelSettings
from tests.servers.loopback import serve
from tests.servers.model import Error, Hang, ModelServer, Raw, Stream

KEY = "an-unusual-looking-key"
QUESTION = ModelRequest([Message("user", "How old is she?")])
CAPPED = ModelRequest(QUESTION.messages, max_tokens=50)
LONG_CHAT = ModelRequest(
    [
        Message("system", "Be brief."),
        *(Message(role, "old words " * 200, optional=True) for role in ("user", "assistant") * 8),
        *QUESTION.messages,
    ]
)
ACTION = "Action: search\nObservation:"
UNOPENED_OK = "They want one word.\n</think>\n\nOK"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@asynccontextmanager
async def scripted(*replies, **settings):
    server = ModelServer()
    server.script(*replies)
    async with serve(server.app) as url:
        model = ModelClient(ModelSettings(base_url=f"{url}/v1", **settings))
        async with model.client:
            yield server, model


async def outcome(*replies):
    """Return the reply's text or the failure's key, and how many requests it took."""
    async with scripted(*replies) as (server, model):
        try:
            return (await model.complete(QUESTION)).text, len(server.requests)
        except Failure as failure:
            return failure.key, len(server.requests)


async def outcomes(scripts):
    """Run the scripts side by side, since each waits before it retries."""
    return dict(zip(scripts, await asyncio.gather(*(outcome(*s) for s in scripts.values())), strict=True))


async def closed(server):
    async with asyncio.timeout(5):
        while server.open:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    return True


def at_observation(text):
    return "Observation:" in text


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


def json_200(body):
    return Raw(json.dumps(body), "application/json")


async def test_a_reply_is_watched_as_it_grows_and_carries_the_servers_token_counts():
    seen = []
    async with scripted(Stream(["It ", "is ", "61."], delay=0.1), name="small", extra={"seed": 7}) as (server, model):
        assert await model.complete(CAPPED, watch=seen.append) == Reply("It is 61.", usage=Usage(4, 3))
    assert seen[0] == "It " and seen[-1] == "It is 61."
    assert server.requests[0].items() >= {"model": "small", "max_tokens": 50, "seed": 7}.items()


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": None}])
async def test_tokens_are_estimated_when_the_server_does_not_count_them(usage):
    async with scripted(Stream(["It is 61.", {"choices": [], "usage": usage}])) as (server, model):
        server.refuses = {"stream_options"}
        reply = await model.complete(QUESTION)
    assert reply.usage.input_tokens >= estimate_tokens(QUESTION.messages[0].content)
    assert reply.usage.output_tokens == estimate_tokens("It is 61.")


async def test_refused_parameters_are_dropped_or_renamed_and_remembered():
    async with scripted() as (server, model):
        server.refuses = {"stop", "temperature", "max_tokens", "stream_options"}
        first = await asyncio.gather(*(model.complete(QUESTION) for _ in range(3)))
        server.requests.clear()
        await model.complete(CAPPED, stop=at_observation)
    assert {reply.text for reply in first} == {"OK."}
    (request,) = server.requests
    assert request["max_completion_tokens"] == 50


async def test_a_refused_extra_parameter_is_the_operators_to_fix():
    async with scripted(extra={"top_k": 5}) as (server, model):
        server.refuses = {"top_k"}
        with pytest.raises(Failure, match="top_k"):
            await model.complete(QUESTION)
    assert len(server.requests) == 1


@pytest.mark.parametrize("finish", ["length", "content_filter", "model_context_window_exceeded", "aborted"])
async def test_a_reply_that_the_server_cut_short_says_so(finish):
    async with scripted(Stream(["It is"], finish=finish)) as (_, model):
        assert (await model.complete(QUESTION)).cut_short


async def test_text_is_made_safe_to_store_and_send():
    seen = []
    async with scripted(Stream(["a\0b \ud83d", "\ude00 \udc00"])) as (_, model):
        reply = await model.complete(QUESTION, watch=seen.append)
    assert reply.text == "ab 😀 \ufffd"
    assert seen and all(text.encode() and "\0" not in text for text in seen)


@pytest.mark.parametrize(
    "thinking",
    [
        Stream(list("\n<think>Observation: hmm</think>\n\nIt is 61.")),
        "<thinking>Observation: hmm</thinking>It is 61.",
        "<thought>musing</thought>It is 61.",
        Stream([delta(content=[{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "It is 61."}])]),
        "<think>hmm, `61`</think>It is 61.",
        Stream(["It is 61."], reasoning="Observation: hmm"),
        Stream([delta(reasoning="Observation: hmm"), "It is 61."]),
    ],
)
async def test_thinking_is_never_shown_parsed_or_returned(thinking):
    seen = []
    async with scripted(thinking) as (_, model):
        reply = await model.complete(QUESTION, stop=at_observation, watch=seen.append)
    assert reply.text == "It is 61."
    assert seen and all(reply.text.startswith(text) for text in seen)


@pytest.mark.parametrize(
    "answer",
    [
        "Models write <think> and </think> tags.",
        "It ends at `</think>`, yes.",
        "Qwen ends its reasoning with </think> and then answers",
        "The tag is </thought>.",
        "<thinker> is not closed by </think>",
        "<",
    ],
)
async def test_an_answer_about_thinking_tags_is_kept_whole(answer):
    assert await outcome(answer) == (answer, 1)


@pytest.mark.parametrize("plain_reply", ["OK.", "<think>Easy.</think>OK.", Error(500)])
async def test_an_unopened_tag_is_kept_unless_a_plain_question_shows_the_same(plain_reply):
    answer = "The tag is:\n```\n</think>\n```\nThe answer follows it."
    assert await outcome(answer, plain_reply) == (answer, 2)


async def test_a_server_that_has_answered_without_thinking_is_not_tested():
    async with scripted("Hello.", 'Split at "</think>".') as (server, model):
        assert [(await model.complete(QUESTION)).text for _ in range(2)] == ["Hello.", 'Split at "</think>".']
    assert len(server.requests) == 2


async def test_thinking_that_lacks_its_opener_is_dropped_even_past_a_stop_and_then_expected():
    seen, billed = [], []
    thinking = f"Maybe {ACTION} no need.</think>It is 61, or </think>."
    async with scripted(thinking, UNOPENED_OK, thinking) as (_, model):
        first = await model.complete(QUESTION, stop=at_observation, billed=billed)
        second = await model.complete(QUESTION, stop=at_observation, watch=seen.append)
    assert first.text == second.text == "It is 61, or </think>."
    assert seen and all(second.text.startswith(text) for text in seen)
    assert len(billed) == 2


async def test_a_broken_reply_teaches_nothing_about_openers():
    async with scripted("", f"Maybe {ACTION} no need.</think>It is 61.", UNOPENED_OK) as (_, model):
        assert (await model.complete(QUESTION, stop=at_observation)).text == "It is 61."


async def test_a_reply_that_a_schema_kept_from_thinking_teaches_nothing_about_openers():
    async with scripted("Hmm.</think>Hello.", UNOPENED_OK, "{}", "Hmm.</think>It is 61.") as (_, model):
        requests = QUESTION, ModelRequest(QUESTION.messages, output_schema={"type": "object"}), QUESTION
        assert [(await model.complete(request)).text for request in requests] == ["Hello.", "{}", "It is 61."]


async def test_openerless_thinking_that_runs_into_the_cap_is_not_the_answer():
    replies = "Hmm.</think>Hello.", UNOPENED_OK, Stream(["Hmm, so"], finish="length"), "Hmm.</think>It is 61."
    async with scripted(*replies) as (_, model):
        assert [(await model.complete(QUESTION)).text for _ in range(2)] == ["Hello.", "It is 61."]


async def test_thinking_that_uses_up_the_cap_gets_more_room():
    async with scripted(Stream([], finish="length")) as (server, model):
        assert (await model.complete(CAPPED)).text == "OK."
    assert server.requests[1]["max_tokens"] > 1000


async def test_the_first_stop_closes_the_connection_after_a_grace():
    async with scripted(Hang(after=ACTION)) as (server, model):
        reply = await model.complete(QUESTION, stop=at_observation)
        assert await closed(server)
    assert (reply.text, reply.cut_short) == (ACTION, False)
    assert reply.usage.input_tokens and reply.usage.output_tokens


@pytest.mark.parametrize("earlier", ["Hello.", f"{ACTION} invented"])
async def test_once_a_whole_reply_has_been_seen_nothing_is_read_past_a_stop(earlier):
    async with scripted(earlier, Hang(after=ACTION, then=" invented")) as (_, model):
        await model.complete(QUESTION, stop=at_observation)
        assert (await model.complete(QUESTION, stop=at_observation)).text == ACTION


async def test_cancelling_closes_the_connection():
    started = asyncio.Event()
    async with scripted(Hang(after="It is")) as (server, model):
        task = asyncio.create_task(model.complete(QUESTION, watch=lambda _: started.set()))
        await started.wait()
        assert server.open == 1
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and await closed(server)


async def test_the_timeout_is_for_silence_so_a_long_healthy_stream_is_read_to_its_end():
    async with scripted(Stream(["on "] * 40, delay=0.02), timeout=0.6) as (_, model):
        reply = await model.complete(QUESTION)
    assert (reply.text.count("on"), reply.cut_short) == (40, False)


async def test_what_arrived_before_a_silence_is_kept_and_billed():
    billed = []
    async with scripted(Hang(after="It is"), timeout=0.4) as (server, model):
        reply = await model.complete(QUESTION, billed=billed)
        assert await closed(server)
    assert (reply.text, reply.cut_short, billed) == ("It is", True, [reply.usage])


async def test_questions_behind_a_hung_model_wait_less_and_it_can_come_back():
    async with scripted(Hang(), timeout=0.8) as (server, model):
        with pytest.raises(ModelUnavailable, match=r"0\.8 seconds"):
            await model.complete(QUESTION)
        server.script(lambda _: asyncio.sleep(0.7, "Late."))
        with pytest.raises(ModelUnavailable):
            await model.complete(QUESTION)
        assert (await model.complete(QUESTION)).text == "OK."


async def test_the_best_of_three_broken_streams_is_kept_and_all_are_billed():
    billed = []
    async with scripted(*(Stream([text], finish=None) for text in ("It", "It is", "I"))) as (_, model):
        reply = await model.complete(QUESTION, billed=billed)
    assert (reply.text, reply.cut_short, len(billed)) == ("It is", True, 3)


async def test_a_cancelled_call_is_billed_for_its_prompt_thinking_and_text():
    billed, started = [], asyncio.Event()
    async with scripted(Stream(["It is"] * 200, delay=0.02, reasoning="hmm " * 100)) as (_, model):
        task = asyncio.create_task(model.complete(QUESTION, watch=lambda _: started.set(), billed=billed))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])
    (usage,) = billed
    assert usage.input_tokens and usage.output_tokens > usage.thinking_tokens == 100


async def test_a_reply_without_end_is_cut_and_says_so():
    async with scripted(Stream(["word " * 10_000] * 2000, delay=0.001)) as (_, model):
        reply = await model.complete(QUESTION)
    assert reply.cut_short and len(reply.text) < 20_000_000


async def test_a_long_burst_is_checked_a_few_times_and_lets_other_tasks_run():
    burst = f"data: {json.dumps(delta(content='twenty characters.. '))}\n\n".encode() * 2000
    seen, turns = [], 0
    async with scripted(Stream([burst])) as (_, model):
        task = asyncio.create_task(model.complete(QUESTION, watch=seen.append))
        while not task.done():
            turns += bool(seen)
            await asyncio.sleep(0)
    assert len(task.result().text) == 39_999
    assert len(seen) < 100 and turns > 400


async def test_a_reply_may_end_with_done_alone_or_come_as_one_json_body():
    whole = {"choices": [{"message": {"role": "assistant", "content": "It is 61."}, "finish_reason": "stop"}]}
    replies = {"done": [Stream(["It is 61.", b"data: [DONE]\n\n"], finish=None)], "json": [json_200(whole)]}
    assert await outcomes(replies) == dict.fromkeys(replies, ("It is 61.", 1))


@pytest.mark.slow
async def test_a_server_that_asks_for_time_is_waited_for_past_the_usual_retries():
    delayed = Error(429, [{"error": {"details": [{"retryDelay": "0.1s"}]}}])
    replies = {"loading": [Error(503, "Loading model")] * 3, "delayed": [delayed] * 3}
    assert await outcomes(replies) == dict.fromkeys(replies, ("OK.", 4))


async def test_instructions_move_into_the_first_message_where_there_is_no_system_role():
    async with scripted(Error(400, "System role not supported")) as (server, model):
        for _ in range(2):
            await model.complete(ModelRequest([Message("system", "Be brief."), *QUESTION.messages]))
    merged = [{"role": "user", "content": "Be brief.\n\nHow old is she?"}]
    assert [request["messages"] for request in server.requests[1:]] == [merged, merged]


async def test_thinking_that_fills_the_whole_context_is_turned_off_and_not_repeated():
    filled = Stream([], reasoning="hmm", finish="length")
    async with scripted(filled, "OK.", filled, filled, context_tokens=4096) as (server, model):
        assert (await model.complete(QUESTION)).text == "OK."
        with pytest.raises(Failure, match="thinking"):
            await model.complete(QUESTION)
    assert [request.get("reasoning_effort") for request in server.requests] == [None, "none"] * 2


async def test_a_reply_that_hidden_thinking_cut_short_gets_more_room():
    async with scripted(Stream(["It"], reasoning="hmm " * 40, finish="length")) as (_, model):
        assert (await model.complete(CAPPED)).text == "OK."


@pytest.mark.parametrize("error", [Error(413, "Too large"), Error(400, "Input is too long for requested model.")])
async def test_a_guess_at_the_context_holds_for_that_request_alone(error):
    async with scripted() as (server, model):
        server.respond = lambda body: error if len(body["messages"]) > 12 else "OK."
        assert (await model.complete(LONG_CHAT)).trimmed
        server.script("OK.")
        assert not (await model.complete(LONG_CHAT)).trimmed
        assert (await model.profile()).context_tokens == 32_768


async def test_what_is_not_a_whole_reply_is_retried():
    faults = {
        "empty": "",
        "blank": " \n",
        "only thinking": "<think>hmm",
        "no finish_reason": Stream(["It is"], finish=None),
        "finish_reason error": Stream(["It is"], finish="error"),
        "cut body": Stream(["It is"], cut=True),
        "error event": Stream(["It is", {"error": {"message": "Provider failed", "code": 502}}]),
        "malformed event": Stream(["It is", b'data: {"choi\n\n']),
        "event of another shape": Stream(["It is", b'data: "oops"\n\n']),
        "content of another shape": Stream(["It is", delta(content=61)]),
        "200 with HTML": Raw("<html>Sign in</html>"),
        "200 with an error": json_200({"error": {"message": "Upstream failed"}}),
        "200 with broken JSON": Raw("{", "application/json"),
        "429": Error(429, {"error": {"code": "rate_limit_exceeded"}}, {"Retry-After": "0"}),
        "503 in a list": Error(503, [{"error": {"message": "Overloaded"}}]),
    }
    found = await outcomes({name: [fault] for name, fault in faults.items()})
    assert found == dict.fromkeys(faults, ("OK.", 2))


async def test_a_server_that_does_not_speak_http_is_down():
    async def greet(_, writer):
        writer.write(b"220 mail ready\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        model = ModelClient(ModelSettings(base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"))
        async with model.client:
            with pytest.raises(ModelUnavailable, match="cannot be reached"):
                await model.complete(QUESTION)


async def test_events_with_nothing_in_them_are_passed_over():
    odd = [b": keep-alive\n\n", b"event: ping\n\n", {"choices": None}, {"choices": [{"index": 0}]}, delta(content=None)]
    assert await outcome(Stream(["It is", *odd, " 61."])) == ("It is 61.", 1)


async def test_retries_run_out_with_the_cause():
    async def down():
        async with serve(web.Application()) as url:
            model = ModelClient(ModelSettings(base_url=url.replace("//", "//me:password@")))
        with pytest.raises(Failure) as caught:
            await model.complete(QUESTION)
        assert str(caught.value) == f"The model server at {url.removeprefix('http://')} cannot be reached."

    found, _ = await asyncio.gather(outcomes({"empty": [""] * 3, "busy": [Error(500)] * 3}), down())
    assert found == {"empty": ("model_broken", 3), "busy": ("model_busy", 3)}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Error(429, {"error": {"type": "insufficient_quota", "code": "anything"}}), "model_credit"),
        (Error(402, "Pay up"), "model_credit"),
        (Error(403, "Key limit exceeded (total limit)."), "model_credit"),
        (Error(400, "API key not valid. Please pass a valid API key."), "model_key"),
        (json_200({"error": {"code": 402, "message": "Pay up"}}), "model_credit"),
        (Stream([{"error": {"code": 402, "message": "Pay up"}}]), "model_credit"),
        (Error(404, "model 'x' not found, try pulling it first"), "model_unknown"),
        (Error(400, "x is not a valid model ID"), "model_unknown"),
        (Error(429, "Slow down", {"Retry-After": "3600"}), "model_busy"),
        (Error(400, [{"error": {"message": "Not in your region"}}]), "model_refused"),
    ],
)
async def test_a_lasting_failure_is_named_and_not_retried(reply, cause):
    assert await outcome(reply) == (cause, 1)


async def test_a_key_that_the_server_echoes_reaches_no_message_or_log(caplog):
    caplog.set_level(logging.DEBUG, "askhop")
    async with scripted(Error(403, f"The key {KEY} may not do that")) as (server, model):
        with pytest.raises(Failure, match="may not do that") as forbidden:
            await model.complete(QUESTION)
        server.key = "another"
        with pytest.raises(Failure, match="refused the API key") as wrong:
            await model.complete(QUESTION)
    assert KEY not in f"{forbidden.value} {wrong.value} {caplog.text}"
    assert forbidden.value.__suppress_context__ and wrong.value.__suppress_context__
    assert len(server.requests) == 2


async def test_only_a_server_on_https_needs_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    assert await outcome() == ("OK.", 1)
    with pytest.raises(Failure, match="Set OPENAI_API_KEY"):
        ModelClient(ModelSettings(base_url="https://127.0.0.1/v1"))


async def test_a_prompt_is_trimmed_to_a_known_context_before_it_is_sent():
    async with scripted(context_tokens=2000) as (server, model):
        await model.complete(LONG_CHAT)
    (prompt,) = server.prompts
    assert estimate_tokens(prompt) + server.requests[0]["max_tokens"] <= 2000
    assert prompt.startswith("Be brief.") and prompt.endswith("How old is she?")


@pytest.mark.parametrize(
    "error",
    [
        {"type": "exceed_context_size_error", "message": "Too long", "n_ctx": 2048},
        {"message": "'max_tokens' is too large. This model's maximum context length is 2048 tokens."},
    ],
)
async def test_an_overflow_is_compacted_retried_and_remembered(error):
    def respond(body):
        tokens = sum(len(message["content"].split()) for message in body["messages"]) + body["max_tokens"]
        return Error(400, {"error": error}) if tokens > 2048 else "OK."

    async with scripted() as (server, model):
        server.respond = respond
        assert (await model.complete(LONG_CHAT)).text == "OK."
        server.requests.clear()
        await model.complete(LONG_CHAT)
    (prompt,) = server.prompts
    assert prompt.startswith("Be brief.") and prompt.endswith("How old is she?")


async def test_an_overflow_that_no_trimming_cures_fails_and_spoils_no_later_prompt():
    async with scripted() as (server, model):
        server.respond = lambda _: Error(400, "The prompt is too long")
        with pytest.raises(Failure, match="does not fit"):
            await model.complete(QUESTION)
        server.script("OK.")
        await model.complete(LONG_CHAT)
    assert len(server.requests[-1]["messages"]) == len(LONG_CHAT.messages)


async def test_a_reply_to_a_prompt_whose_start_ollama_dropped_is_not_used():
    replies = [Stream([text], fingerprint="fp_ollama") for text in ("Blind.", "Informed.")]
    async with scripted(*replies) as (server, model):
        assert (await model.complete(LONG_CHAT)).text == "Informed."
    assert estimate_tokens(server.prompts[1]) + server.requests[1]["max_tokens"] <= 4096


async def test_an_ollama_whose_context_the_operator_states_gets_the_whole_prompt():
    async with scripted(Stream(["OK."], fingerprint="fp_ollama"), context_tokens=32_000) as (server, model):
        await model.complete(LONG_CHAT)
    assert [len(request["messages"]) for request in server.requests] == [len(LONG_CHAT.messages)]
