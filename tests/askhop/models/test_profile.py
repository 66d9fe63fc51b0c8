"""These tests cover what a model's server or provider tells of it."""

import asyncio

import pytest

from askhop.core.model import ModelProfile, ModelRequest
from askhop.core.records import Message
from askhop.core.tokens import assume_foreign_cost, estimate_tokens
from askhop.models.client import ModelClient
from askhop.models.dialect import Dialect
from askhop.settings import ModelSettings
from tests.askhop.models.test_model import LONG_CHAT, QUESTION, scripted
from tests.servers.model import Error, Raw, Stream


def listed(*models):
    return {"/v1/models": {"data": list(models)}}


def running(context, parameters):
    model = {"name": "ours:latest", "context_length": context, "details": {"parameter_size": parameters}}
    return {"/api/ps": {"models": [{"name": "other:1b", "context_length": 512}, model]}}


@pytest.mark.parametrize(
    ("pages", "context", "small"),
    [
        (
            listed({"id": "a.gguf", "meta": {"n_ctx": 8192, "n_ctx_train": 65536, "n_params": 3_075_098_624}}),
            8192,
            True,
        ),
        (
            listed({"id": "a.gguf", "meta": {"n_ctx_train": 65536, "n_params": 8_030_261_248}})
            | {"/props": {"default_generation_settings": {"n_ctx": 16384}}},
            16384,
            False,
        ),
        (listed({"id": "ours", "max_model_len": 40960}), 40960, False),
        (listed({"id": "other", "context_length": 4096}, {"id": "ours", "context_length": 200_000}), 200_000, False),
        (listed({"id": "other", "context_length": 4096}), 32_768, False),
        (running(65536, "4.7B"), 65536, True),
        (running(8192, "751.63M"), 8192, True),
        (running(131072, "27B"), 131072, False),
        (listed({"id": "ours", "max_model_len": "many", "meta": 3}) | {"/props": Raw("<html>")}, 32_768, False),
        ({"/v1/models": Error(403), "/props": Raw("{", "application/json"), "/api/ps": [1]}, 32_768, False),
    ],
)
async def test_the_server_is_asked_once_for_its_models_context_and_size(pages, context, small):
    async with scripted(name="ours") as (server, model):
        server.pages = pages
        profiles = await asyncio.gather(model.profile(), model.profile())
        await model.complete(QUESTION)
        assert {*profiles, await model.profile()} == {ModelProfile(context, small=small)}
    assert sorted(server.asked) == ["/api/ps", "/props", "/v1/models"]


@pytest.mark.parametrize("before", [{"/api/ps": {"models": []}}, {"/v1/models": Error(503, "Loading model")}])
async def test_a_server_that_had_not_loaded_the_model_is_asked_again_once_it_answers(before):
    async with scripted(name="ours") as (server, model):
        server.pages = before
        assert (await model.profile()).context_tokens == (4096 if "/api/ps" in before else 32_768)
        server.pages = running(65536, "9B")
        await model.complete(QUESTION)
        assert (await model.profile()).context_tokens == 65536
        server.respond = lambda _: Stream(["OK."], fingerprint="fp_ollama")
        assert not (await model.complete(LONG_CHAT)).trimmed
    assert len(server.asked) == 6


async def test_the_operators_size_wins_over_the_servers():
    async with scripted(context_tokens=5000, name="ours") as (server, model):
        server.pages = running(65536, "2B")
        assert await model.profile() == ModelProfile(5000, small=True)


@pytest.mark.parametrize(
    ("setting", "parameters", "local", "small"),
    [("on", "27B", False, True), ("off", "2B", False, False), ("off", "2B", True, False)],
)
async def test_the_operators_word_on_whether_a_model_is_small_wins(setting, parameters, local, small):
    async with scripted(name="ours", small=setting, local=local) as (server, model):
        server.pages = running(8192, parameters)
        assert (await model.profile()).small == small


def counting(tokens):
    usage = {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}
    return Stream(["OK.", usage, b"data: [DONE]\n\n"], finish=None)


def asking(text, **fields):
    return ModelRequest([Message("user", text, **fields)])


RUSSIAN, CHINESE = "Мост через реку построили весной, после долгих споров. " * 100, "北京是中国的首都，人口很多。" * 200


@pytest.mark.parametrize(
    ("text", "per_character"), [(RUSSIAN, 0.3), (RUSSIAN, 0.9), (CHINESE, 0.6), (CHINESE, 1.5)], ids=range(4)
)
async def test_the_estimate_follows_the_count_that_the_server_reports(text, per_character):
    tokens = int(len(text) * per_character)
    async with scripted(counting(tokens)) as (_, model):
        await model.complete(asking(text))
        with assume_foreign_cost((await model.profile()).foreign_cost):
            assert tokens <= estimate_tokens(text) <= 1.15 * tokens


async def test_a_russian_file_that_was_cut_fits_once_its_cost_is_known_and_english_is_cut_as_before():
    async with scripted(counting(1200), context_tokens=2600) as (_, model):
        assert [(await model.complete(asking(RUSSIAN))).trimmed for _ in range(2)] == [True, False]
        assert (await model.complete(asking("word " * 1600))).trimmed


@pytest.mark.parametrize(
    "request_", [asking("Привет!"), asking("word " * 9000 + RUSSIAN), asking(RUSSIAN, images=("x",))]
)
async def test_a_prompt_whose_count_is_mostly_of_other_things_teaches_no_cost(request_):
    async with scripted(counting(9000)) as (_, model):
        await model.complete(request_)
        assert (await model.profile()).foreign_cost == 1


@pytest.mark.parametrize(("tools", "native"), [("auto", False), ("on", True)])
async def test_a_local_model_is_small_and_takes_tools_only_if_told_to(tools, native):
    async with scripted(local=True, context_tokens=8192, tools=tools) as (server, model):
        assert await model.profile() == ModelProfile(8192, tools=native, small=True)
    assert not server.asked


async def test_openais_own_address_has_a_published_size_and_speaks_responses(world, monkeypatch):
    # Any request would end at this proxy, on loopback.
    monkeypatch.setenv("HTTPS_PROXY", world.sections["search"]["searxng_url"])
    model = ModelClient(ModelSettings(), key_variable="")
    async with model.client:
        assert await model.profile() == ModelProfile(922_000)
    assert Dialect(ModelSettings()).uses_responses
    assert not Dialect(ModelSettings(api="chat")).uses_responses
    assert not Dialect(ModelSettings(base_url="http://127.0.0.1:1/v1")).uses_responses
