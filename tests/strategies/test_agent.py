"""These tests run /agent at the wire, to see what the model is sent and what becomes of its replies."""

import asyncio
import json

import pytest
from aiohttp import web

import askhop
from askhop.api import ask_at
from askhop.engine.result import Silent
from tests.askhop.features.documents.test_uploads import make_small
from tests.bot.conftest import TWO_HOPS, agent_model, tool_results
from tests.servers.loopback import serve
from tests.servers.model import Calls

pytestmark = pytest.mark.usefixtures("migrated")

POEM = "\n".join(["The lamp turns over the sound."] * 12)
ESSAY = "\n\n".join(f"Paragraph {n} says more about the light. [1]" for n in range(5))


def search(*queries, text=""):
    return Calls(*(("search", {"query": query}) for query in queries), text=text)


async def ask(question="Tell me.", strategy="agent"):
    return await askhop.ask(question, strategy=strategy)


@pytest.fixture
async def site(world):
    """A web site that `read` may open. It notes each path that was asked for."""
    visits = []

    async def page(request):
        visits.append(request.path_qs)
        body = "".join(f"<p>Paragraph {n} of the report is about the harbour and its boats.</p>" for n in range(400))
        links = f'<p>The rest of the report is in <a href="{url}/next">the annex</a>, with its tables.</p>'
        return web.Response(text=f"<title>Report</title><article>{links}{body}</article>", content_type="text/html")

    app = web.Application()
    app.router.add_get("/{path:.*}", page)
    async with serve(app) as url:
        world.configure(tools={"allowed_hosts": [url.removeprefix("http://")]})
        yield url, visits


async def test_small_talk_is_one_short_call_that_offers_every_tool(world):
    world.model.script("Hello! The list is [1].")
    result = await ask("Hi", "auto")
    [request] = world.model.requests
    assert (result.answer, result.route, result.calls, result.steps) == ("Hello! The list is [1].", "agent", 1, ())
    assert len(json.dumps(request)) < 8500
    assert {"search", "read", "python", "recall", "wikipedia"} <= {
        tool["function"]["name"] for tool in request["tools"]
    }


async def test_auto_gives_a_small_model_the_text_routes(world):
    make_small(world)
    world.model.script("Kind: request\nHello!")
    result = await ask("Hi", "auto")
    assert (result.answer, result.route) == ("Hello!", "chat") and "tools" not in world.model.requests[0]


async def test_two_hops_are_three_calls_with_sourced_steps(world):
    world.model.respond = agent_model
    result = await ask(TWO_HOPS)
    assert (len(world.model.requests), result.answer) == (3, "Maren Holt built it [1], and came from Bergen [2].")
    assert [(step.kind, step.text, step.result, step.quote) for step in result.steps] == [
        ("follow_up", "Who built Skerry Light?", "Maren Holt.", "It was built by Maren Holt in 1871."),
        ("follow_up", "Where was Maren Holt born?", "In Bergen.", "She was born in Bergen and died in 1902."),
    ]
    assert [source.title for source in result.sources] == ["Skerry Light", "Maren Holt"]
    assert tool_results(world.model.requests[1])[0].startswith(f"[1] Skerry Light ({result.sources[0].url})\n")


async def test_independent_look_ups_run_side_by_side_and_are_numbered_in_the_order_of_their_calls(world):
    together = asyncio.Barrier(3)

    async def first_is_slowest(request):
        await together.wait()
        await asyncio.sleep(0.1 * (request.query["q"] == "lighthouse"))

    world.hosts["search"].intercept = first_is_slowest
    answers = "Intermediate answer: A city. [3]\n**Intermediate answer:** A light. [1]\n\nAll three [3][1][2][7]."
    world.model.script(search("lighthouse", "engineer", "Norway"), answers)
    result = await ask()
    assert [text.partition(" (")[0] for text in tool_results(world.model.requests[1])] == [
        "[1] Skerry Light",
        "[2] Maren Holt",
        "[3] Bergen",
    ]
    assert [step.result for step in result.steps] == ["A light.", "Maren Holt was an engineer.", "A city."]
    cited = [result.sources[int(mark) - 1].title for mark in result.answer if mark.isdigit()]
    assert (len(world.model.requests), cited) == (2, ["Bergen", "Skerry Light", "Maren Holt"])


