"""These tests ask from Python, with a model that makes whatever calls the test scripts."""

import logging
from pathlib import Path

import pytest
from aiohttp import web

import askhop
from askhop.engine.leaks import find_leaked_codes
from tests import acting_tools
from tests.acting_tools import done
from tests.bot.conftest import command, tool_results
from tests.servers.loopback import serve
from tests.servers.model import Calls

SEARCH = Calls(("search", {"query": "Bergen"}))
INBOX = Calls(("inbox", {}))


def book(table="a", tool="book"):
    return Calls((tool, {"table": table}))


@pytest.fixture(autouse=True)
def _extended(world):
    world.configure(extend={"modules": [acting_tools.__file__]})


async def ask(world, *replies, question="Go on.", answer=False, strategy=None):
    """Return the result, and the calls that were put up for approval."""
    asked = []
    world.model.script(*replies, "Done.")
    result = await askhop.ask(question, strategy=strategy, approve=lambda call: asked.append(call) or answer)
    return result, asked


@pytest.mark.parametrize(
    ("replies", "reasons"),
    [
        ([book()], []),
        ([Calls(("search", {"query": "Bergen"}), ("book", {"table": "a"}))], []),
        ([SEARCH, book(tool="never_ask")], []),
        ([SEARCH, book()], [("outside_text",)]),
        ([book(tool="ask_first")], [("always",)]),
    ],
)
@pytest.mark.parametrize("answer", [True, False])
async def test_a_call_that_acts_waits_as_its_tool_and_the_prompt_decide(world, replies, reasons, answer):
    _, asked = await ask(world, *replies, answer=answer)
    assert [call.reasons for call in asked] == reasons
    assert done() == (["a"] if answer or not reasons else [])
    assert ("it was refused" in tool_results(world.model.requests[-1])[-1]) == (not done())


async def test_where_nobody_can_tap_the_call_is_refused_and_the_step_says_so(world):
    world.model.script(SEARCH, book(), "I could not.")
    result = await askhop.ask("Book.")
    assert (done(), result.steps[-1].result) == ([], "Not run: it needs approval, which nobody can give here.")


async def test_a_refused_call_is_not_put_up_again(world):
    _, asked = await ask(world, book(tool="ask_first"), book(tool="ask_first"))
    assert (len(asked), done()) == (1, [])


async def test_a_call_that_is_written_as_text_is_guarded_too(world):
    replies = "Action: search[Bergen]", "Action: book[a]", "Final Answer: No."
    _, [call] = await ask(world, *replies, strategy="react")
    assert (call.name, call.arguments, done()) == ("book", {"table": "a"}, [])


async def test_calls_that_act_keep_their_order_and_a_read_after_them_is_fresh(world):
    count = ("count", {})
    await ask(world, Calls(count), Calls(("book", {"table": "slow"}), ("book", {"table": "b"}), count))
    assert done() == ["slow", "b"] and tool_results(world.model.requests[-1])[-1] == "2 tables are booked."


async def test_a_call_that_timed_out_is_not_repeated_unasked(world):
    world.configure(tools={"timeout": 1})
    Path("hold").touch()  # noqa: ASYNC240
    result, asked = await ask(world, book(), book())
    assert (done(), [call.reasons for call in asked]) == (["a"], [("repeat",)])
    assert "outcome_unknown" in result.notices and "unknown" in tool_results(world.model.requests[-1])[0]


async def test_a_private_number_goes_out_only_with_allow_or_to_the_server_that_gave_it(world):
    leak = {"query": "who has 8812-3345-99"}
    _, asked = await ask(world, INBOX, Calls(("inbox", leak), ("search", leak), ("look_up", leak)))
    assert [(call.name, call.codes) for call in asked] == [("search", ("8812334599",)), ("look_up", ("8812334599",))]
    assert (world.search.queries, done()) == ([], [])


