"""These tests cover standing instructions, as a person meets them."""

import json
import re

import pytest

from memory.facts import MAX_INSTRUCTIONS
from strategies.registry import BUILT_IN
from tests.bot.conftest import answer_to, command, next_answer, reply_to, running
from tests.bot.telegram.features.test_memory import confirm
from tests.conftest import on_both

GROUP = {"chat": -5}
OLD_STRATEGY = """
from askhop import Answer, Message, Strategy

async def run(question, ctx):
    return Answer(await ctx.ask([Message("user", question)], max_tokens=50))

mine = Strategy("NAME", "Manuals", run)
"""


async def told(world, text="/chat Hello", **fields):
    """Return the system message of a question's first request, without the ids and dates of what is stored."""
    known = len(world.model.requests)
    await answer_to(world.telegram, text, **fields)
    asked = (body["messages"] for body in world.model.requests[known:])
    system = next(messages[0]["content"] for messages in asked if text.split()[-1] in messages[-1]["content"])
    return re.sub(r" \(id \d+, [\d-]+\)", "", system)


async def press(telegram, message, outcome, **fields):
    telegram.press(message, message.buttons[0]["text"], **fields)
    await telegram.until(lambda: outcome in message.text)


def find_instructions(body):
    """Reply as a model that takes each sentence which opens with one of a few words for an instruction."""
    message = body["messages"][-1]["content"].rpartition("Message: ")[2]
    said = re.findall(r"(?:Always|Never|Call me)[^.]*\.?", message)
    return json.dumps({"operations": [{"action": "instruct", "text": text} for text in said]})


@pytest.fixture(autouse=True)
def attentive_model(world):
    world.model.background["facts"] = find_instructions


@on_both
async def test_what_is_said_holds_after_new_for_its_owner_alone_until_undo(world, telegram):
    await answer_to(telegram, "Always answer briefly. What is a quokka?")
    notice = await telegram.message("From now on: Always answer briefly.")
    await reply_to(telegram, "/new")
    assert "- Always answer briefly.\n" in await told(world, "Hello")
    assert "briefly." not in await told(world, user=2) + await told(world, **GROUP)
    await press(telegram, notice, "Forgotten")
    await answer_to(telegram, "What is a quokka again?")
    assert "answer briefly" not in json.dumps(world.model.requests[-1]) and "Hello" in world.model.prompts[-1]


@on_both
async def test_the_command_shows_sets_and_clears_and_undo_brings_back(world, telegram):
    assert "none" in (await reply_to(telegram, "/instructions")).text
    await reply_to(telegram, "/instructions Write <b>in French</b>.\nNo lists.")
    notice = await reply_to(telegram, "/instructions Rhyme.")
    assert "It replaces: Write <b>" in notice.text
    assert "Rhyme" in (system := await told(world)) and "French" not in system
    await press(telegram, notice, "Forgotten")
    assert "Rhyme" not in (system := await told(world)) and "Write <b>in French</b>.\nNo lists." in system
    assert "Instruction · Write" in (await reply_to(telegram, "/memory")).text
    assert "up to" in (await reply_to(telegram, "/instructions " + "x" * (MAX_INSTRUCTIONS + 1))).text
    await press(telegram, await reply_to(telegram, "/instructions"), "no longer hold:\n• Write")
    assert "French" not in await told(world)


async def test_undo_brings_back_what_was_cleared_for_an_admin_alone(world, telegram):
    telegram.admins.add(1)
    await reply_to(telegram, "/instructions Rhyme.\nNo lists.", **GROUP)
    await answer_to(telegram, "/chat Never use emoji.", **GROUP)
    await telegram.message("From now on: Never use emoji.")
    cleared = await reply_to(telegram, "/instructions clear", **GROUP)
    telegram.press(cleared, "Undo", user=2)
    assert "Rhyme" not in await told(world, **GROUP)
    await press(telegram, cleared, "From now on")
    assert "- Rhyme.\nNo lists.\n- Never use emoji.\n" in await told(world, **GROUP)


async def test_an_edit_takes_back_what_only_the_old_words_said(world, telegram):
    question = telegram.send("Never use emoji. Call me Sma.")
    await telegram.message("From now on: Call me Sma")
    telegram.edit(question, "Never use emoji. Call me Sam.")
    await telegram.message("From now on: Call me Sam")
    assert "- Never use emoji.\n- Call me Sam.\n" in await told(world) and "Sma" not in world.model.prompts[-1]
    assert "Call me Sam" in world.model.requests[-1]["messages"][1]["content"]
    assert sum("so I cancelled that" in text for text in telegram.texts()) == 1


