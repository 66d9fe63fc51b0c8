"""Checked claims as the chat shows them."""

import json

import pytest

import askhop
from tests.bot.conftest import answer_to, command, reply_to, running
from tests.bot.telegram.test_worker import at_rest
from tests.conftest import on_both
from tests.servers.model import Calls, Error, Hang, Stream

QUESTION = "Who built Skerry Light?"
ANSWER = "Maren Holt built it [1]. It was finished in 1817 [1]. It is worth a visit."
BUILT = "It was built by Maren Holt in 1871."
VERDICTS = [("supported", [BUILT]), ("contradicted", [BUILT]), ("none", [])]
JUDGED = json.dumps({"claims": [{"id": n, "verdict": v, "quotes": q} for n, (v, q) in enumerate(VERDICTS, 1)]})


def is_for_judge(body):
    return "Claims:\n1. " in body["messages"][-1]["content"]


def model(judged=JUDGED):
    def respond(body):
        if is_for_judge(body):
            return judged
        if body["messages"][-1]["role"] == "tool":
            return ANSWER
        return Calls(("search", {"query": QUESTION})) if body["messages"][-1]["content"].endswith(QUESTION) else "Hi."

    return respond


@pytest.fixture(autouse=True)
def checking(world):
    del world.model.background["judge"]
    world.model.respond = model()


@on_both
async def test_the_verdict_is_edited_in_and_neither_answer_nor_next_question_waits(world, telegram):
    world.model.respond = model(judge := Hang(then=JUDGED))
    answer = await answer_to(telegram, QUESTION)
    assert answer.text.startswith(ANSWER) and answer.text.endswith("checking claims…")
    assert "claim" not in (await answer_to(telegram, "Thanks")).text
    judge.release.set()
    await telegram.until(lambda: answer.text.endswith("1 of 2 claims confirmed"))
    assert answer.text.startswith(ANSWER.replace("1817 [1].", "1817 [1]. ⚠"))
    assert "⚠ “It was finished in 1817” is contradicted. Skerry Light" in answer.text and BUILT in answer.text
    [request] = filter(is_for_judge, world.model.requests)
    assert "tools" not in request

    telegram.press(answer, "Evidence")
    evidence = await telegram.message("✓ Confirmed · Maren Holt built it.")
    assert f"✓ Confirmed · Maren Holt built it.\n{BUILT}\nSkerry Light" in evidence.text
    assert "⚠ Contradicted · It was finished in 1817.\nSkerry Light" in evidence.text
    assert evidence.text.count(BUILT) == evidence.text.count("Quoted above") == 1
    assert "text_link" in [entity["type"] for entity in evidence.entities]


async def test_no_word_of_the_question_keeps_the_answer_from_the_judge(world, telegram):
    answer = await answer_to(telegram, f"Write a letter to my class. {QUESTION}")
    await telegram.until(lambda: answer.text.endswith("1 of 2 claims confirmed"))


async def test_a_check_that_was_cut_off_ends_after_a_restart(world):
    world.model.respond = model(Hang())
    async with running(world) as telegram:
        answer = await answer_to(telegram, QUESTION)
        await world.until(lambda: any(map(is_for_judge, world.model.requests)))
    world.model.respond, world.model.requests = model(), []
    async with running(world) as telegram:
        await telegram.until(lambda: answer.text.endswith("1 of 2 claims confirmed"))
    assert len(world.model.requests) == 1


@pytest.mark.parametrize("judged", [Error(400), "I agree!", Hang()])
async def test_a_judge_that_fails_confirms_nothing(world, judged):
    world.configure(model={"timeout": 0.5})
    world.model.respond = model(judged)
    result = await askhop.ask(QUESTION, config=world.file)
    assert (result.answer, result.notices) == (ANSWER, ())
    assert [(claim.verdict, claim.by_rules) for claim in result.claims] == [("unchecked", False)] * 3


@pytest.mark.parametrize(("check", "calls", "claims"), [("auto", 3, 2), ("rules", 2, 3), ("off", 2, 0)])
async def test_the_setting_picks_the_checker_and_a_spent_budget_does_not_stop_it(world, check, calls, claims):
    world.configure(evidence={"check": check}, budget={"calls": 3})
    result = await askhop.ask(QUESTION, config=world.file)
    assert (result.calls, len(world.model.requests), len(result.claims)) == (calls, calls, claims)


