"""/research, from the question to the file."""

import asyncio
import re
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web
from lxml import html

from tests.askhop.features.documents.test_uploads import make_small
from tests.bot.conftest import answer_to, command, next_answer, reply_to, running
from tests.bot.telegram.features.test_reruns import pressed
from tests.research import QUESTION, ResearchModel, make_pages, results_of, role_of
from tests.servers.loopback import Host
from tests.servers.model import Calls, Error, Hang, Stream

ASK = f"/research {QUESTION}"


@pytest.fixture
def model(world):
    world.search.set_pages(make_pages(3))
    del world.model.background["judge"], world.model.background["summary"]
    world.model.respond = ResearchModel()
    return world.model.respond


def count_roles(world):
    return Counter(map(role_of, world.model.requests))


def read_page(telegram):
    [(name, data)] = [message.document for message in telegram.messages if message.document][-1:]
    assert name.endswith(".html")
    return html.fromstring(data.decode())


def labels(message):
    return [button["text"] for button in message.buttons]


def hold(model, coast):
    """That coast's researcher hangs once it has searched."""
    usual, hang = model.researcher, Hang(then="Nothing.")
    model.researcher = lambda body: hang if coast in "".join(results_of(body)) else usual(body)
    return hang


async def test_the_chat_gets_a_summary_and_a_file_and_each_claim_is_checked_once(world, model, telegram):
    answer = await answer_to(telegram, ASK)
    assert answer.text.startswith("The harbours\n\nHarbour 1 of coast1 has 1001 berths. [1]\n\nThe full report is in")
    assert "1000 berths" not in answer.text and "2 of 2 claims confirmed" in answer.text
    assert {"Markdown", "Evidence"} <= set(labels(answer))
    live = telegram.messages[0]
    assert "Sources read: 2" in live.text and "✓ Berths at coast0?" in live.text and not live.buttons
    assert [bool(message.document) for message in telegram.messages] == [False, True, False]

    telegram.press(answer, "Markdown")
    await telegram.until(lambda: len(telegram.messages) == 4)
    name, data = telegram.messages[-1].document
    assert name == "The-harbours.md" and "1000 berths. [2]" in data.decode() and "2. [Harbour 0](http" in data.decode()

    telegram.press(answer, "Word")
    await telegram.until(lambda: len(telegram.messages) == 5)
    assert telegram.messages[-1].document[0] == "The-harbours.docx"

    await answer_to(telegram, "Where is the figure for the first from?")
    assert "1000 berths. [2]" in world.model.prompts[-1] and "[2] Harbour 0 http" in world.model.prompts[-1]
    assert count_roles(world) == {"lead": 2, "researcher": 4, "writer": 1, "judge": 1, "other": 1}


@pytest.mark.slow
async def test_200_sources_and_5000_words_are_numbered_and_delivered_rightly(world, model, telegram):
    world.search.set_pages(make_pages(40, harbours=5))
    model.questions = [" ".join(f"coast{n}" for n in range(start, start + 4)) for start in range(0, 40, 4)]
    plain, aside = (
        model.writer,
        "That is worth a good deal of thought for anyone who plans to sail there in the summer or the autumn.",
    )
    # Long replies come whole, since thousands of chunks would take most of this test's time.
    judge = model.judge
    model.writer = lambda body: Stream([plain(body).replace("]\n", f"] {aside}\n")])
    model.judge = lambda body: Stream([judge(body)])
    answer = await answer_to(telegram, ASK)
    assert "200 of 200 claims confirmed" in answer.text and len(telegram.messages) == 3

    page = read_page(telegram)
    assert len(page.find(".//article").text_content().split()) > 5000
    sources = [item.find("a").text for item in page.find_class("sources")[0]]
    citations = page.find_class("cite")
    assert [citation.text_content() for citation in citations] == [f"[{n}]" for n in range(1, 201)]
    assert len(set(sources)) == 200
    for citation, source in zip(citations, sources, strict=True):
        claim, popup = citation.getparent().text, page.get_element_by_id(citation.get("href")[1:])
        assert popup.find(".//blockquote").text == claim
        assert claim.startswith(f"{source} of")
        assert popup.find(".//p/a").text == source


