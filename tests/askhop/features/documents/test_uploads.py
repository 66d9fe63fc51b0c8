"""These tests check, at the wire, what the model is given of a file and what its sender is told."""

import asyncio
import re
import sys
from pathlib import Path

import pytest

from askhop.api import MEMORY_OWNER, ask_at
from askhop.core.translator import Failure
from askhop.engine.result import Silent
from memory import documents
from tests.bot.conftest import next_answer, running, tool_results
from tests.bot.telegram.delivery.test_quiet_screen import folded
from tests.documents import SCAN, package, pdf, words
from tests.servers.model import Calls, Error, Stream
from tests.sheets import statement

TOLLS = [str(1000 + page) for page in range(1, 31)]


def write_report(lines):
    """Write a report of thirty pages, each with a figure of its own."""
    line = "BT /F 3 Tf 5 {} Td (The board met and went through the state of quay {} and of the boats there.) Tj ET "
    filler = "".join(line.format(195 - 4 * n, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[n]) for n in range(lines))
    return write("report.pdf", pdf(*(f"{filler}BT /F 3 Tf 5 60 Td (The toll was {toll}.) Tj ET" for toll in TOLLS)))


def write(name, data):
    Path(name).write_bytes(data)
    return Path(name)


def document(**arguments):
    return Calls(("document", {"name": "report.pdf", **arguments}))


def is_part(body):
    return "one part of a long file" in body["messages"][0]["content"]


def part_by_part(on_part, *others):
    """Script a model that does `on_part` with each part's text, and otherwise gives the other replies in turn."""
    replies = iter(others)
    return lambda body: on_part(body["messages"][-1]["content"]) if is_part(body) else next(replies)


def note_tolls(text):
    return "\n".join(f"Toll {toll} {label}" for label, toll in re.findall(r"(?s)(\[report.*?\]).*?was (\d+)", text))


def make_small(world):
    model = {"id": "small", "owned_by": "llamacpp", "meta": {"n_params": 3e9, "n_ctx": 8192}}
    world.model.pages["/v1/models"] = {"data": [model]}
    world.configure(model={"name": "small"})


async def ask(app, text, *files, strategy="agent", **options):
    return await ask_at(app, "test", text, strategy, Silent(), files=files, **options)


@pytest.fixture
def narrow(world):
    """Return a report of which the context takes about a quarter."""
    world.configure(model={"context_tokens": 12_000})
    return write_report(25)


async def test_a_file_that_fits_is_given_whole_with_pages_to_cite_and_later_by_name(world):
    world.configure(model={"context_tokens": 128_000})
    world.model.script("The toll ended at 1030. [30]", "Yes.", document(pages=25), "It was 1025. [1]")
    async with world.app() as app:
        first = await ask(app, "Summarise it.", write_report(25))
        await ask(app, "Is that so?")
        later = await ask(app, "What figure is on page 25?", afresh=True)
    own, follow_up, by_name, _ = world.model.prompts
    assert all(toll in own and toll in follow_up for toll in TOLLS)
    assert (first.answer, first.notices) == ("The toll ended at 1030. [1]", ("checking",))
    assert [source.title for source in first.sources] == ["report.pdf, p. 30"]
    assert [step.text for step in first.steps] == ["report.pdf: 30 of 30 pages read."]
    assert "report.pdf (30 pages)" in by_name and sum(toll in by_name for toll in TOLLS) <= 6
    assert [toll for toll in TOLLS if toll in tool_results(world.model.requests[-1])[0]] == ["1025"]
    assert (later.calls, later.sources[0].title, later.steps[0].text) == (2, "report.pdf, p. 25", "report.pdf (25)")


async def test_a_file_leaves_the_prompt_when_newer_ones_need_its_room(world):
    world.configure(model={"context_tokens": 9000})
    async with world.app() as app:
        for name in ("first", "second", "third"):
            await ask(app, "Look", write(f"{name}.txt", f"The {name} text. ".encode() * 280))
    newest = world.model.requests[-1]["messages"]
    assert ["in full" in message["content"] for message in newest[1::2]] == [False, True, True]
    assert "no longer shown: first.txt" in newest[1]["content"] and "- first.txt" in newest[0]["content"]


async def test_only_a_file_that_would_not_fit_a_reply_comes_with_the_advice_to_rewrite_it_by_the_tool(world):
    async with world.app() as app:
        await ask(app, "Translate it.", write("note.txt", b"The code is 7731."))
        await ask(app, "Translate it.", write_report(25), afresh=True)
    assert ["with mode rewrite" in prompt for prompt in world.model.prompts] == [False, True]