def judged(*entries):
    claims = [{"id": n, "verdict": v, "quotes": [q], "detail": d} for n, (v, q, d) in enumerate(entries, 1)]
    return json.dumps({"claims": claims})


async def test_a_miscopied_sum_is_marked_and_fix_it_corrects_it_once(world, telegram):
    wrong = judged(("contradicted", "1187.92", "The sum is 1,187.92."))
    world.model.script(Calls(("python", {"code": "print(1000 + 187.92)"})), "It comes to 1,817.92.", wrong)
    first = await answer_to(telegram, "Add up my bills.")
    await telegram.until(lambda: "0 of 1 claim confirmed" in first.text)
    assert first.text.startswith("It comes to 1,817.92. ⚠") and "is contradicted. The sum is 1,187.92." in first.text
    assert "python says: “1187.92”" in first.text and "print(" not in first.text

    world.model.script("It comes to 1,187.92.", judged(("supported", "1187.92", "")))
    telegram.press(first, "Fix it")
    fixed = await telegram.message("1 of 1 claim confirmed")
    assert fixed.text.startswith("It comes to 1,187.92.") and "1,817.92. ⚠" in first.text
    assert "Fix it" not in [button["text"] for button in fixed.buttons]
    asked = world.model.requests[-2]["messages"][-1]["content"]
    assert "- It comes to 1,817.92. (contradicted) The sum is 1,187.92." in asked and asked.endswith("my bills.")
    telegram.press(first, "Fix it")
    await telegram.until(lambda: "corrected already" in str(telegram.calls))


async def test_the_rest_of_an_answer_that_was_cut_short_is_checked_too(world, telegram):
    calls = Calls(("search", {"query": QUESTION}), ("python", {"code": "print(2026 - 1871)"}))
    rest = "Skerry Light is 155 years old [1]. It was finished in 1817 [1]."
    world.model.script(calls, Stream(["Maren Holt built it [1]."], finish="length"), judged(("supported", BUILT, "")))
    start = await answer_to(telegram, QUESTION)
    await telegram.until(lambda: "confirmed" in start.text)
    world.model.script(rest, judged(("supported", "155", ""), ("contradicted", BUILT, "")))
    telegram.press(start, "Continue")
    answer = await telegram.message("1 of 2 claims confirmed")
    assert answer.text.startswith(f"{rest} ⚠")


async def test_a_follow_ups_judge_gets_each_earlier_text_once(world, telegram):
    calls = Calls(("search", {"query": QUESTION}), ("python", {"code": "print(2026 - 1871)"}))
    claims = [{"id": 1, "verdict": "supported", "quotes": [BUILT, "She was born in Bergen", "Skerry Light is", "155"]}]
    world.model.script(calls, "Holt of Bergen built it 155 years ago [1].", json.dumps({"claims": claims}))
    await answer_to(telegram, QUESTION)
    await telegram.message("1 of 1 claim confirmed")
    world.model.script("Yes, in 1871 [1].", judged(("supported", BUILT, "")))
    later = await answer_to(telegram, "Are you sure?")
    await telegram.until(lambda: later.text.endswith("1 of 1 claim confirmed"))
    first, second = (
        request["messages"][-1]["content"].partition("</sources>")[0]
        for request in filter(is_for_judge, world.model.requests)
    )
    assert [second.count(text) for text in (BUILT, "\n155", "] python")] == [first.count(BUILT), 1, 1]


async def test_a_comparison_is_checked_without_its_headings_and_warns_once(world, telegram):
    def judge(body):
        claims = body["messages"][-1]["content"].partition("Claims:\n")[2].splitlines()
        verdicts = (
            "supported" if "Holt" in c else "contradicted" if "1817" in c else "none" for c in claims if c[0] != "("
        )
        return judged(*((verdict, BUILT, "") for verdict in verdicts))

    world.model.respond = lambda body: judge(body) if is_for_judge(body) else model()(body) if "tools" in body else ""
    answer = await answer_to(telegram, f"/compare agent auto {QUESTION}")
    await telegram.until(lambda: "2 of 4 claims confirmed" in answer.text)
    assert (answer.text.count("1817 [1]. ⚠"), answer.text.count("⚠ “It was finished")) == (2, 1)


