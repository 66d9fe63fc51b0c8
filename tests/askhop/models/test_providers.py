"""These tests cover each provider's errors, parameters, context and cache, with a loopback server in its place."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from askhop.core.model import ModelRequest
from askhop.core.records import Message
from askhop.core.tokens import estimate_tokens
from askhop.core.translator import Failure
from askhop.models.client import ModelClient
from askhop.models.errors import ModelError
from askhop.models.providers import PROVIDERS
from askhop.settings import ModelSettings
from tests.askhop.models.test_model import LONG_CHAT, QUESTION, outcome, scripted
from tests.askhop.models.test_tool_calls import ASKED, SEARCH
from tests.bot.conftest import answer_to, running
from tests.servers.loopback import serve
from tests.servers.model import Error, ModelServer, Stream


def stand_in_for(monkeypatch, provider, url):
    monkeypatch.setitem(PROVIDERS, provider, replace(PROVIDERS[provider], base_url=url))


@asynccontextmanager
async def at_provider(monkeypatch, provider, *replies, **settings):
    server = ModelServer()
    server.provider = {"google": "gemini"}.get(provider, provider)
    server.script(*replies)
    async with serve(server.app) as url:
        stand_in_for(monkeypatch, provider, f"{url}/v1")
        model = ModelClient(ModelSettings(**{"base_url": f"{url}/v1", "name": PROVIDERS[provider].model} | settings))
        async with model.client:
            yield server, model


def failed(code, message=""):
    error = {"code": code, "message": message}
    return Stream([{"kind": "response.failed", "response": {"status": "failed", "error": error}}])


@pytest.mark.parametrize(
    ("provider", "name", "tokens"),
    [
        ("openai", "gpt-6-luna", 922_000),
        ("openai", "gpt-4o", 128_000),
        ("anthropic", "claude-sonnet-5-6", 1_000_000),
        ("anthropic", "claude-unheard-of", 200_000),
        ("deepseek", "deepseek-flash", 1_000_000),
        ("google", "gemini-3.8-flash", 1_000_000),
    ],
)
async def test_a_providers_first_request_is_taken_and_its_context_known(monkeypatch, provider, name, tokens):
    async with at_provider(monkeypatch, provider, name=name) as (server, model):
        await model.complete(ASKED)
        assert (await model.profile()).context_tokens == tokens
    assert ["temperature" in body for body in server.requests] == [False]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_temperature_that_is_set_is_sent_until_it_is_refused(monkeypatch, provider):
    async with at_provider(monkeypatch, provider, temperature=0) as (server, model):
        await model.complete(QUESTION)
    assert [body.get("temperature") for body in server.requests] == [0, None]


@pytest.mark.parametrize(
    ("headers", "words", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "1.5"}, "", 1.5),
        ({"retry-after": "Wed, 21 Oct 2026 07:28:00 GMT"}, "Please try again in 2.5s.", 2.5),
        ({}, "Please try again in 120ms.", 0.12),
        ({}, "Please try again in 1m30s.", 90),
        ({}, "Please try again in a while.", 0),
    ],
)
def test_a_delay_is_read_from_a_header_or_the_message(headers, words, seconds):
    assert ModelError(429, {"message": words}, headers).retry_after == pytest.approx(seconds)


async def test_a_rate_limit_inside_a_200_is_waited_for():
    words = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000. Please try again in 20ms."
    event = Stream([{"kind": "error", "code": "rate_limit_exceeded", "message": words}])
    async with scripted(failed("rate_limit_exceeded", words), event, event, api="responses") as (_, model):
        assert (await model.complete(QUESTION)).text == "OK."
        assert (await model.profile()).context_tokens == 32_768


@pytest.mark.parametrize(
    ("code", "message", "words", "requests"),
    [
        ("server_is_overloaded", "", "overloaded", 3),
        ("rate_limit_exceeded", "Please try again in 1h2m.", "limiting requests", 1),
        ("invalid_prompt", "Flagged.", "refused the request: Flagged.", 1),
        ("bio_policy", "Not on this topic.", "refused the request: Not on this topic.", 1),
        ("image_too_large", "", "image_too_large", 1),
    ],
)
async def test_a_failure_inside_a_200_is_named(code, message, words, requests):
    async with scripted(*[failed(code, message)] * 3, api="responses") as (server, model):
        with pytest.raises(Failure, match=words):
            await model.complete(LONG_CHAT)
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    ("error", "key"),
    [
        (Error(400, "image_too_large"), "cannot_see"),
        (Error(429, "Rate limit reached for llama-vision. Please try again in 1h."), "model_busy"),
        (Error(404, "The model llama-vision does not exist."), "model_unknown"),
    ],
)
async def test_only_an_error_about_a_picture_is_put_down_to_it(error, key):
    async with scripted(error) as (_, model):
        with pytest.raises(Failure) as failure:
            await model.complete(ModelRequest([Message("user", "Age?", images=("data:image/png;base64,AAAA",))]))
    assert failure.value.key == key


@pytest.mark.parametrize(("variable", "sent"), [("OPENAI_API_KEY", "org-1"), ("ANTHROPIC_API_KEY", None)])
async def test_the_id_of_an_account_at_openai_goes_only_with_its_key(monkeypatch, variable, sent):
    async def note(request, _):
        seen.add(request.headers.get("OpenAI-Organization"))

    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    server, seen = ModelServer(), set()
    server.app.on_response_prepare.append(note)
    async with serve(server.app) as url:
        model = ModelClient(ModelSettings(base_url=f"{url}/v1", api="messages"), variable)
        async with model.client:
            await model.complete(QUESTION)
    assert seen == {sent}


async def test_a_spent_limit_or_day_is_not_waited_for():
    spent = Error(400, "You have reached your specified workspace API usage limits.")
    details = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}, {"retryDelay": "1s"}]
    assert await outcome(spent) == ("model_credit", 1)
    assert await outcome(Error(429, [{"error": {"details": details}}])) == ("model_day_spent", 1)


@pytest.mark.parametrize("status", [413, 429])
async def test_a_request_that_passes_the_limit_for_a_minute_is_made_smaller_and_the_limit_remembered(status):
    def respond(body):
        tokens = estimate_tokens(" ".join(message["content"] for message in body["messages"])) + body["max_tokens"]
        words = f"Request too large for model x on tokens per minute (TPM): Limit 8000, Requested {tokens}."
        return Error(status, words, {"Retry-After": "60"}) if tokens > 8000 else "OK."

    async with scripted() as (server, model):
        server.respond = respond
        assert [(await model.complete(LONG_CHAT)).text for _ in range(2)] == ["OK."] * 2
    assert len(server.requests) == 3


async def test_a_refusal_that_nothing_explains_is_tried_once_with_a_shorter_prompt():
    refusal = Error(400, "prompt exceeds the token limit")
    async with scripted(refusal, "OK.", refusal, refusal) as (server, model):
        assert (await model.complete(LONG_CHAT)).trimmed
        with pytest.raises(Failure, match="token limit"):
            await model.complete(LONG_CHAT)
    whole, shorter, *later = server.prompts
    assert len(shorter) <= len(whole) / 2 and later == [whole, shorter]
    assert shorter.startswith("Be brief.") and shorter.endswith("How old is she?")


@pytest.mark.parametrize("words", ["Invalid schema for function 'odd': no.", "tools.1.custom.input_schema: no."])
async def test_one_tool_whose_schema_is_refused_is_left_out(words):
    request = replace(ASKED, tools=(SEARCH, replace(SEARCH, name="odd")))
    async with scripted(Error(400, words)) as (server, model):
        for _ in range(2):
            await model.complete(request)
    assert [len(body["tools"]) for body in server.requests] == [2, 1, 1]


@pytest.mark.parametrize(
    ("provider", "key", "mark"),
    [("openai", "prompt_cache_key", "prompt_cache_breakpoint"), ("openrouter", "session_id", "cache_control")],
)
async def test_a_conversation_is_cached_under_one_key_and_a_single_call_is_not(monkeypatch, provider, key, mark):
    later = replace(ASKED, messages=[*ASKED.messages, Message("assistant", "61."), Message("user", "And he?")])
    async with at_provider(monkeypatch, provider) as (server, model):
        for request in (ASKED, later, ModelRequest([Message("user", "Judge this.")])):
            await model.complete(request)
    first, second, single = server.requests
    assert first[key] == second[key] != single[key]
    assert [mark in json.dumps(body) for body in server.requests] == [True, True, False]
    assert provider != "openai" or single["prompt_cache_options"] == {"mode": "explicit"}


async def test_anthropics_compatible_endpoint_gets_a_schema_and_never_json_mode(monkeypatch):
    request = ModelRequest([Message("user", "Her age, as JSON.")], output_schema={"type": "object"})
    refusal = Error(400, "response_format.json_schema.strict: Field required")
    async with at_provider(monkeypatch, "anthropic", refusal, api="chat") as (server, model):
        await model.complete(request)
    assert [body.get("response_format", {}).get("type") for body in server.requests] == ["json_schema", None]


@pytest.mark.parametrize("sees", [True, False])
async def test_a_server_tells_whether_its_model_sees(sees):
    kinds = ["text", "image", "vision"] if sees else ["text"]
    for pages in (
        {"/props": {"modalities": {"vision": sees}}},
        {"/api/ps": {"models": []}, "/api/show": {"capabilities": kinds}},
        {"/v1/models": {"data": [{"id": "ours", "architecture": {"input_modalities": kinds}}]}},
    ):
        async with scripted(name="ours") as (server, model):
            server.pages = pages
            assert (await model.profile()).vision == sees


async def test_the_model_is_always_told_of_a_tool_that_is_left_out_and_the_person_once(world):
    world.model.script(Error(400, "Invalid schema for function 'weather': too deep"), "Hello.", "Again.")
    async with running(world) as telegram:
        answers = [await answer_to(telegram, text) for text in ("Hi.", "Hi again.")]
    assert ["refused a tool" in answer.text for answer in answers] == [True, False]
    assert ["refuses their schemas: weather" in prompt for prompt in world.model.prompts] == [False, True, True]