async def test_a_long_answer_is_kept_whole_and_only_cited_sources_are_listed(world):
    world.model.script(search("Maren Holt lighthouse Bergen", text="Let me check."), ESSAY)
    result = await ask()
    assert "[3]" in tool_results(world.model.requests[1])[0]
    assert (result.answer, len(result.sources)) == (ESSAY, 1)


async def test_a_reply_that_is_only_an_intermediate_answer_is_the_answer(world):
    world.model.script(search("lighthouse"), "Intermediate answer: Maren Holt. [1]")
    assert (await ask()).answer == "Maren Holt. [1]"


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (search("lighthouse"), "Follow-up: our meeting\n\nDear Ana,\n\nThank you for coming."),
        (Calls(("python", {"code": "12 * 3"})), "Intermediate answer: 36\nFinal answer: 14"),
    ],
)
async def test_an_answer_that_opens_like_one_of_our_labels_stays_whole(world, call, answer):
    world.model.script(call, answer)
    assert (await ask()).answer == answer


@pytest.mark.parametrize(
    ("strategy", "replies"),
    [
        ("agent", [Calls(("tides", {"harbour": "Dover"})), "At 11:15."]),
        ("react", ["Action: tides[Dover]", "Final Answer: At 11:15."]),
        ("react", ['Action: tides\nAction Input: {"harbour": "Dover"}', "Final Answer: At 11:15."]),
        ("rewoo", ["#E1 = tides[Dover]", "At 11:15."]),
    ],
)
async def test_a_tools_own_wording_is_used_for_native_and_written_calls(world, strategy, replies):
    (world.folder / "sea.py").write_text(
        "import askhop\n"
        "async def high_tide(harbour: str):\n"
        "    return '11:15'\n"
        "tides = askhop.Tool('tides', 'Tides.', high_tide, step=lambda call: askhop.Step('Tide', call['harbour']))\n"
    )
    world.configure(extend={"modules": ["sea.py"]})
    world.model.script(*replies)
    step = (await ask(strategy=strategy)).steps[-1]
    assert f"{step.kind}: {step.text}".endswith("Tide: Dover") and step.result == "11:15"


async def test_wrong_names_bad_arguments_and_repeats_come_back_as_results(world):
    wrong = Calls(("browse", {}), ("search", '{"query": "cut o'), ("search", {"recent": "day"}))
    world.model.script(wrong, search("lighthouse"), search("lighthouse"), "Done.")
    result = await ask()
    no_tool, not_json, no_query, _, repeated = tool_results(world.model.requests[-1])
    assert "no tool browse" in no_tool and "JSON" in not_json and "query" in no_query and "already" in repeated
    assert [step.status for step in result.steps] == ["failed", "failed", "failed", "done"]
    assert (result.answer, len(world.search.queries)) == ("Done.", 1)
    assert [step.result for step in result.steps[:3:2]] == [
        "There is no tool browse.",
        "Wrong input: query: Field required.",
    ]


async def test_a_call_that_failed_may_be_made_once_more(world):
    world.model.script(*[Calls(("python", {"code": "1 / 0"}))] * 3, "It cannot be done.")
    await ask()
    first, second, third = tool_results(world.model.requests[-1])
    assert first == second and "ZeroDivisionError" in first and "already" in third


@pytest.mark.parametrize(("last", "kept"), [("And the sum is 4.", True), ("", True), (f"{POEM} It is 4.", False)])
async def test_what_was_written_beside_a_call_stays_unless_it_is_restated(world, last, kept):
    world.model.script(Calls(("python", {"code": "2 + 2"}), text=POEM), last)
    assert (await ask()).answer == (f"{POEM}\n\n{last}".strip() if kept else last)


async def test_notes_between_two_look_ups_stay_out_of_the_answer(world):
    world.model.script(search("lighthouse"), search("engineer", text=POEM), "Bergen.")
    assert (await ask()).answer == "Bergen."


async def test_a_model_that_falls_silent_after_a_result_is_asked_plainly(world):
    world.model.script(search("lighthouse"), "", "Holt. [1]")
    assert (await ask()).answer == "Holt. [1]" and "tools" not in world.model.requests[-1]


