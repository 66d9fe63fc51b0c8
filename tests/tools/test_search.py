import asyncio
import logging
import sys

import httpx
import pytest
from aiohttp import web

from askhop.locales.catalogue import Failure
from askhop.tools.providers import Busy, DuckDuckGo, SearXNG
from askhop.tools.search import CACHE_SECONDS, CACHE_SIZE, REST_SECONDS, Search
from strategies.records import Passage, Source
from tests.servers.loopback import serve
from tests.servers.search import KEY
from tests.tools.proxies import socks_proxy

PROVIDERS = ["duckduckgo", "wikipedia", "searxng", "serpapi"]


@pytest.fixture(autouse=True)
def serpapi_key(plain_environment, monkeypatch):
    monkeypatch.setenv("SERPAPI_API_KEY", KEY)


@pytest.fixture
async def search(server):
    """DuckDuckGo without its pauses, then SearXNG, on a clock that the test moves."""
    async with httpx.AsyncClient() as client:
        providers = {"duckduckgo": DuckDuckGo(5, pace=0), "searxng": SearXNG(client, server.url)}
        search = Search(providers, 5, clock=lambda: search.now)
        search.now = 0
        yield search


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_every_provider_answers_a_question_with_sourced_passages(toolbox, server, provider):
    call = await toolbox(provider)
    found = await call("search", "In which city was the mathematician Ada Lovelace born?")
    assert found.text.startswith("Ada Lovelace")
    assert "born in London" in found.text
    assert found.passages[0].source == Source("Ada Lovelace", f"{server.url}/wiki/Ada_Lovelace")


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_finding_nothing_is_not_a_failure(toolbox, provider):
    found = await (await toolbox(provider))("search", "zzyzx")
    assert (found.failed, found.passages) == (False, ())


@pytest.mark.parametrize(
    ("provider", "name", "value"),
    [
        ("duckduckgo", "l", "cn-zh"),
        ("wikipedia", "language", "zh"),
        ("searxng", "language", "zh"),
        ("serpapi", "hl", "zh-cn"),
    ],
)
async def test_the_region_follows_the_language(toolbox, server, provider, name, value):
    found = await (await toolbox(provider))("search", "北京的人口是多少？", "zh")
    assert found.passages[0].source.title == "北京"
    assert server.requests[0][1][name] == value


async def test_eight_results_are_kept_in_order_and_three_are_shown(toolbox):
    found = await (await toolbox())("search", "river")
    assert [passage.source.title for passage in found.passages] == [f"River {n}" for n in range(8)]
    assert found.text.splitlines() == [f"River {n}: This river is {n} miles long." for n in range(3)]


async def test_a_result_keeps_its_date(toolbox):
    found = await (await toolbox())("search", "Lovelace")
    assert found.passages[0].date == "2024-03-01"


async def test_googles_answer_box_comes_first(toolbox, server):
    server.answers["Lovelace born"] = "10 December 1815"
    found = await (await toolbox("serpapi"))("search", "Lovelace born")
    assert found.passages[0].text == "10 December 1815"


async def test_no_results_go_on_to_the_next_provider_and_are_not_cached(search, server):
    for _ in range(2):
        await search.run("zzyzx", "en")
    assert server.services == ["duckduckgo", "searxng"] * 2


async def test_when_duckduckgo_blocks_the_third_query_the_next_provider_answers_until_it_has_rested(search, server):
    await search.run("Lovelace", "en")
    await search.run("Babbage", "en")
    server.block = {"duckduckgo"}
    assert (await search.run("river", "en")).passages
    assert (await search.run("London", "en")).passages
    server.block = False
    search.now += REST_SECONDS
    await search.run("mathematician", "en")
    assert server.services == ["duckduckgo"] * 3 + ["searxng"] * 2 + ["duckduckgo"]


async def test_duckduckgo_is_paced_and_a_long_queue_is_turned_away(server):
    duckduckgo = DuckDuckGo(5, pace=60)
    assert await duckduckgo.search("Lovelace", "en")
    with pytest.raises(Busy):
        await duckduckgo.search("Babbage", "en")
    assert server.queries == ["Lovelace"]