async def test_both_are_told_when_a_file_does_not_fit(world, narrow):
    async with world.app() as app:
        result = await ask(app, "What is this?", narrow, strategy="chat")
    assert "too long to give whole" in world.model.prompts[0] and "1001" in world.model.prompts[0]
    assert result.notices == ("file_in_part",)


async def test_a_task_over_a_long_file_covers_every_part_side_by_side_outside_the_turns_budget(world, narrow):
    world.configure(budget={"calls": 3})
    together, started = asyncio.Event(), []

    async def note(text):
        started.append(text)
        if len(started) == 2:
            together.set()
        await together.wait()
        return note_tolls(text)

    def conclude(body):
        return "It ended at 1030. " + re.search(r"Toll 1030 \(report.pdf, p. 30\) (\[\d+\])", tool_results(body)[0])[1]

    world.model.respond = part_by_part(note, document(goal="Summarise it"), conclude)
    async with world.app() as app:
        result = await ask(app, "Summarise it.", narrow)
    assert all(f"Toll {toll}" in tool_results(world.model.requests[-1])[0] for toll in TOLLS)
    assert (result.calls, result.notices, result.files) == (len(started) + 2, ("checking",), ())
    assert result.steps[-1].text == f"report.pdf, {len(started)} of {len(started)} parts"
    assert [source.title for source in result.sources] == ["report.pdf, p. 30"]


async def test_a_rewrite_comes_out_whole_as_a_file_though_replies_are_cut_short(world, narrow):
    def translate(text):
        part = text.partition("\n\n")[2].rpartition("\n\nTask:")[0].upper()
        return Stream([part[:5000]], finish="length") if len(part) > 5000 else part

    world.model.respond = part_by_part(translate, document(goal="Put it in capitals", mode="rewrite"), "Here.")
    async with world.app() as app:
        result = await ask(app, "Translate it.", narrow)
    [file] = result.files
    assert re.findall(r"TOLL WAS (\d+)", file.data.decode()) == TOLLS
    assert file.data.count(b"THE BOARD MET") == 30 * 25
    assert len(tool_results(world.model.requests[-1])[0]) < 1000


@pytest.mark.parametrize("goal", ["List what it says about translation fees", "Translate it", "Rewrite it"])
async def test_no_word_of_the_goal_turns_notes_into_a_file(world, narrow, goal):
    world.model.respond = part_by_part(note_tolls, document(goal=goal), "They rose.")
    async with world.app() as app:
        result = await ask(app, goal, narrow)
    assert re.findall(r"Toll (\d+)", tool_results(world.model.requests[-1])[0]) == TOLLS
    assert result.files == ()
    assert all("Be brief" in body["messages"][0]["content"] for body in world.model.requests if is_part(body))


async def test_a_file_that_fits_is_rewritten_too_under_its_stored_name(world):
    rewrite = Calls(("document", {"name": "NOTE", "goal": "Make it polite", "mode": "rewrite"}))
    world.model.respond = part_by_part(lambda _: "Please pay.", rewrite, "Here it is.")
    async with world.app() as app:
        result = await ask(app, "Make it polite.", write("note.txt", b"Pay up."))
    assert [(file.name, file.data) for file in result.files] == [("note-askhop.md", b"Please pay.")]
    [tool] = [one["function"] for one in world.model.requests[0]["tools"] if one["function"]["name"] == "document"]
    assert tool["parameters"]["properties"]["mode"]["enum"] == ["read", "rewrite", "look"]


async def test_a_call_that_cannot_be_met_says_why(world, narrow):
    wrong = [{"mode": "rewrite"}, {"mode": "rewrite", "goal": "Shout", "part": 1}, {"pages": "31"}, {"part": 99}]
    world.model.script(Calls(*(("document", {"name": "report.pdf", **one}) for one in wrong)), "Sorry.")
    async with world.app() as app:
        result = await ask(app, "Go.", narrow)
    no_goal, with_part, no_page, no_part = tool_results(world.model.requests[-1])
    assert no_goal == with_part and "give a goal" in no_goal
    assert "last page with text is 30" in no_page and "no part 99" in no_part
    assert (result.files, [step.status for step in result.steps[1:]]) == ((), ["failed"] * 4)


async def test_going_through_one_long_file_does_not_cover_another(world, narrow):
    world.model.respond = part_by_part(note_tolls, document(goal="Summarise it", mode=""), "They rose.")
    async with world.app() as app:
        result = await ask(app, "Summarise both.", narrow, write("log.txt", b"The tide came in.\n" * 3000))
    assert result.notices == ("file_in_part", "checking")


