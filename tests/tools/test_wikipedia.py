import pytest


@pytest.mark.parametrize("title", ["Charles Babbage", "charles BABBAGE", "Babbage", '"Charles_Babbage"'])
async def test_an_article_opens_with_its_start_and_all_of_its_passages(toolbox, server, title):
    found = await (await toolbox())("wikipedia", title)
    assert "Charles Babbage was a mathematician." in found.text
    assert found.passages[-1].text.endswith("Work\nHe designed the Analytical Engine.")
    assert found.passages[0].source.url == f"{server.url}/wiki/Charles_Babbage"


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