async def test_a_result_is_cached_for_its_language_until_it_expires(search, server):
    assert await search.run("Lovelace", "en") == await search.run(" lovelace ", "en")
    assert len(server.queries) == 1
    await search.run("Lovelace", "de")
    search.now += CACHE_SECONDS
    await search.run("Lovelace", "en")
    assert len(server.queries) == 3


async def test_a_full_cache_forgets_its_oldest_result():
    asked = []

    class Echo:
        async def search(self, query, language):
            asked.append(query)
            return [Passage(query, Source(query))]

    search = Search({"echo": Echo()}, 5)
    for query in [*range(CACHE_SIZE + 1), CACHE_SIZE, 0]:
        await search.run(str(query), "en")
    assert asked[CACHE_SIZE + 1 :] == ["0"]


async def test_a_search_that_never_returns_is_cut_off_and_then_passed_over(toolbox, server):
    server.hang = {"wikipedia"}
    call = await toolbox("wikipedia", "searxng", timeout=0.4)
    assert (await call("search", "Lovelace")).passages
    assert (await call("search", "Babbage")).passages
    assert server.services == ["wikipedia", "searxng", "searxng"]


async def test_a_process_exits_while_its_duckduckgo_search_still_hangs(server):
    server.hang = True
    script = f"""
import asyncio, sys
from ddgs.engines.duckduckgo import Duckduckgo
from askhop.tools.providers import DuckDuckGo
Duckduckgo.search_url = "{server.url}/html/"
async def main():
    search = asyncio.create_task(DuckDuckGo(600).search("Lovelace", "en"))
    await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stdin=asyncio.subprocess.PIPE)
    async with asyncio.timeout(60):
        while not server.queries and process.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        process.stdin.close()
        assert await process.wait() == 0


async def test_when_all_providers_fail_each_cause_is_named_and_the_next_search_tries_again(toolbox, server):
    server.block, server.json_enabled = {"wikipedia"}, False
    call = await toolbox("wikipedia", "searxng")
    found = await call("search", "Lovelace")
    assert found.failed
    assert "Wikipedia is limiting requests" in found.text
    assert "JSON format must be enabled" in found.text
    server.block = False
    assert (await call("search", "Lovelace")).passages


@pytest.mark.parametrize("body", ["<html>", "[]", "{}", '{"results": [7]}'])
async def test_a_reply_of_the_wrong_shape_goes_on_to_the_next_provider(toolbox, body):
    async def reply(request):
        return web.Response(text=body)

    app = web.Application()
    app.router.add_get("/search", reply)
    async with serve(app) as url:
        call = await toolbox("searxng", "wikipedia", searxng_url=url)
        assert (await call("search", "Lovelace")).passages


async def test_wikipedia_is_told_the_contact_and_copes_with_a_long_question(toolbox, server):
    call = await toolbox("wikipedia", contact="me@example.org")
    assert (await call("search", "Lovelace " + " ".join(f"word{n}" for n in range(99)))).passages
    assert "(me@example.org)" in server.requests[0][2]["User-Agent"]


async def test_serpapi_without_its_key_stops_the_start(toolbox, monkeypatch):
    monkeypatch.delenv("SERPAPI_API_KEY")
    with pytest.raises(Failure, match="SERPAPI_API_KEY"):
        await toolbox("serpapi")


@pytest.mark.parametrize("fail", [False, True])
async def test_no_key_or_query_reaches_the_log_or_an_error(toolbox, server, caplog, monkeypatch, fail):
    monkeypatch.setenv("WOLFRAM_APP_ID", KEY)
    caplog.set_level(logging.DEBUG)
    server.fail = fail
    call = await toolbox(*PROVIDERS)
    found = [await call(name, "zzyzx") for name in ("search", "wikipedia", "wolfram")]
    assert [observation.failed for observation in found] == [fail] * 3
    assert KEY not in caplog.text + repr(found)
    assert "zzyzx" not in caplog.text.lower()


@pytest.mark.parametrize("provider", ["duckduckgo", "searxng"])
async def test_a_socks_proxy_in_the_environment_is_used(toolbox, server, monkeypatch, provider):
    async with socks_proxy(server.url) as (url, clients):
        monkeypatch.setenv("ALL_PROXY", url)
        assert (await (await toolbox(provider))("search", "Lovelace")).passages
    assert len(clients) == 1