async def test_failed_claims_are_revised_once_and_what_still_fails_is_marked(world, model, telegram):
    model.questions, right = ["coast0", "coast1", "coast2"], model.writer
    model.writer = lambda body: right(body).replace("1000", "77").replace("1002", "88")
    model.reviser = lambda body: right(body).replace("1002", "99")
    answer = await answer_to(telegram, ASK)
    assert "99 berths. [1] ⚠" in answer.text and "2 of 3 claims confirmed" in answer.text
    [revision] = [body for body in world.model.requests if role_of(body) == "reviser"]
    assert '77 berths. (contradicted) Harbour 0 says: "Harbour 0 of' in revision["messages"][-1]["content"]
    assert len(re.findall(r"^\d+\. Harbour", world.model.prompts[-1], re.M)) == 2  # Only what changed.
    page = read_page(telegram)
    [mark] = page.find(".//article").find_class("failed")
    assert "1002 berths" in page.get_element_by_id(mark.get("href")[1:]).find(".//blockquote").text


@pytest.mark.parametrize("revision", ["Sorry.", Error(400)])
async def test_a_revision_that_fails_leaves_the_marked_draft(model, telegram, revision):
    right = model.writer
    model.writer, model.reviser = lambda body: right(body).replace("1001", "77"), lambda _: revision
    assert "77 berths. [1] ⚠" in (await answer_to(telegram, ASK)).text


async def test_text_from_pages_and_models_stays_text(world, model, telegram):
    tag = '<img src="https://x.test/a.png"><script>alert(1)</script>'
    world.search.set_pages([{"title": f"A {tag}", "text": "Harbour 0 of coast0 has 1000 berths."}])
    model.questions, right = [f"coast0 {tag}"], model.writer
    extra = (
        f'\n\n## {tag}\n\n{tag} ![a](https://x.test/b.png) [b](javascript:alert(1)) [c](https://x.test/?secret "[1]")'
    )
    model.writer = lambda body: right(body).replace("The harbours", tag) + extra + " \ue0009\ue001 $x^2<y$"
    await answer_to(telegram, f"{ASK} {tag}")
    page = read_page(telegram)
    assert page.xpath("//script | //img | //link | //iframe | //*[@src or @style]") == []
    assert page.find(".//h1").text == tag and "x²<y" in page.text_content().replace(" ", "")
    links = page.xpath("//a[not(starts-with(@href, '#'))]")
    assert all(link.get("href").startswith("http://127.0.0.1") or link.get("href") == link.text for link in links)


async def test_the_chat_stays_free_and_write_it_now_reports_what_there_is(world, model, telegram):
    hold(model, "coast1")
    telegram.send(ASK)
    live = await telegram.message("✓ Berths at coast0?")
    await telegram.until(lambda: "Sources read: 2" in live.text)
    assert "⏳ Berths at coast1?\ncoast1" in live.text and labels(live) == ["Stop", "Write it now"]
    assert (await answer_to(telegram, "And the weather?")).text.startswith("Something else.")
    answer = await pressed(telegram, live, "Write it now")
    assert "Not researched to the end: Berths at coast1?" in answer.text and "Partial" in answer.text
    # What the unfinished researcher had found is used too.
    assert "2 of 2 claims confirmed" in answer.text and count_roles(world)["lead"] == 1
    assert "Berths at coast1?" in read_page(telegram).find_class("remark")[1].text
    telegram.press(answer, "Markdown")
    _, markdown = await telegram.until(lambda: telegram.messages[-1].document)
    assert "Not researched to the end: Berths at coast1?" in markdown.decode()


async def test_a_report_follows_the_questions_that_overtook_it_even_into_the_summary(world, model):
    hold(model, "coast1")
    model.other = lambda _: "Some words. " * 200
    async with running(world, budget={"tokens": 4096}) as telegram:
        telegram.send(ASK)
        live = await telegram.message("✓ Berths at coast0?")
        for number in range(5):
            await answer_to(telegram, f"Aside {number}")
        await pressed(telegram, live, "Write it now")
        await answer_to(telegram, "Which is larger?")
        [asked] = [b["messages"] for b in world.model.requests if b["messages"][-1]["content"].endswith("larger?")]
        assert "1000 berths. [" in asked[-2]["content"]
        for number in range(5):
            await answer_to(telegram, f"Later {number}")
        await world.until(lambda: any("new summary" in text and "berths" in text for text in world.model.prompts))