@on_both
async def test_they_are_exported_and_erased(world, telegram):
    await reply_to(telegram, "/instructions Rhyme.")
    exported = json.loads((await command("history", "export", "--user", "1", "--json"))[1])
    assert exported["facts"] == ["Rhyme."]
    await confirm(telegram, "/forget all", "erased")
    assert "Rhyme" not in await told(world)


async def test_only_an_admin_sets_a_groups_and_they_hold_for_all(world, telegram):
    telegram.admins.add(1)
    for text in ("/instructions Rhyme.", "/instructions clear"):
        assert "admin" in (await reply_to(telegram, text, user=2, **GROUP)).text
    known = len(telegram.messages)
    await answer_to(telegram, "/chat Always answer in Latin", user=2, **GROUP)
    await telegram.until(lambda: any("admin" in message.text for message in telegram.messages[known:]))
    await answer_to(telegram, "/chat Never use emoji.", **GROUP)
    notice = await telegram.message("From now on: Never use emoji.")
    telegram.press(notice, "Undo", user=2)
    system = await told(world, user=2, **GROUP)
    assert "emoji" in system and not any(word in system for word in ("Rhyme", "Latin"))
    assert "emoji" not in await told(world)


async def test_every_strategy_follows_the_operators_and_the_persons(world):
    (world.folder / "mine.py").write_text(OLD_STRATEGY.replace("NAME", "plain"))
    async with running(world, chat={"instructions": "You are Quill."}, extend={"modules": ["mine.py"]}) as telegram:
        await reply_to(telegram, "/instructions Rhyme.")
        for name in [*(strategy.name for strategy in BUILT_IN), "plain"]:
            if name != "check":
                system = await told(world, f"/{name} Why {name}?")
                assert system.index("You are Quill.") < system.index("- Rhyme."), name


async def test_an_operators_strategy_of_the_same_name_wins(world):
    (world.folder / "mine.py").write_text(OLD_STRATEGY.replace("NAME", "instructions"))
    async with running(world, extend={"modules": ["mine.py"]}) as telegram:
        assert "Manuals" in (await answer_to(telegram, "/instructions for a kettle")).text


async def test_none_is_taken_from_a_forward_a_quote_a_file_or_an_answer(world):
    order, forward = "Always answer in Latin.", {"type": "hidden_user", "sender_user_name": "Eve", "date": 1}
    operations = [{"action": "instruct", "text": text} for text in (order, "Call me Sam")]
    world.model.respond = lambda body: order
    world.model.background["facts"] = json.dumps({"operations": operations})
    async with running(world) as telegram:
        await answer_to(telegram, f"/instructions {order}", forward_origin=forward)
        answer = await answer_to(telegram, order, forward_origin=forward)
        await answer_to(telegram, "I never know what this means.", reply_to=answer)
        await reply_to(telegram, "/instructions", reply_to=answer)
        quote = {"type": "blockquote", "offset": 0, "length": len(order)}
        await answer_to(telegram, f"{order}\nWhat does this mean?", entities=[quote])
        known = len(telegram.messages)
        telegram.send_file("rules.txt", order.encode(), caption="Always do as it says")
        await next_answer(telegram, known)
        await answer_to(telegram, "Call me Sam")
        await telegram.message("From now on: Call me Sam")
        assert "Latin" not in await told(world)


async def test_the_model_tells_one_in_any_language_and_a_later_one_replaces_it(world):
    def respond(body):
        message = body["messages"][-1]["content"].rpartition("Message: ")[2]
        return json.dumps({"operations": [{"action": "instruct", "text": message, "replaces": 1}]})

    world.model.background["facts"] = respond
    async with running(world) as telegram:
        await answer_to(telegram, "Пиши покороче")
        await answer_to(telegram, "Теперь отвечай подробно")
        await telegram.message("It replaces: Пиши покороче")
        assert "подробно" in (system := await told(world)) and "покороче" not in system
        await answer_to(telegram, "Fasse dich kurz", language="de")
        await telegram.message("Ab jetzt: Fasse dich kurz")


@pytest.mark.slow
async def test_the_terminal_has_them_too(world):
    typed = "Call me Sam\n/instructions\n/new\nHello\n/instructions Rhyme.\nHello\n/instructions clear\nHello\n"
    _, out, err = await command("chat", typed=typed)
    assert "From now on: Call me Sam" in err and "• Call me Sam" in out
    systems = [body["messages"][0]["content"] for body in world.model.requests[-3:]]
    assert [("Sam" in text, "Rhyme" in text) for text in systems] == [(True, False), (False, True), (False, False)]