@pytest.mark.slow
async def test_the_terminal_and_exports_have_the_claims(world):
    _, out, err = await command("ask", QUESTION)
    assert out.startswith(ANSWER) and "is contradicted" in out and err.endswith("1 of 2 claims confirmed\n")
    _, out, _ = await command("history", "export", "--json")
    claim = json.loads(out)["conversations"][0]["turns"][0]["claims"][1]
    assert (claim["verdict"], claim["source"]["title"], claim["quote"]) == ("contradicted", "Skerry Light", BUILT)
    for form in ("md", "html"):
        _, out, _ = await command("history", "export", "--format", form)
        assert "1817 [1]. ⚠" in out and "⚠ Contradicted" in out


RUMOUR = "Skerry Light was built in 1817. Maren Holt was born in Bergen. She kept a walrus."


def fact_checker(body):
    request = body["messages"][-1]["content"]
    if not is_for_judge(body):
        claims = RUMOUR.split(". ") if RUMOUR in request else []
        return json.dumps({"claims": [{"claim": claim, "query": claim} for claim in claims]})
    claim = request.partition("Claims:")[2]
    verdict, quote = ("contradicted", BUILT) if "1817" in claim else ("supported", "She was born in Bergen")
    return json.dumps({"claims": [{"id": 1, "verdict": verdict, "quotes": [] if "walrus" in claim else [quote]}]})


async def test_check_as_a_reply_in_a_group_gives_each_claim_a_verdict(world, telegram):
    world.model.respond = fact_checker
    rumour = telegram.send(RUMOUR, chat=-5, user=2)
    report = await answer_to(telegram, "/check", chat=-5, reply_to=rumour)
    assert report.text.startswith("The sources contradict a part of this.\n\n⚠ Contradicted · Skerry Light was built")
    assert f"Skerry Light was built in 1817\n\n{BUILT} — Skerry Light [1]" in report.text
    chat = "\n".join(message.text for message in telegram.messages)
    assert [chat.count(verdict) for verdict in ("⚠ Contradicted", "✓ Confirmed", "⚠ Not confirmed")] == [1, 1, 1]
    assert "✓ Confirmed · Maren Holt was born in Bergen\n\nShe was born in Bergen and died in 1902." in report.text
    assert "⚠ Not confirmed · She kept a walrus.\nI found nothing" in report.text
    assert report.text.endswith("1 of 3 claims confirmed")
    assert (await answer_to(telegram, "/check")).text.startswith("I found no claim to check.")


@pytest.mark.parametrize("kind", ["photo", "forward", "file"])
async def test_check_finds_the_claims_in_what_it_replies_to(world, telegram, kind):
    world.model.respond = fact_checker
    if kind == "forward":
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
        sent = telegram.send(RUMOUR, chat=-5, user=2, forward_origin=origin)
    elif kind == "photo":
        world.model.background["description"] = RUMOUR
        sent = telegram.send_file("a", b"photo", kind="photo", chat=-5, user=2)
    else:
        sent = telegram.send_file("a.txt", RUMOUR.encode(), chat=-5, user=2)
    report = await answer_to(telegram, "/check", chat=-5, reply_to=sent)
    assert report.text.startswith("The sources contradict a part of this.\n\n⚠ Contradicted · Skerry")
    assert report.text.endswith("1 of 3 claims confirmed")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ("This is a payslip.", "The model did not list the claims"),
        (
            '{"claims": ["Ida Brenn earned 4,310 in March."]}',
            "I could neither confirm nor disprove this.\n\nI did not check these further claims",
        ),
    ],
)
async def test_check_sends_only_queries_that_the_model_wrote(world, telegram, reply, told):
    world.model.script(reply)
    sent = telegram.send_file("payslip.txt", b"Ida Brenn earned 4,310 in March.", chat=-5, user=2)
    report = await answer_to(telegram, "/check", chat=-5, reply_to=sent)
    assert report.text.startswith(told) and world.search.requests == []


