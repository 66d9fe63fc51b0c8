import pytest

from tests.askhop.features.web.test_reader import ARTICLE, PARAGRAPHS, Site, page, reply

KETTLE = """<meta name="description" content="A steel kettle."><script type="application/ld+json">
{"@context": "https://schema.org", "@graph": [{"@type": "BreadcrumbList", "name": "Crumbs"}, {"@type": "Product",
"name": "Kettle &amp; lid", "offers": [{"@type": "Offer", "price": 24.90, "priceCurrency": "EUR"}]}]}</script>"""
APP = '<div id="root">Loading…</div><noscript>You need to enable JavaScript.</noscript><script src="a.js"></script>'


async def test_a_page_that_needs_scripts_gives_its_structured_data_and_description():
    found = await Site(page(APP, KETTLE)).read()
    text = "\n".join(passage.text for passage in found.passages)
    assert all(words in text for words in ("A steel kettle.", "name: Kettle & lid", "price: 24.90", "EUR"))
    assert "Loading" not in text and "Crumbs" not in text
    assert "needs a browser" in found.note


@pytest.mark.parametrize("data", ["", '<script type="application/ld+json">{broken</script>'])
async def test_a_placeholder_alone_is_no_source(data):
    found = await Site(page(APP + data)).read()
    assert (found.failed, found.passages) == (True, ())
    assert "needs a browser" in found.text


@pytest.mark.parametrize("body", ["Open 9 to 5<script>a()</script>", "Closed today", '<a href="/a">In</a><script/>'])
async def test_a_short_page_is_still_a_source(body):
    assert (await Site(page(body)).read()).passages


async def test_a_full_page_gains_its_price_but_not_its_own_text_again():
    repeated = f'<script type="application/ld+json">{{"articleBody": "{PARAGRAPHS[0]}"}}</script>'
    found = await Site(page(ARTICLE, KETTLE + repeated)).read()
    assert ("price: 24.90" in found.text, found.text.count("Day 0"), found.note) == (True, 1, "")


async def test_the_page_around_a_video_says_that_it_is_no_more():
    found = await Site(page(ARTICLE, '<meta property="og:type" content="video.other">')).read()
    assert "was not watched" in found.note


RSS = """<?xml version="1.0" encoding="iso-8859-1"?><rss><channel><title>Bryggen</title><item><title>Café opens</title>
<link>https://site.test/a?x=1&y=2</link><pubDate>2 Mar 2026</pubDate><description><![CDATA[<p>Tea & <b>cake</b></p>]]>
</description></item><item><title>Second</title></item></channel></rss>""".encode("latin-1")
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Bryggen</title><entry><title>Café opens</title>
<link rel="edit" href="/edit"/><link href="/a?x=1&amp;y=2"/><updated>2 Mar 2026</updated>
<summary type="html">&lt;p&gt;Tea &amp;amp; cake</summary></entry><entry><title>Second</title></entry></feed>"""


@pytest.mark.parametrize(("body", "kind"), [(RSS, "application/rss+xml"), (ATOM.encode(), "text/xml")])
async def test_a_feed_is_a_list_of_its_items(body, kind):
    found = await Site(reply(body, type=kind)).read()
    assert " ".join(found.text.split()).startswith(
        "Bryggen (https://site.test/): - Café opens 2 Mar 2026 https://site.test/a?x=1&y=2 Tea & cake - Second"
    )
    assert "2 items" in found.note


async def test_a_page_that_only_speaks_of_feeds_is_a_page():
    assert "Use it" in (await Site(page("<feed-list>Use it</feed-list>")).read()).text
