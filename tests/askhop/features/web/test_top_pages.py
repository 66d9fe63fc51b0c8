"""A search gives a capable model the text of its top pages, and gives nothing twice."""

import asyncio

import pytest
from aiohttp import web

from askhop.features.web import top_pages
from tests.bot.conftest import answer_to, running, tool_results
from tests.servers.model import Calls

FILLER = "".join(f"<p>{f'Gulls nest on ledge {n} in the spring. ' * 15}</p>" for n in range(40))
TOWER = f"<title>Another title</title><main>{FILLER}<p>The tower has a height of 31 metres.</p>{FILLER}</main>"
HEIGHT = ("search", {"query": "Skerry Light tower height"})


@pytest.fixture
def opened(world):
    """Serve the pages behind the search results, and list those that were asked for. Bergen's never loads."""
    paths = []

    async def serve_page(request):
        if not request.path.startswith("/wiki/"):
            return None
        paths.append(request.path)
        if request.path.endswith("Bergen"):
            await asyncio.Event().wait()
        return web.Response(text=TOWER, content_type="text/html")

    world.hosts["search"].intercept = serve_page
    world.configure(tools={"allowed_hosts": ["127.0.0.1"]})
    return paths


async def search(world, *calls, **settings):
    world.model.script(Calls(*calls), "It is 31 metres high [1].")
    async with running(world, **settings) as telegram:
        await answer_to(telegram, "/agent How high is Skerry Light?")
    return tool_results(world.model.requests[-1])


async def test_the_passages_that_fit_the_query_join_their_snippet(world, opened):
    [result] = await search(world, HEIGHT)
    assert result.startswith("[1] Skerry Light") and "[2]" not in result and len(result) < 4000
    assert "built by Maren Holt" in result and "31 metres" in result


@pytest.mark.parametrize(
    ("snippet", "own"),
    [
        ("Skerry Light’s tower is white. It has a height of 31.5 metres.", ""),
        ("... tower is white … It has a height of 31.5 met...", ""),
        ("Skerry Light’s tower is white. It is closed today.", "It is closed today."),
        ("It has a height of 31", "It has a height of 31"),
        ("It has a height of -31.5", "It has a height of -31.5"),
    ],
)
async def test_a_snippet_keeps_only_what_its_page_does_not_say(world, opened, monkeypatch, snippet, own):
    page = "<main><p>Skerry Light's tower is <b>white</b>.</p><p>It has a height of 31.5&nbsp;metres.</p></main>"
    monkeypatch.setitem(globals(), "TOWER", page)
    world.search.set_pages([{"title": "Skerry Light", "text": snippet}])
    [result] = await search(world, HEIGHT)
    assert result.partition("Skerry Light's tower")[0].partition("\n")[2].strip() == own


@pytest.mark.parametrize("settings", [{"tools": {"allowed_hosts": []}}, {"model": {"small": "on"}}])
async def test_no_page_is_opened_at_a_private_address_or_for_a_small_model(world, opened, settings):
    await search(world, HEIGHT, **settings)
    assert "built by Maren Holt" in world.model.prompts[-1] and not opened


async def test_a_slow_page_leaves_its_snippet(world, opened, monkeypatch):
    monkeypatch.setattr(top_pages, "SECONDS", 0.5)
    [result] = await search(world, ("search", {"query": "west coast"}))
    assert opened == ["/wiki/Bergen"] and result.endswith("Bergen is a city on the west coast of Norway.")


async def test_what_searches_share_is_given_once_and_so_it_stays_in_the_transcript(world, opened):
    results = await search(world, HEIGHT, ("search", {"query": "height of the tower of Skerry Light"}))
    assert "31 metres" in results[0] and results[1].startswith("Also found, and given above already: Skerry Light")
    assert "31 metres" not in results[1] and opened == ["/wiki/Skerry_Light"]
    async with running(world) as telegram:
        await answer_to(telegram, "Thanks")
    assert tool_results(world.model.requests[-1]) == results