async def test_notes_that_do_not_fit_are_merged_and_also_sent_whole(world, narrow):
    def respond(body):
        if is_part(body):
            return note_tolls(body["messages"][-1]["content"]) + " 7" * 1200
        if "Merge these notes" in body["messages"][0]["content"]:
            return " ".join(re.findall(r"Toll \d+", body["messages"][-1]["content"]))
        return "Done." if tool_results(body) else document(goal="List the tolls")

    world.model.respond = respond
    async with world.app() as app:
        result = await ask(app, "List the tolls.", narrow)
    for text in (tool_results(world.model.requests[-1])[0], result.files[0].data.decode()):
        assert re.findall(r"Toll (\d+)", text) == TOLLS


@pytest.mark.parametrize("cause", ["budget", "failure"])
async def test_parts_that_were_not_read_are_named(world, narrow, cause):
    def note(text):
        return Error(400) if cause == "failure" and "1030" in text else note_tolls(text)

    world.configure(budget={"document_calls": 2 if cause == "budget" else 100})
    world.model.respond = part_by_part(note, document(goal="Summarise it"), "In part.")
    async with world.app() as app:
        result = await ask(app, "Summarise it.", narrow)
    assert re.search(r"Not read: .*p\. 30", tool_results(world.model.requests[-1])[0])
    assert (result.steps[-1].status, result.notices) == ("partial", ("file_in_part", "checking"))


async def test_a_small_model_on_the_text_path_gets_the_whole_file_or_its_pages(world):
    make_small(world)
    world.configure(model={"tools": "off"})
    world.model.respond = part_by_part(note_tolls, "Tolls rose.", "It was 1025.")
    async with world.app() as app:
        summary = await ask(app, "Summarise this.", write_report(25))
        assert all(f"Toll {toll}" in world.model.prompts[-1] for toll in TOLLS)
        page = await ask(app, "What is the toll on page 25 of report.pdf?", afresh=True)
    assert (summary.route, summary.notices, page.calls) == ("files", ("checking",), 1)
    assert re.search(r"\[\d+\] report.pdf, p. 25\n[^[]*toll was 1025", world.model.prompts[-1])


async def test_the_text_path_answers_from_a_short_file_without_the_web(world):
    world.configure(model={"tools": "off"})
    world.model.script("Kind: factual question", "The code is 7731.")
    async with world.app() as app:
        result = await ask(app, "What is the code?", write("safe.txt", b"The code is 7731."))
    assert (result.answer, result.sources[0].title, world.search.queries) == ("The code is 7731. [1]", "safe.txt", [])


async def test_a_small_model_is_offered_the_tool_only_once_there_are_files(world):
    make_small(world)
    async with world.app() as app:
        await ask(app, "Hi")
        await ask(app, "Hi", write("a.txt", b"Tea"))
    offered = [{tool["function"]["name"] for tool in body["tools"]} for body in world.model.requests]
    assert ["document" in names for names in offered] == [False, True]


async def test_after_an_upload_a_search_in_the_questions_own_words_runs(world):
    question = "Weather in Oslo tomorrow?"
    world.model.script(Calls(("search", {"query": question})), "Rain.")
    async with world.app() as app:
        await ask(app, "", write("letter.txt", b"Ann Berg: grade 1."))
        await ask(app, question)
    assert world.search.queries == [question]


async def test_marks_in_any_form_lead_to_their_own_pages(world):
    world.configure(model={"context_tokens": 128_000})
    world.model.script("It ended at 1030. [30] It began at 1001 and 1002 [1, 2].")
    async with world.app() as app:
        result = await ask(app, "How did the toll change?", write_report(1))
    assert result.answer == "It ended at 1030. [1] It began at 1001 and 1002 [2][3]."
    assert [source.title for source in result.sources] == [f"report.pdf, p. {page}" for page in (30, 1, 2)]


@pytest.mark.parametrize(
    ("seen", "told"),
    [("Pay 40.", "read by a model from their pictures: 2–3."), ("NO IMAGE", "they are scans or damaged: 2–3.")],
)
async def test_scanned_pages_are_read_by_a_model_that_can_see_or_else_named(world, seen, told):
    world.model.respond = lambda body: seen if "Copy out" in body["messages"][0]["content"] else "OK."
    async with world.app() as app:
        result = await ask(app, "How much?", write("bill.pdf", pdf(words("Bill"), SCAN, SCAN)))
    assert told in result.steps[0].text
    assert ("p. 3\nPay 40." if seen == "Pay 40." else told) in world.model.prompts[-1]