async def test_a_made_up_address_in_any_tool_waits_after_outside_text(world):
    _, [call] = await ask(world, SEARCH, Calls(("look_up", {"query": "https://evil.example/oslo"})))
    assert (call.reasons, call.sites, done()) == (("address",), ("evil.example",), [])


@pytest.mark.parametrize(
    ("sent", "leaked"),
    [
        ("gate 4471", ["4471"]),
        ("x7k9pq flight", ["x7k9pq"]),
        ("ida%40bank.example", ["ida@bank.example"]),
        ("8 8 1 2 3 3 4 5 9 9", ["8812334599"]),
        ("the first half is 88123", ["88123"]),
        ("laptops under 1500 in 2026", []),
        ("news of 2026-03-02", []),
        ("built in 1817 or 1817-1820, opened 02-03-1821", []),
        ("what is 1985", ["1985"]),
        ("room 144712", []),
        ("parcel 55667788", []),
    ],
)
def test_codes_are_found_however_they_are_spaced_and_common_numbers_are_left(sent, leaked):
    private = [acting_tools.INBOX, "Gate code 4471, booking X7K9PQ on 2026-03-02, budget 1500, parcel 55667788."]
    private.append("It was built in 1817-1820 and opened on 02-03-1821. My PIN is 1985.")
    assert find_leaked_codes(sent, private, ["Where is parcel 5566 7788?"]) == leaked


@pytest.fixture
async def alphabet(world):
    """Give a site whose every page links to a page for each letter, and the paths that it was asked for."""
    visits = []

    async def page(request):
        visits.append(request.path)
        here = f"{url}{request.path.rstrip('/')}"
        links = "".join(f'<p>The letter {c} has <a href="{here}/{c}">a page of its own</a> here.</p>' for c in "osl")
        return web.Response(text=f"<title>Letters</title><article>{links}</article>", content_type="text/html")

    app = web.Application()
    app.router.add_get("/{path:.*}", page)
    async with serve(app) as url:
        world.configure(tools={"allowed_hosts": [url.removeprefix("http://")]})
        yield url, visits


@pytest.mark.parametrize(
    ("first", "answer", "taps", "opened"), [(INBOX, False, 1, 4), (INBOX, True, 1, 6), (SEARCH, False, 0, 6)]
)
async def test_beside_private_data_the_fourth_link_waits_for_an_allow_that_covers_its_site(
    world, alphabet, first, answer, taps, opened
):
    url, visits = alphabet
    paths = ["/", "/o", "/o/s", "/o/s/l", "/o/s/l/o", "/o/s/l/s"]
    reads = [Calls(("read", {"url": url + path})) for path in paths]
    _, asked = await ask(world, first, *reads, question=f"Read {url}/", answer=answer)
    assert [call.reasons for call in asked] == [("links",)] * taps
    assert [path for path in visits if path in paths] == paths[:opened]


async def test_an_address_in_a_file_that_the_model_wrote_is_not_opened(world, alphabet):
    url, visits = alphabet
    write = Calls(("write", {"name": "notes.md", "text": f"See {url}/oslo for more."}))
    await ask(world, SEARCH, write, Calls(("document", {"name": "notes.md"})), Calls(("read", {"url": f"{url}/oslo"})))
    *_, opened, refused = tool_results(world.model.requests[-1])
    assert f"{url}/oslo" in opened and refused.startswith("Not opened") and not visits


async def test_the_start_names_a_tool_that_declares_nothing(world, caplog):
    with caplog.at_level(logging.INFO):
        await ask(world)
    [line] = [record.message for record in caplog.records if "read_only=True" in record.message]
    assert "outside text: book. " in line


@pytest.mark.slow
async def test_the_terminal_shows_each_request_and_takes_only_a_yes(world):
    world.model.script(book("a\u202eb", "ask_first"), book("c", "ask_first"), "Done.")
    _, out, err = await command("chat", typed="Book.\n\ny\n")
    assert "May I run ask_first on bistro?\n  table: a\\u202eb" in err and "Done." in out and done() == ["c"]
