import asyncio
import logging
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from aiohttp import web

from askhop.core.ledger import Ledger
from askhop.core.records import Passage, Source
from askhop.core.translator import Failure
from askhop.features.web.duckduckgo import BLOCK_SECONDS, DuckDuckGo
from askhop.features.web.search_apis import SearXNG
from askhop.features.web.search_provider import CACHE_SECONDS, CACHE_SIZE, ProviderChain, Query, Results, parse_result
from askhop.runtime.fallback_chain import COOLDOWN_SECONDS
from tests.servers.loopback import serve
from tests.servers.proxies import socks_proxy
from tests.servers.search import KEY

KEYED = ["serpapi", "brave", "tavily"]
PROVIDERS = ["duckduckgo", "wikipedia", "searxng", *KEYED]
ENGINES = ["duckduckgo", "brave-page", "startpage", "yahoo", "mojeek"]


@pytest.fixture(autouse=True)
def keys(plain_environment, clean_environment, monkeypatch):
    for provider in KEYED:
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)


@pytest.fixture
async def chain(server):
    """Chain DuckDuckGo and then SearXNG, on a clock that the test moves."""
    async with httpx.AsyncClient() as client:
        providers = {"duckduckgo": DuckDuckGo(20, lambda: chain.now), "searxng": SearXNG(client, server.url)}
        chain = ProviderChain(providers, 20, lambda: chain.now)
        chain.now = 0
        yield chain


def titles(passages):
    return [passage.source.title for passage in passages]


def sent_to(server, service):
    return next(params for name, params, _ in server.requests if name == service)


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
        ("brave", "search_lang", "zh-hans"),
    ],
)
async def test_the_region_follows_the_language_of_the_query(toolbox, server, provider, name, value):
    found = await (await toolbox(provider))("search", "北京的人口是多少？", "en")
    assert found.passages[0].source.title == "北京"
    assert server.requests[0][1][name] == value


@pytest.mark.parametrize(
    ("query", "question", "language"),
    [
        ("Lovelace Geburtsort", "de", "de"),
        ("Where was Lovelace born?", "de", "en"),
        ("Lovelace birthplace", "zh", "en"),
        ("Lovelace 出生地", "zh", "zh"),
        ("Los Angeles weather", "en", "en"),
        ("Las Vegas cuántos habitantes", "en", "es"),
        ("東京都庁 展望台", "ja", "ja"),
        ("погода Одеса", "uk", "uk"),
    ],
)
async def test_the_question_decides_only_where_the_query_shows_no_language(toolbox, server, query, question, language):
    await (await toolbox())("search", query, question)
    assert sent_to(server, "searxng")["language"] == language


async def test_the_model_sees_every_result_in_the_engines_order(toolbox):
    found = await (await toolbox())("search", "river")
    assert titles(found.shown_passages) == [f"River {n}" for n in range(10)]
    assert all(f"This river is {n} miles long." in found.text for n in range(10))
    assert found.note == ""


async def test_with_little_room_the_first_results_are_shown_and_the_rest_counted(toolbox):
    found = await (await toolbox())("search", "river", tokens=250)
    count = len(found.shown)
    assert 1 < count < 10
    assert titles(found.shown_passages) == [f"River {n}" for n in range(count)]
    assert f"{10 - count} of 10 passages" in found.note


async def test_huge_results_are_shortened_and_each_is_still_shown(toolbox):
    async def reply(request):
        text = "The river is long. " * 110_000
        pages = [{"title": f"{n} {text[:9000]}", "url": f"http://a.test/{n}", "content": text} for n in range(8)]
        return web.json_response({"results": pages})

    app = web.Application()
    app.router.add_get("/search", reply)
    async with serve(app) as url:
        found = await (await toolbox(searxng_url=url))("search", "river", tokens=3000)
    assert sum(len(passage.text) for passage in found.passages) <= 8 * 4000
    assert Ledger().present(found).count("http://a.test/") == 8
    assert "Long results were shortened" in found.note


async def test_a_query_that_is_too_long_is_shortened_and_the_model_is_told(toolbox, server):
    found = await (await toolbox())("search", "Lovelace " * 100)
    assert len(server.queries[0]) == 400
    assert "first 400 characters" in found.note


@pytest.mark.parametrize(
    ("provider", "recent", "expected"),
    [
        ("duckduckgo", "week", {"df": "w"}),
        ("duckduckgo", "year", {"df": "y"}),
        ("searxng", "day", {"time_range": "day", "categories": "general,news"}),
        ("searxng", "month", {"time_range": "month", "categories": None}),
        ("serpapi", "week", {"tbs": "qdr:w"}),
        ("brave", "day", {"freshness": "pd"}),
        ("brave", "year", {"freshness": "py"}),
        ("tavily", "week", {"time_range": "week", "topic": "news"}),
        ("tavily", "year", {"time_range": "year", "topic": "general"}),
    ],
)
async def test_recency_reaches_the_provider(toolbox, server, provider, recent, expected):
    found = await (await toolbox(provider))("search", {"query": "Lovelace", "recent": recent})
    assert {name: sent_to(server, provider).get(name) for name in expected} == expected
    assert (titles(found.passages), found.note) == (["Ada Lovelace"], "")