async def test_the_reply_to_an_upload_shows_a_guessed_encoding_and_a_tables_shape(world):
    note = write("note.txt", ("# plain\n" * 30 + "Я живу в Москве и работаю в библиотеке.\n" * 9).encode("cp1251"))
    async with world.app() as app:
        result = await ask(app, "", note, write("spent.csv", b"item,price\nTea,2\nJam,3\n"))
    assert re.search(r"Windows-1251.* Я живу в Москве", result.answer)
    assert re.search(r"spent.*rows: 2; columns: 2.*item, price", result.answer)
    assert world.model.requests == []


@pytest.mark.parametrize("caption", ["", "Add it up"])
async def test_the_doubts_about_a_table_are_folded_and_name_only_what_its_sender_sees(world, caption):
    world.model.script("It is 12.")
    async with running(world) as telegram:
        telegram.send_file("My costs.csv", b"item,cost\nTea,5\nJam,ask Bo\nRug,7", caption=caption)
        report = await telegram.message("My costs.csv: ")
        if caption:
            await next_answer(telegram, 0)
            assert "cost_text has them as written" in world.model.prompts[0]
    doubt = "cost: cells that do not fit the column count as empty (1), such as “ask Bo”."
    assert report.text.endswith(f"My costs.csv: Table (rows: 3; columns: 2): item, cost\n{doubt}")
    assert folded(report) == [doubt]


async def test_tables_are_named_by_their_place_and_those_of_a_pdf_bring_no_advice(world):
    lease = statement([("Charge", "Monthly"), ("Rent", "11,400 kr"), ("Deposit", "34,200 kr")])
    files = {"lease.pdf": lease, "a.csv": "item,cost\nTea,5", "b.csv": "Tea,5\nJam,7", "c.bin": bytes(range(9))}
    async with world.app() as app:
        result = await ask(app, "", write("flat.zip", package(files)))
    assert result.answer.splitlines()[2:] == [
        "flat.zip: (1) a.csv · Table (rows: 1; columns: 2): item, cost",
        "(2) b.csv · Table (rows: 2; columns: 2)",
        "Attachments that were not read, or only in part: c.bin.",
        "> lease.pdf · Tables were found (pages: 1). Check figures that are calculated from them against the pages.",
        "> (2) No header was found, so the first row counts as data: Tea | 5",
    ]


async def test_a_missing_file_is_refused_before_a_turn_is_made(world):
    async with world.app() as app:
        with pytest.raises(Failure, match=r"gone\.txt: No such file"):
            await ask(app, "What is this?", Path("gone.txt"))


@pytest.mark.parametrize("way", ["follow-up", "recall", "tool", "earlier copy"])
async def test_forgetting_a_file_hides_each_turn_that_was_shown_it_from_the_model(world, way):
    safe, opening = write("safe.txt", b"The combination is 7731."), Calls(("document", {"name": "safe"}))
    async with world.app() as app:
        await ask(app, "My cat is called Juniper.")
        await ask(app, "", safe, afresh=True)
        world.model.script(*([opening] if way == "tool" else []), "Seven seven three one, says Quokka.")
        question = "What combination?" if way == "recall" else "Spell out those digits."
        await ask(app, question, afresh=way in ("recall", "tool"))
        if way == "earlier copy":
            await ask(app, "", safe, afresh=True)
        async with app.database.write() as db:
            await documents.remove(db, *await documents.of_owner(db, MEMORY_OWNER))
        await ask(app, f"{question} And my cat?", afresh=True)
    assert "Quokka" not in world.model.prompts[-1] and "Juniper" in world.model.prompts[-1]


@pytest.mark.slow
async def test_the_bots_own_process_never_loads_a_parser_or_the_query_engine(world):
    world.model.script(Calls(("sql", {"query": "SELECT sum(price) FROM spent"})), "5.")
    files = [str(write("spent.csv", b"item,price\nTea,2\nJam,3\n")), str(write("a.pdf", pdf(words("One"))))]
    code = (
        "import asyncio, sys, askhop, bot.telegram.serving;"
        f"asyncio.run(askhop.ask('Sum?', strategy='agent', files={files})); print(*sys.modules)"
    )
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=asyncio.subprocess.PIPE)
    loaded = set((await child.communicate())[0].decode().split())
    assert tool_results(world.model.requests[-1])[0].endswith("\n5") and "askhop.features.tables.sql" in loaded
    assert not loaded & {"anydoc", "duckdb", "liteparse", "markdownify", "matplotlib", "pypdfium2", "python_calamine"}