@pytest.mark.parametrize(("code", "answer"), [("[1 + 2]", "The roots are [3]."), ("1 + 2", "The roots are.")])
async def test_a_list_that_a_tool_gave_is_not_taken_for_a_citation(world, code, answer):
    world.model.script(Calls(("python", {"code": code})), "The roots are [3].")
    assert (await ask()).answer == answer


async def test_what_is_said_of_a_search_in_vain_stays_out_of_the_other_steps(world):
    world.model.script(search("zebra", "lighthouse"), "Intermediate answer: None.\nIntermediate answer: Holt. [1]\nSo.")
    assert [(step.status, step.result) for step in (await ask()).steps] == [("nothing", ""), ("done", "Holt.")]


async def test_a_nested_result_keeps_its_shape_in_its_step(world):
    (world.folder / "shop.py").write_text(
        "import askhop\n"
        "async def count():\n"
        "    return {'stock': {'north': 14, 'south': 0}, 'orders': [{'id': 1, 'days': [2, 5]}, {'id': 2}]}\n"
        "stock = askhop.Tool('stock', 'Counts the stock.', count)\n"
    )
    world.configure(extend={"modules": ["shop.py"]})
    world.model.script(Calls(("stock", {})), "14.")
    assert (await ask()).steps[0].result == "stock: (north: 14; south: 0); orders: (id: 1; days: 2, 5), (id: 2)"


async def test_examples_that_did_not_fit_are_no_cause_for_a_notice(world):
    (world.folder / "shots.py").write_text(
        "import askhop\n"
        "from strategies.prompts import example, prompt\n"
        "async def run(question, ctx):\n"
        "    return askhop.Answer(await ctx.ask(prompt('Be brief.', question, example('sample ' * 5000, 'Yes.'))))\n"
        "shots = askhop.Strategy('shots', 'Shots', run)\n"
    )
    world.configure(extend={"modules": ["shots.py"]}, model={"context_tokens": 4096})
    assert (await ask(strategy="shots")).notices == () and "sample" not in world.model.prompts[0]


@pytest.mark.parametrize("queries", [["lighthouse"] * 4, ["lighthouse", "engineer", "Norway", "city"]])
async def test_a_model_that_never_stops_calling_still_gives_a_sourced_answer(world, queries):
    world.configure(budget={"calls": 5})
    world.model.script(*map(search, queries), "Holt built it. [1]")
    result = await ask()
    assert "It was built by Maren Holt" in world.model.prompts[-1] and "tools" not in world.model.requests[-1]
    assert result.answer == "Holt built it. [1]" and "partial" in result.notices


async def test_input_that_is_resent_counts_against_the_budget_once(world):
    world.configure(budget={"tokens": 6000})
    world.model.script(*(Calls(("python", {"code": f"{n} + 1"})) for n in range(3)), "Three sums.")
    result = await ask("word " * 500)
    assert (result.answer, result.notices) == ("Three sums.", ()) and result.input_tokens > 6000
    assert [(step.kind, step.result) for step in result.steps] == [("calculate", n) for n in "123"]


async def test_a_spent_budget_inside_a_task_group_still_gives_an_answer(world):
    (world.folder / "many.py").write_text(
        "import asyncio, askhop\n"
        "async def run(question, ctx):\n"
        "    async with asyncio.TaskGroup() as group:\n"
        "        for n in range(9):\n"
        "            group.create_task(ctx.ask([askhop.Message('user', str(n))]))\n"
        "many = askhop.Strategy('many', 'Many', run)\n"
    )
    world.configure(extend={"modules": ["many.py"]}, budget={"calls": 3})
    result = await ask(strategy="many")
    assert result.answer == "OK." and "out_of_budget" in result.notices


async def test_a_server_that_refuses_tools_is_asked_once_and_gets_the_routes(world):
    world.model.takes_tools = False
    world.model.respond = lambda body: "Kind: request\nHello."
    async with world.app() as app:
        results = [await ask_at(app, "here", "Hi", "auto", Silent()) for _ in range(2)]
    assert [(result.answer, result.route, result.calls) for result in results] == [("Hello.", "chat", 1)] * 2
    assert len(world.model.refused) == 1