async def test_the_stop_command_takes_the_buttons_away(model, telegram):
    hold(model, "coast1")
    telegram.send(ASK)
    live = await telegram.message("✓ Berths at coast0?")
    telegram.send("/stop")
    await telegram.until(lambda: (live.text, live.buttons) == ("Stopped.", []))


@pytest.mark.parametrize(
    "form",
    [
        "Here is the report:\n\n---\n\n# Ports\n\n{}",
        "Sure, here it is:\n```markdown\n# Ports\n\n{}\n```",
        "# Ports\n\n*A survey*\n\n---\n\n## Summary\n\n{}",
    ],
)
async def test_the_answer_is_found_and_checked_however_the_report_is_wrapped(model, telegram, form):
    model.writer = lambda _: form.format("_Harbour 0 of coast0 has 1000 berths._ [1]\n\n## More\n\nLittle else.")
    answer = await answer_to(telegram, ASK)
    assert answer.text.startswith("Ports") and "1000 berths. [1]\n\nThe full report" in answer.text
    assert "1 of 1 claim confirmed" in answer.text and "_" not in read_page(telegram).find(".//article").text_content()


async def test_each_person_has_one_at_a_time_and_only_they_can_stop_it(world, model, telegram):
    hold(model, "coast1")
    telegram.send(ASK)
    live = await telegram.message("✓ Berths at coast0?")
    assert "one piece of research for you at a time" in (await reply_to(telegram, ASK)).text
    telegram.press(live, "Stop", user=2)
    model.questions = ["coast2"]
    assert count_roles(world)["lead"] == 1
    answer = await pressed(telegram, live, "Stop")
    assert (live.text, live.buttons) == ("Stopped.", []) and "1002 berths" in answer.text
    assert count_roles(world)["writer"] == 1 and not world.model.open


async def test_a_further_round_can_follow_and_a_failed_researcher_is_named(world, model, telegram):
    usual, lead = model.researcher, model.lead
    model.researcher = lambda body: Error(400) if "coast0" in body["messages"][1]["content"] else usual(body)
    again = Calls(
        ("investigate", {"question": "coast2"}), ("investigate", {"question": "Berths at coast1?"}), ("x", {})
    )
    model.lead = lambda body: again if len(results_of(body)) == 2 else lead(body)
    answer = await answer_to(telegram, ASK)
    assert "1002 berths" in answer.text and "Not researched to the end: Berths at coast0?" in answer.text
    told = results_of([body for body in world.model.requests if role_of(body) == "lead"][-1])
    assert "did not finish" in told[0] and "berths. [2]" in told[2] and all("Not run" in text for text in told[3:])


async def test_a_spent_budget_still_gives_a_report_that_says_what_is_missing(world, model):
    searches = iter(range(100))
    model.researcher = lambda _: Calls(("search", {"query": f"coast0 try{next(searches)}x"}))
    model.other, model.questions = lambda _: "Harbour 0 has berths. [1]", ["coast0", "coast1", "coast2"]
    async with running(world, research={"calls": 20, "questions": 2, "rounds": 1}) as telegram:
        answer = await answer_to(telegram, ASK)
    assert "Not researched to the end: Berths at coast0? · Berths at coast1? · Berths at coast2?" in answer.text
    assert "1000 berths. [1]" in answer.text and len(world.model.requests) <= 20


async def test_a_small_budget_pays_for_fewer_researchers(world, model):
    model.questions = [f"coast0 and {n}" for n in range(10)]
    async with running(world, research={"calls": 8}) as telegram:
        answer = await answer_to(telegram, ASK)
    assert "1000 berths. [1]" in answer.text and "and 9?" in answer.text and len(world.model.requests) <= 8


async def test_a_researcher_that_hangs_is_broken_off_when_time_is_up(world, model):
    hold(model, "coast1")
    async with running(world, research={"seconds": 3}) as telegram:
        answer = await answer_to(telegram, ASK)
    assert "Not researched to the end" in answer.text and not world.model.open