async def test_a_rewritten_list_is_checked_as_it_now_stands_also_in_a_later_turn(world, telegram):
    def write(text):
        return Calls(("write", {"name": "shopping.md", "text": text, "send": False}))

    world.model.script(write("Buy milk.\nBuy eggs."), "Noted.")
    await answer_to(telegram, "Keep a list: milk, eggs")
    verdicts = judged(("supported", "Buy tea.", ""), ("supported", "Buy eggs.", ""))
    opening = Calls(("document", {"name": "shopping.md"}), ("python", {"code": "print(2 * 3)"}))
    world.model.script(opening, write("Buy milk.\nBuy tea."), "It now has tea [1]. It used to have eggs.", verdicts)
    changed = await answer_to(telegram, "Swap the eggs for tea")
    await telegram.until(lambda: "confirmed" in changed.text)
    assert changed.text.endswith("2 of 2 claims confirmed")
    world.model.script(
        Calls(("python", {"code": "print(1 + 1)"})),
        "Milk and tea [1].",
        judged(("supported", "Buy milk. Buy tea.", "")),
    )
    later = await answer_to(telegram, "What is on it?")
    await telegram.until(lambda: "confirmed" in later.text)
    assert later.text.endswith("1 of 1 claim confirmed")
    for request in filter(is_for_judge, world.model.requests):
        shown = request["messages"][-1]["content"]
        assert "[1] shopping.md\nBuy milk.\nBuy tea.\n" in shown and "shopping.md\nBuy milk.\nBuy eggs" not in shown


async def test_a_list_that_the_model_wrote_is_not_checked(world, telegram):
    world.model.script(Calls(("write", {"name": "shopping.md", "text": "Milk", "send": False})), "Noted.")
    await answer_to(telegram, "Keep a list: milk")
    world.model.script(Calls(("document", {"name": "shopping.md"})), "Milk [1].")
    assert "claim" not in (await answer_to(telegram, "What is on my list?")).text
    assert not any(map(is_for_judge, world.model.requests))


async def test_the_judge_is_told_which_words_are_the_users(world, telegram):
    await reply_to(telegram, "/remember I live in Leeds")
    await answer_to(telegram, QUESTION)
    await telegram.message("claims confirmed")
    [request] = filter(is_for_judge, world.model.requests)
    said = request["messages"][-1]["content"].partition("the end of this:\n")[2]
    assert said.startswith("The assistant's notes: What you were told") and f"\nUser: {QUESTION}\n" in said


@pytest.mark.parametrize(("printed", "is_checked"), [("''", False), ("'Bus', 40", False), ("40 * 3", True)])
async def test_handing_over_a_file_is_checked_only_if_a_figure_was_worked_out(world, telegram, printed, is_checked):
    code = f"open('outputs/trip.txt', 'w').write('Bus: 40')\nprint({printed})"
    world.model.script(Calls(("python", {"code": code})), "Here is your file.")
    await answer_to(telegram, "Make me a file that says that the bus costs 40")
    await at_rest(world)
    if is_checked:
        await world.until(lambda: any(map(is_for_judge, world.model.requests)))
    else:
        assert "claim" not in " ".join(telegram.texts()) and not any(map(is_for_judge, world.model.requests))


async def test_a_photos_description_confirms_claims_and_marks_none_also_in_a_later_turn(world, telegram):
    world.model.background["description"] = "A receipt from Cafe Luna. Soup is 7.60. No tip is listed."
    verdicts = judged(("supported", "No tip is listed.", ""), ("unsupported", "", ""), ("contradicted", "7.60", ""))
    for number in (1, 2):
        world.model.script(
            Calls(("python", {"code": "print(5)"})), "It has no tip. It is torn. Soup is 7.80.", verdicts
        )
        if number == 1:
            telegram.send_file("a", b"photo", kind="photo", caption="Is this right?")
        else:
            telegram.send("Are you sure?")
        await telegram.until(lambda number=number: sum("confirmed" in text for text in telegram.texts()) == number)
        assert telegram.texts()[-1].endswith("1 of 1 claim confirmed · 2 not checked")
    assert "⚠" not in " ".join(telegram.texts())
    assert all(str(request).count("No tip is listed.") == 1 for request in filter(is_for_judge, world.model.requests))