@pytest.mark.parametrize("provider", ["duckduckgo", "searxng", *KEYED])
async def test_the_model_sees_the_date_of_news(toolbox, provider):
    found = await (await toolbox(provider))("search", {"query": "Lovelace", "recent": "week"})
    assert "2024-03-01" in Ledger().present(found)


def test_a_relative_date_becomes_a_day():
    before = datetime.now(UTC)
    date = parse_result("Title", "", "Text", "3 days ago").date
    assert date in {f"{now - timedelta(days=3):%Y-%m-%d}" for now in (before, datetime.now(UTC))}


@pytest.mark.parametrize("provider", ["wikipedia", "duckduckgo"])
async def test_an_engine_that_cannot_filter_by_date_says_so(toolbox, server, provider):
    server.block = set(ENGINES) - {"mojeek"}
    call = await toolbox(provider)
    assert "cannot filter by date" in (await call("search", {"query": "Lovelace", "recent": "month"})).note
    assert (await call("search", "Lovelace")).note == ""


async def test_an_unknown_period_is_refused_with_the_choices(toolbox, server):
    found = await (await toolbox())("search", {"query": "Lovelace", "recent": "hour"})
    assert found.failed
    assert "week" in found.text
    assert server.queries == []


@pytest.mark.parametrize(
    ("failing", "expected", "note"),
    [
        (set(), [("Ada Lovelace", "2024-03-01"), ("Charles Babbage", "")], ""),
        ({"duckduckgo-news"}, [("Ada Lovelace", "2024-03-01"), ("Charles Babbage", "")], ""),
        ({"duckduckgo-news", "yahoo-news"}, [("Ada Lovelace", ""), ("Charles Babbage", "")], "news sites failed"),
        (set(ENGINES), [("Ada Lovelace", "2024-03-01")], "Only news sites"),
    ],
)
async def test_duckduckgo_gives_the_weeks_news_and_then_other_pages(toolbox, server, failing, expected, note):
    server.fail = failing
    found = await (await toolbox("duckduckgo"))("search", {"query": "mathematician Lovelace", "recent": "week"})
    assert list(dict.fromkeys((passage.source.title, passage.date) for passage in found.passages)) == expected
    assert note in found.note if note else not found.note


async def test_searxngs_answers_and_infoboxes_come_before_its_results(toolbox, server):
    server.answers["Lovelace"] = "Ada King, Countess of Lovelace"
    facts = [{"label": "Born", "value": "10 December 1815"}, {"label": "Portrait", "image": {"src": "a.png"}}]
    server.infoboxes = [{"infobox": "Ada King", "id": "http://a.test/ada", "content": "A writer.", "attributes": facts}]
    answer, infobox, result = (await (await toolbox())("search", "Lovelace")).shown_passages
    assert answer.text == "Ada King, Countess of Lovelace"
    assert infobox == Passage("A writer.\nBorn: 10 December 1815", Source("Ada King", "http://a.test/ada"))
    assert result.source.title == "Ada Lovelace"


async def test_googles_answer_box_comes_first(toolbox, server):
    server.answers["Lovelace born"] = "10 December 1815"
    found = await (await toolbox("serpapi"))("search", "Lovelace born")
    assert found.passages[0].text == "10 December 1815"


async def test_no_results_go_on_to_the_next_provider_and_are_not_cached(chain, server):
    for _ in range(2):
        await chain.search(Query("zzyzx"))
    assert server.services == ["duckduckgo", "searxng"] * 2


@pytest.mark.parametrize("status", [200, 202, 403, 429])
async def test_a_block_gives_duckduckgo_a_long_cooldown_while_another_engine_answers(chain, server, status):
    server.block, server.block_status = {"duckduckgo"}, status
    assert titles((await chain.search(Query("Lovelace"))).passages) == ["Ada Lovelace"]
    server.block = False
    chain.now += BLOCK_SECONDS - 1
    await chain.search(Query("Babbage"))
    chain.now += 1
    await chain.search(Query("river"))
    assert server.services == ["duckduckgo", "brave-page", "brave-page", "duckduckgo"]


async def test_an_error_gives_duckduckgo_only_a_short_cooldown(chain, server):
    server.fail = {"duckduckgo"}
    await chain.search(Query("Lovelace"))
    server.fail = False
    chain.now += COOLDOWN_SECONDS
    await chain.search(Query("Babbage"))
    assert server.services == ["duckduckgo", "brave-page", "duckduckgo"]


async def test_a_search_about_the_challenge_page_is_no_block(chain, server):
    await chain.search(Query('Lovelace <form id="challenge-form"> id=challenge-form'))
    assert server.services == ["duckduckgo"]


@pytest.mark.parametrize("blocked", range(1, len(ENGINES)))
async def test_each_engine_behind_duckduckgo_can_answer(chain, server, blocked):
    server.block = set(ENGINES[:blocked])
    (found,) = (await chain.search(Query("Lovelace"))).passages
    assert found.source == Source("Ada Lovelace", f"{server.url}/wiki/Ada_Lovelace")
    assert server.services == ENGINES[: blocked + 1]