async def test_if_the_writer_fails_the_notes_are_the_report(model, telegram):
    model.questions, model.writer = ["coast0, as in [7]"], lambda _: Error(400)
    await answer_to(telegram, ASK)
    assert "1000 berths.[1]" in read_page(telegram).find(".//article").text_content()


async def test_at_the_daily_limit_the_notes_are_the_report(world, model):
    usual = model.researcher
    model.questions = ["coast0"]
    model.researcher = lambda body: Stream([usual(body), "\n" + "Hm " * 3000]) if results_of(body) else usual(body)
    async with running(world, limits={"daily_tokens_per_user": 3000}) as telegram:
        answer = await answer_to(telegram, ASK)
    assert "the researchers' notes" in answer.text and count_roles(world) == {"lead": 1, "researcher": 2}
    page = read_page(telegram)
    assert "1000 berths" in page.find(".//article").text_content() and "3,000" in page.find_class("remark")[0].text


async def test_a_report_that_is_cut_short_is_written_on(model, telegram):
    parts = [
        Stream(["# Ports\n\nSee below.\n\n## All\n\nHarbour 0 of"], "length"),
        "Harbour 0 of coast0 has 1000 berths. [1]",
    ]
    model.writer = lambda _: parts.pop(0)
    answer = await answer_to(telegram, ASK)
    assert "1 of 1 claim confirmed" in answer.text and "cut short" not in answer.text


async def test_a_page_is_fetched_once_for_all_and_researchers_have_no_tool_with_an_effect(world, model):
    fetched = []

    async def serve(request):
        fetched.append(request.path)
        await asyncio.sleep(0.05)
        return web.Response(text="Harbour 0 of coast0 has 1000 berths.")

    site, usual = web.Application(), model.researcher
    site.router.add_get("/{name}", serve)
    async with Host(site) as url:

        def read(body):
            question = body["messages"][1]["content"]
            calls = ("read", {"url": f"{url}/a", "goal": question}), ("read", {"url": f"{url}/b"}), ("schedule", {})
            return usual(body) if results_of(body) else Calls(*calls)

        model.researcher, model.questions = read, ["coast0", f"{url}/b"]
        async with running(world, tools={"allowed_hosts": [url.removeprefix("http://")]}) as telegram:
            assert "1000 berths. [1]" in (await answer_to(telegram, f"{ASK} {url}/a")).text
    assert fetched == ["/a"]  # That the lead has written the other's address does not count.
    last = [body for body in world.model.requests if role_of(body) == "researcher"][-1]
    assert "There is no tool schedule" in results_of(last)[2] and QUESTION not in str(last)


async def test_without_tools_a_plan_and_self_ask_do_the_same(world, model):
    def self_ask(body):
        last = body["messages"][-1]["content"]
        if "Follow up:" in body["messages"][0]["content"]:
            coast = re.findall(r"coast\d", last)[-1]
            return "So the final answer is: Many." if last.startswith("Intermediate") else f"Follow up: {coast}?"
        coast = re.findall(r"coast\d", last)[-1]
        return re.search(rf"Harbour \d of {coast} has \d+ berths\.", last)[0]

    model.plan, model.other = lambda _: "Here is my plan:\n1. **On coast0?**\n2. On coast1?", self_ask
    world.model.takes_tools = False
    async with running(world) as telegram:
        answer = await answer_to(telegram, ASK)
    assert "2 of 2 claims confirmed" in answer.text and "✓ On coast0?\n✓ On coast1?" in telegram.messages[0].text


async def test_a_small_model_gets_one_round_from_a_plan_and_is_checked_by_rules(world, model):
    def other(body):
        """It does Self-Ask on one sub-question."""
        instructions, last = body["messages"][0]["content"], body["messages"][-1]["content"]
        if "Follow up:" in instructions and "berths" not in last:
            return f"Follow up: {re.findall(r'coast[01]', last)[-1]}?"
        return (
            "So the final answer is: Done."
            if "Follow up:" in instructions
            else re.search(r"Harbour \d of .*?berths\.", last)[0]
        )

    make_small(world)
    model.plan, model.other = lambda _: "On coast0?\nOn coast1?", other
    async with running(world) as telegram:
        answer = await answer_to(telegram, ASK)
    assert "1001 berths. [1]" in answer.text and "word match found nothing amiss" in answer.text
    assert count_roles(world) == {"plan": 1, "other": 8, "writer": 1}


