"""An edited question is answered in its new words."""

from tests.bot.conftest import answer_to, echo, next_answer, reply_to
from tests.bot.telegram.features.test_pictures import images
from tests.conftest import on_both
from tests.servers.model import Hang


async def edited(telegram, update, text):
    known = len(telegram.messages)
    telegram.edit(update, text)
    return await next_answer(telegram, known)


async def sent(telegram, text, **fields):
    known, update = len(telegram.messages), telegram.send(text, **fields)
    await next_answer(telegram, known)
    return update


@on_both
async def test_an_edit_of_the_last_question_is_answered_once_and_takes_its_place(world, telegram):
    world.model.respond = echo
    question = await sent(telegram, "/cot Capital of Austria?")
    answer = await edited(telegram, question, "/chat Capital of Australia?")
    assert "Australia?" in answer.text and answer.reply_to == question["message"]["message_id"]
    await telegram.until(lambda: telegram.texts() == [answer.text])
    telegram.edit(question, "/chat Capital of Australia?")
    await answer_to(telegram, "Thanks")
    assert len(world.model.requests) == 3
    assert not any("Austria" in prompt for prompt in world.model.prompts[1:]) and "Australia" in world.model.prompts[2]


@on_both
async def test_an_edited_waiting_question_keeps_its_place(world, telegram):
    world.model.script(first := Hang(then="Re: one"))
    world.model.respond = echo
    _, second, _ = (telegram.send(text) for text in ("one", "tow", "three"))
    telegram.edit(second, "two")
    await reply_to(telegram, "/usage")
    first.release.set()
    await telegram.message("Re: three")
    assert [text.split("\n")[0] for text in telegram.texts()[1:]] == ["Re: one", "Re: two", "Re: three"]


async def test_an_edit_stops_the_answer_to_the_old_words(world, telegram):
    world.model.script(Hang(), echo)
    question = telegram.send("A long story")
    await telegram.until(lambda: world.model.open)
    assert (await edited(telegram, question, "A short story")).text.startswith("Re: A short story")
    await telegram.until(lambda: not world.model.open)


async def test_an_edit_of_an_older_question_or_into_a_command_runs_nothing_and_says_so_once(world, telegram):
    old, last = await sent(telegram, "First"), await sent(telegram, "Second")
    talk = telegram.send("Just talk", chat=-5)
    for update, text in [(old, "First!"), (old, "First!"), (last, "/forget all"), (talk, "More talk")]:
        telegram.edit(update, text)
    await answer_to(telegram, "Third")
    assert ["as a new message" in message.text for message in telegram.messages[2:]] == [True, True, False]
    assert len(world.model.requests) == 3


async def test_an_edit_of_one_part_of_a_paste_keeps_the_others(world, telegram):
    first = telegram.send("/cot " + "alpha " * 400)
    last = await sent(telegram, "What is this?")
    await edited(telegram, first, "/cot beta")
    await edited(telegram, last, "And this?")
    assert world.model.prompts[-1].endswith("beta\nAnd this?") and "alpha" not in world.model.prompts[-1]


async def test_a_caption_that_is_added_later_asks_about_its_picture(world, telegram):
    photo = telegram.send_file("a", b"photo", kind="photo")
    await next_answer(telegram, 0)
    await edited(telegram, photo, "Which bird?")
    assert images(world.model.requests[-1]) == [b"photo"] and world.model.prompts[-1].endswith("Which bird?")


async def test_an_edited_reminder_takes_the_place_of_the_old_one(telegram):
    request = telegram.send("/remind 20m tea")
    await telegram.message("tea")
    telegram.edit(request, "/remind 30m coffee")
    await telegram.message("so I cancelled that")
    await telegram.message("coffee")
    listing = await reply_to(telegram, "/reminders")
    assert "coffee" in listing.text and "tea" not in listing.text