async def test_with_every_engine_blocked_the_next_provider_answers_and_the_model_is_told(toolbox, server):
    server.block = set(ENGINES)
    call = await toolbox("duckduckgo", "wikipedia")
    for query in ("Lovelace", "Babbage"):
        note = (await call("search", query)).note
        assert "DuckDuckGo is blocking" in note
        assert "come from wikipedia" in note
    assert server.services == [*ENGINES, "wikipedia", "wikipedia"]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_three_searches_run_side_by_side(toolbox, server, provider):
    server.hang = True
    call = await toolbox(provider, timeout=60)
    searches = asyncio.gather(*(call("search", query) for query in ("Lovelace", "Babbage", "river")))
    async with asyncio.timeout(15):
        while len(server.queries) < 3:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    server.hang = False
    assert all(found.passages for found in await searches)
    assert server.services == [provider] * 3


async def test_beyond_three_at_once_duckduckgo_is_paced_and_the_next_engine_takes_the_rest(server):
    now = 0
    duckduckgo = DuckDuckGo(3.9, lambda: now)
    for now in (0, 0, 0, 0, 1, 1):  # noqa: B007
        await duckduckgo.search(Query("Lovelace"))
    assert server.services == [*["duckduckgo"] * 3, "brave-page", "duckduckgo", "brave-page"]


async def test_a_result_is_cached_for_its_language_and_period_until_it_expires(chain, server):
    assert await chain.search(Query("Lovelace")) == await chain.search(Query("lovelace"))
    assert len(server.queries) == 1
    await chain.search(Query("Lovelace", "de"))
    await chain.search(Query("Lovelace", recent="year"))
    chain.now += CACHE_SECONDS
    await chain.search(Query("Lovelace"))
    assert len(server.queries) == 4


async def test_a_full_cache_forgets_its_oldest_result():
    asked = []

    class Echo:
        async def search(self, query):
            asked.append(query.text)
            return Results([Passage(query.text, Source(query.text))])

    chain = ProviderChain({"echo": Echo()}, 5)
    for query in [*range(CACHE_SIZE + 1), CACHE_SIZE, 0]:
        await chain.search(Query(str(query)))
    assert asked[CACHE_SIZE + 1 :] == ["0"]


async def test_a_search_that_never_returns_is_cut_off_and_then_passed_over(toolbox, server):
    server.hang = {"wikipedia"}
    call = await toolbox("wikipedia", "searxng", timeout=1)
    assert (await call("search", "Lovelace")).passages
    assert (await call("search", "Babbage")).passages
    assert server.services == ["wikipedia", "searxng", "searxng"]


@pytest.mark.slow
async def test_a_process_exits_while_its_duckduckgo_search_still_hangs(server, pytestconfig):
    server.hang = True
    script = f"""
import asyncio, sys
from pytest import MonkeyPatch
from askhop.features.web.duckduckgo import DuckDuckGo
from askhop.features.web.search_provider import Query
from tests.servers.search import redirect_engines
redirect_engines(MonkeyPatch(), "{server.url}")
async def main():
    search = asyncio.create_task(DuckDuckGo(600).search(Query("Lovelace")))
    await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, stdin=asyncio.subprocess.PIPE, cwd=pytestconfig.rootpath
    )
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
        assert "born in London" in (await call("search", "Lovelace")).passages[0].text


async def test_wikipedia_is_told_the_contact_and_copes_with_a_long_question(toolbox, server):
    call = await toolbox("wikipedia", contact="me@example.org")
    assert (await call("search", "Lovelace " + " ".join(f"word{n}" for n in range(99)))).passages
    assert "(me@example.org)" in server.requests[0][2]["User-Agent"]


@pytest.mark.parametrize("provider", KEYED)
async def test_a_provider_without_its_key_stops_the_start(toolbox, monkeypatch, provider):
    monkeypatch.delenv(variable := f"{provider.upper()}_API_KEY")
    with pytest.raises(Failure, match=variable):
        await toolbox(provider)


@pytest.mark.parametrize("provider", KEYED)
async def test_a_refused_key_is_named_and_not_shown(toolbox, monkeypatch, caplog, provider):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(variable := f"{provider.upper()}_API_KEY", "expired-key")
    found = await (await toolbox(provider))("search", "Lovelace")
    assert f"refused {variable}" in found.text
    assert "expired-key" not in found.text + caplog.text


async def test_a_key_does_not_follow_a_redirect(toolbox, server):
    async def redirect(request):
        raise web.HTTPTemporaryRedirect(f"{server.url}{request.path_qs}")

    app = web.Application()
    app.router.add_get("/res/v1/web/search", redirect)
    async with serve(app) as url:
        found = await (await toolbox("brave", brave_url=url))("search", "Lovelace")
    assert "HTTP 307" in found.text
    assert server.requests == []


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


async def test_searxng_does_not_take_a_price_for_a_timeout(toolbox, server):
    server.set_pages([{"title": "Cheap", "text": "It costs 500."}])
    assert "It costs 500." in (await (await toolbox())("search", "laptop <500")).text