async def test_a_correction_replaces_a_researchers_notes_and_the_others_cost_nothing(world, model, telegram):
    await answer_to(telegram, ASK)
    offer = await reply_to(telegram, "It has closed.", reply_to=telegram.messages[0])
    await pressed(telegram, offer, "Rerun from step 3")
    assert count_roles(world)["researcher"] == 4
    assert results_of([body for body in world.model.requests if role_of(body) == "lead"][-1])[1] == "It has closed. [2]"


async def test_a_long_answer_of_the_agent_offers_to_go_deeper(world, model, telegram):
    world.model.script("Short.", "A long answer. " * 60)
    assert "Go deeper" not in labels(await answer_to(telegram, "/agent Hello"))
    report = await pressed(telegram, await answer_to(telegram, f"/agent {QUESTION}"), "Go deeper")
    assert report.text.startswith("The harbours") and world.model.prompts[2].endswith(QUESTION)


async def test_alone_it_says_how_it_is_used_and_it_cannot_be_compared(telegram):
    assert "with a big question" in (await reply_to(telegram, "/research")).text
    assert "two or three" in (await reply_to(telegram, "/compare research chat Why?")).text


async def test_an_operators_strategy_of_that_name_wins(world):
    own = (
        "import askhop\nasync def run(q, ctx): return askhop.Answer('Mine.')\ns = askhop.Strategy('research', 'R', run)"
    )
    (world.folder / "own.py").write_text(own)
    async with running(world, extend={"modules": ["own.py"]}) as telegram:
        telegram.send(ASK)
        assert (await next_answer(telegram, 0)).text.startswith("Mine.") and len(telegram.messages) == 1


@pytest.mark.slow
async def test_the_terminal_shows_progress_and_writes_the_file(world, model, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(world.folder))
    status, out, err = await command("ask", "--strategy", "research", QUESTION)
    assert status == 0 and "Investigate: Berths at coast0?" in err and "Sources read: 2" in err
    assert "1000 berths" in await asyncio.to_thread(Path(re.search(r"File: (.*\.html)", out)[1]).read_text)


async def test_the_writer_gets_the_passages_of_a_researcher_that_cites_nothing(model, telegram):
    usual = model.researcher
    model.researcher = lambda body: "It has many berths." if results_of(body) else usual(body)
    assert "2 of 2 claims confirmed" in (await answer_to(telegram, ASK)).text


async def test_before_anything_is_found_there_is_nothing_to_write(model, telegram):
    model.lead = lambda _: Hang()
    telegram.send(ASK)
    answer = await pressed(telegram, await telegram.message("Sources read: 0"), "Write it now")
    assert "nothing to write from" in answer.text


@pytest.mark.parametrize("junk", ["It is 61. [7]", "# \n- ", Calls(("investigate", '{"question": ['), text="| a |")])
async def test_a_model_that_is_stuck_on_one_reply_still_gives_a_report(world, model, telegram, junk):
    world.model.respond = lambda _: junk
    answer = await answer_to(telegram, ASK)
    assert "Unverified" in answer.text and "No claim in this report was checked" in read_page(telegram).text_content()


async def test_with_storage_full_the_whole_report_is_in_the_chat(world, model):
    async with running(world, limits={"storage_megabytes": 1}) as telegram:
        telegram.send_file("big.txt", b"Filler." + b" " * (2**20 - 100))
        await telegram.message("stored big.txt")
        answer = await answer_to(telegram, ASK)
    assert not any(message.document for message in telegram.messages)
    assert "storage is full" in answer.text and "1000 berths" in answer.text and "full report is in" not in answer.text


async def test_a_run_stops_near_the_daily_cap_and_says_why(world, model):
    model.questions = [f"coast{n % 2} {n}" for n in range(6)]
    async with running(world, limits={"daily_tokens_per_user": 1}) as telegram:
        answer = await answer_to(telegram, ASK)
    assert len(world.model.requests) == 1 and "limit" in answer.text
