from io import BytesIO

import pytest
from PIL import Image

from tests.askhop.models.test_providers import stand_in_for
from tests.bot.conftest import answer_to, running, tool_results
from tests.servers.model import PICTURE, Calls, Error

DRAW = Calls(("image", {"prompt": "A red boat"}))
NAMED = {"image_model": "painter"}


def offered(body):
    return [tool.get("function", tool)["name"] for tool in body["tools"]]


async def test_a_picture_is_made_sent_and_later_changed_with_no_tap(world):
    world.model.script(DRAW, "Here.", Calls(("image", {"prompt": "Blue", "file": "picture-1.png"})), "Changed.")
    async with running(world, tools=NAMED) as telegram:
        await answer_to(telegram, "Draw a boat")
        await answer_to(telegram, "Make it blue")
    assert [message.photo for message in telegram.messages if message.photo] == [PICTURE, PICTURE]
    assert [(sent["model"], sent.get("image")) for sent in world.model.pictures] == [
        ("painter", None),
        ("painter", PICTURE),
    ]
    assert "picture-2.png" in tool_results(world.model.requests[-1])[-1]


async def test_a_photo_that_was_sent_can_be_changed(world):
    def change_the_newest(body):
        name = tool_results(body)[-1].partition("newest are: ")[2].removesuffix(".")
        return Calls(("image", {"prompt": "Add a hat", "file": name}))

    Image.new("RGB", (8, 8)).save(photo := BytesIO(), "JPEG")
    world.model.script(Calls(("image", {"prompt": "Add a hat", "file": "me"})), change_the_newest, "Done.")
    async with running(world, tools=NAMED) as telegram:
        telegram.send_file("me.jpg", photo.getvalue(), kind="photo", caption="Give me a hat")
        await telegram.message("Done.")
    assert [sent["image"] for sent in world.model.pictures] == [photo.getvalue()]


async def test_pictures_count_against_the_cap(world):
    world.model.script(Calls(("image", {"prompt": "One"}), ("image", {"prompt": "Two"})))
    async with running(world, tools=NAMED, limits={"daily_tokens_per_user": 40_000}) as telegram:
        telegram.send("Draw two")
        await telegram.message("40,000")
    assert len(world.model.pictures) == 1


@pytest.mark.parametrize(
    ("picture", "words"), [(Error(400, "Rejected by the safety system."), "safety system"), (b"<html>", "broken")]
)
async def test_a_picture_that_was_not_made_says_why(world, picture, words):
    world.model.picture = picture
    world.model.script(DRAW, "I could not.")
    async with running(world, tools=NAMED) as telegram:
        await answer_to(telegram, "Draw a boat")
    (result,) = tool_results(world.model.requests[-1])
    assert "No picture was made" in result and words in result


@pytest.mark.parametrize(("provider", "is_offered"), [("openai", True), ("deepseek", False)])
async def test_it_is_offered_only_where_the_provider_makes_pictures(world, monkeypatch, provider, is_offered):
    stand_in_for(monkeypatch, provider, world.sections["model"]["base_url"])
    async with running(world) as telegram:
        await answer_to(telegram, "Hello")
    assert ("image" in offered(world.model.requests[0])) == is_offered


async def test_a_picture_of_openais_has_its_price_in_usage(world):
    world.model.script(DRAW, "Here.")
    async with running(world, tools={"image_model": "gpt-image-2.6-flare"}) as telegram:
        await answer_to(telegram, "Draw a boat")
        telegram.send("/usage")
        await telegram.message("gpt-image-2.6-flare: 1,076 tokens, $0.03")