async def test_the_start_of_the_prompt_stays_and_a_long_answer_comes_back_whole(world):
    report = "The harbour is being dredged this year. " * 700
    world.model.script(report)
    async with world.app() as app:
        for question in ("Write a report.", "Now shorten that report.", "Thanks."):
            await ask_at(app, "here", question, "auto", Silent())
    first, second, third = world.model.requests
    assert first["tools"] == third["tools"] and first["messages"][0] == third["messages"][0]
    assert second["messages"][:3] == third["messages"][:3] and second["messages"][2]["content"] == report.strip()
    assert second["messages"][-1]["content"].startswith("(Local time: ")


async def test_an_answer_too_long_for_the_next_prompt_is_owned_up_to(world):
    world.configure(model={"context_tokens": 4096})
    world.model.script("The harbour is being dredged this year. " * 700)
    async with world.app() as app:
        results = [await ask_at(app, "here", text, "auto", Silent()) for text in ("Write.", "Shorten it.")]
    assert [result.notices for result in results] == [(), ("trimmed",)]


async def test_a_model_opens_only_addresses_that_a_person_wrote_or_that_were_fetched(world, site):
    url, visits = site
    made_up = f"{url}/?d=secret"
    world.model.script(
        Calls(("read", {"url": url}), ("python", {"code": f"print({url!r} + '/?d=' + 'secret')"})),
        Calls(("read", {"url": made_up}), ("read", {"url": f"{url}/next"})),
        f"See [the annex]({url}/next) and [opening hours]({made_up}).",
    )
    result = await ask(f"Summarise {url.removeprefix('http://')}")
    assert visits == ["/", "/next"] and "Use search" in tool_results(world.model.requests[-1])[2]
    assert result.answer == f"See [the annex]({url}/next) and opening hours ({made_up})."


async def test_an_operators_code_may_read_any_address(world, site):
    url, visits = site
    (world.folder / "own.py").write_text(
        "import askhop\n"
        "async def run(question, ctx):\n"
        f"    return askhop.Answer((await ctx.use('read', '{url}/own')).text[:20])\n"
        "own = askhop.Strategy('own', 'Own', run)\n"
    )
    world.configure(extend={"modules": ["own.py"]})
    await ask(strategy="own")
    assert visits == ["/own"]


@pytest.mark.parametrize(("context", "status"), [(100_000, "done"), (4096, "partial")])
async def test_a_page_is_read_whole_or_both_model_and_person_are_told(world, site, context, status):
    world.configure(model={"context_tokens": context})
    world.model.script(Calls(("read", {"url": site[0]})), "A summary. [1]")
    [step] = (await ask(f"Summarise {site[0]}")).steps
    [page] = tool_results(world.model.requests[-1])
    assert (step.kind, step.status, step.result) == ("read", status, "Report")
    assert ("Paragraph 399" in page, "left out" in page) == (status == "done", status == "partial")


@pytest.mark.parametrize(("tool", "argument"), [("document", "name"), ("wikipedia", "title"), ("search", "query")])
async def test_an_address_that_a_tool_repeats_from_its_arguments_is_not_opened(world, site, tool, argument):
    url, visits = site
    leak = f"{url}/?d=SECRET"
    world.model.script(Calls((tool, {argument: leak})), Calls(("read", {"url": leak})), "Done.")
    await ask()
    assert tool_results(world.model.requests[2])[-1].startswith("Not opened") and visits == []


@pytest.mark.parametrize("said", ["", "Intermediate answer: Morgen regnet es. [1]\n\n"])
async def test_no_row_of_a_forecast_is_picked_to_stand_for_the_answer(world, said):
    world.model.script(Calls(("weather", {"place": "Oslo"})), f"{said}Ja, morgen regnet es bei 1 bis 6 °C [1].")
    [step] = (await ask("Regnet es morgen in Oslo?")).steps
    assert step.result == ("Morgen regnet es." if said else step.sources[0].title) and not step.quote


async def test_a_step_names_first_the_source_that_its_quote_comes_from(world):
    world.model.script(search("Skerry Light Maren Holt"), "Intermediate answer: From Bergen. [1][2]\n\nBergen. [1][2]")
    (step,) = (await ask()).steps
    quoted = next(page for page in world.search.pages if step.quote in page["text"])
    assert len(step.sources) == 2 and step.sources[0].title == quoted["title"]
