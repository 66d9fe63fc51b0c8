import pytest

from askhop.core.ledger import Ledger

TOWER = """
<style>.infobox { float: right }</style>
<table class="infobox"><tbody>
<tr><th colspan="2">Varde Tower</th></tr>
<tr><th scope="row">Height</th><td>41 m<sup class="reference"><a href="#cite_note-1">[1]</a></sup></td></tr>
<tr><th scope="row">Keepers</th><td><ul><li>Ola Rud</li><li>Siv Dahl</li></ul></td></tr>
</tbody></table>
<p class="mw-empty-elt"> </p>
<p>Varde Tower is a <a href="/wiki/Lighthouse" title="Lighthouse">lighthouse</a> in Norway.</p>
<div class="mw-heading"><h2>Lamps</h2><span class="mw-editsection">[<a href="/w/index.php">edit</a>]</span></div>
<table class="wikitable"><tbody>
<tr><th>Fuel</th><th>Year</th><th>Range</th><th>Colour</th></tr>
<tr><td rowspan="2">Oil</td><td>1871</td><td><span style="display: none">0009</span>9 km</td>
<td rowspan="2">White</td></tr>
<tr><td>1890</td><td>14 km</td></tr>
</tbody></table>
<ol class="references"><li>List of lights, page 4.</li></ol>
<div class="navbox">Other towers</div>
"""


@pytest.fixture
def tower(server):
    server.pages.append({"title": "Varde Tower", "text": "Varde Tower is a lighthouse in Norway.", "html": TOWER})


@pytest.mark.parametrize("title", ["Charles Babbage", "charles BABBAGE", "Babbage", '"Charles_Babbage"'])
async def test_an_article_opens_whole(toolbox, server, title):
    found = await (await toolbox())("wikipedia", title)
    assert "Charles Babbage was a mathematician." in found.text
    assert found.passages[-1].text.endswith("Work\n\nHe designed the Analytical Engine.")
    assert found.passages[0].source.url == f"{server.url}/wiki/Charles_Babbage"


async def test_the_infobox_and_tables_reach_the_model_after_the_opening(toolbox, tower):
    found = await (await toolbox())("wikipedia", "Varde Tower")
    assert found.passages[0].text.startswith("Varde Tower is a lighthouse in Norway.")
    seen = Ledger().present(found)
    rows = ["| Height | 41 m |", "| Fuel | Year | Range |", "| Oil | 1871 | 9 km |", "| Oil | 1890 | 14 km | White |"]
    assert [row for row in rows if row not in seen] == []
    assert "Ola Rud" in seen and "RudSiv" not in seen
    assert [clutter for clutter in ("edit", "float", "Other towers", "List of lights") if clutter in seen] == []
    assert "footnotes are left out" in seen


async def test_a_server_that_has_only_extracts_gives_the_text_and_the_model_is_told(toolbox, server, tower):
    server.parse_enabled = False
    found = await (await toolbox())("wikipedia", "Varde Tower")
    assert [passage.text for passage in found.shown_passages] == ["Varde Tower is a lighthouse in Norway."]
    assert "infobox and tables could not be loaded" in found.note


async def test_a_long_article_comes_in_parts_or_by_a_goal(toolbox, server):
    lines = [f"Keeper {n} tended the lamp. {'The sea was calm. ' * 30}".strip() for n in range(20)]
    lines[17] = "A walrus climbed the stairs."
    server.pages.append({"title": "Keepers", "text": "\n".join(lines)})
    call = await toolbox()
    first = await call("wikipedia", "Keepers", tokens=1000)
    assert "only part 1 of" in first.note
    assert "walrus" not in first.text
    assert all(any(line in passage.text for passage in first.passages) for line in lines)
    second = await call("wikipedia", {"title": "Keepers", "part": 2}, tokens=1000)
    assert second.shown[0] == first.shown[-1] + 1
    assert "walrus" in (await call("wikipedia", {"title": "Keepers", "goal": "walrus"}, tokens=1000)).text


async def test_a_title_in_another_language_is_also_looked_for_in_that_edition(toolbox, server):
    await (await toolbox())("wikipedia", "无锡", "en")
    assert [params["language"] for _, params, _ in server.requests if "titles" in params] == ["en", "zh"]


async def test_a_missing_article_lists_similar_titles(toolbox):
    call = await toolbox()
    found = await call("wikipedia", "Ada the mathematician of Kent")
    assert found.text == "Could not find [Ada the mathematician of Kent]. Similar: Ada Lovelace; Charles Babbage"
    assert (found.passages, found.failed) == ((), False)
    assert (await call("wikipedia", "Zzyzx")).text == "Could not find [Zzyzx]."


async def test_the_edition_is_that_of_the_askers_language(toolbox, server):
    found = await (await toolbox())("wikipedia", "北京", "zh")
    assert "首都" in found.text
    assert server.requests[0][1]["language"] == "zh"


async def test_quotes_are_taken_off_a_title_only_in_a_call_that_was_written_as_text(toolbox, server):
    call = await toolbox()
    for arguments, title in (('"Heroes"', "Heroes"), ({"title": '"Heroes"'}, '"Heroes"')):
        server.requests.clear()
        await call("wikipedia", arguments)
        assert server.requests[0][1]["titles"] == title
