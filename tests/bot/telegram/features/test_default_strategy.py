"""A strategy that is costly or meant for one job never answers plain messages."""

import pytest

from askhop import Failure
from memory import preferences
from tests.bot.conftest import answer_to, command, reply_to, running

one_offs = pytest.mark.parametrize("name", ["research", "check"])


@one_offs
async def test_neither_the_menu_nor_a_command_nor_an_old_button_makes_it_the_default(world, telegram, name):
    menu = await reply_to(telegram, "/strategy")
    offered = [button["callback_data"] for button in menu.buttons]
    assert "strategy:selfask" in offered and f"strategy:{name}" not in offered
    telegram.press_data(menu, f"strategy:{name}")
    assert "one question at a time" in (await reply_to(telegram, f"/strategy {name}")).text
    assert (await answer_to(telegram, "thanks a lot!")).text.startswith("OK.")
    assert len(world.model.requests) == 1


@one_offs
async def test_a_choice_that_was_stored_earlier_is_passed_over(world, name):
    async with world.app() as app, app.database.write() as db:
        await preferences.save(db, "1", "strategy@user:1", name)
    async with running(world) as telegram:
        assert (await answer_to(telegram, "thanks a lot!")).text.startswith("OK.")
    assert len(world.model.requests) == 1


@one_offs
async def test_the_settings_cannot_make_it_the_default(world, name):
    world.configure(chat={"strategy": name})
    with pytest.raises(Failure, match="choose from auto, agent, chat"):
        async with world.app():
            pass


@pytest.mark.slow
async def test_the_terminal_cannot_make_it_the_default(world):
    _, out, err = await command("chat", typed="/research\nthanks a lot!\n")
    assert "one question at a time" in out + err and len(world.model.requests) == 1
    status, _, err = await command("chat", "--strategy", "check")
    assert status and "one question at a time" in err
