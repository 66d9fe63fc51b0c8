"""A model that can see gets pictures itself, and any other gets them in words."""

import base64

import pytest

from tests.bot.conftest import answer_to, next_answer, reply_to, running
from tests.conftest import on_both
from tests.servers.model import Error, Hang

BLIND = Error(400, "This model does not support image input")


def images(body):
    parts = [
        part for message in body["messages"] if isinstance(message["content"], list) for part in message["content"]
    ]
    return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts if "image_url" in part]


async def send_photo(telegram, data, caption="What is this?", **fields):
    known = len(telegram.messages)
    telegram.send_file(data.decode(), data, kind="photo", caption=caption, **fields)
    return await next_answer(telegram, known)


async def wait_to_find(telegram, word):
    """Wait until a description has been indexed."""
    for _ in range(50):
        if (await reply_to(telegram, f"/search {word}")).buttons:
            return
    pytest.fail(f"/search never found {word}")


@on_both
async def test_a_model_that_sees_gets_both_photos_and_no_answer_waits_for_a_description(world, telegram):
    world.model.background["description"] = Hang()
    await send_photo(telegram, b"first")
    await send_photo(telegram, b"second")
    await answer_to(telegram, "/retry")
    await answer_to(telegram, "Which is cheaper?")
    assert [images(body) for body in world.model.requests] == [[b"first"], *[[b"first", b"second"]] * 3]
    assert not any(text.startswith("I see") for text in telegram.texts())


@on_both
async def test_a_picture_is_described_afterwards_for_search_and_for_a_model_that_turns_out_blind(world, telegram):
    world.model.background["description"] = "A grey heron."
    await send_photo(telegram, b"photo")
    await wait_to_find(telegram, "heron")
    world.model.respond = lambda body: BLIND if images(body) else "Grey."
    assert (await answer_to(telegram, "What colour is it?")).text.startswith("Grey.")
    known = len(world.model.requests)
    await answer_to(telegram, "And its beak?")
    [request] = world.model.requests[known:]
    assert "[Picture] A grey heron." in str(request)


async def test_a_strategy_that_takes_only_words_gets_one_description_of_an_album(world, telegram):
    world.model.background["description"] = "Two grey herons."
    telegram.send_file("a", b"first", kind="photo", media_group_id="9", caption="/cot Which birds?")
    telegram.send_file("b", b"second", kind="photo", media_group_id="9")
    telegram.press(await next_answer(telegram, 0), "Retry")
    await next_answer(telegram, len(telegram.messages))
    assert [images(body) for body in world.model.background_requests["description"]] == [[b"first", b"second"]]
    assert telegram.texts()[0] == "I see: Two grey herons."
    assert [prompt.count("Two grey herons.") for prompt in world.model.prompts] == [1, 1]


async def test_only_the_vision_model_gets_the_picture_where_one_is_set(world):
    eyes = {"base_url": world.sections["model"]["base_url"], "name": "eyes"}
    world.model.background["description"] = "A grey heron."
    async with running(world, senses={"vision_model": "home"}, **{"models.home": eyes}) as telegram:
        await send_photo(telegram, b"photo")
        await answer_to(telegram, "What colour is it?")
    [described] = world.model.background_requests["description"]
    assert (described["model"], images(described)) == ("eyes", [b"photo"])
    assert [(images(body), str(body).count("A grey heron.") > 0) for body in world.model.requests] == [([], True)] * 2


async def test_a_blind_model_gets_a_clear_message_and_a_retry_works_once_it_is_swapped(world, telegram):
    world.model.respond = lambda body: BLIND if images(body) else "There is no picture."
    failure = await send_photo(telegram, b"photo")
    assert "cannot see pictures" in failure.text
    world.model.respond = lambda body: "A heron."
    telegram.press(failure, "Retry")
    await next_answer(telegram, 1)
    assert images(world.model.requests[-1]) == [b"photo"]


async def test_one_refused_picture_does_not_make_the_model_blind(world, telegram):
    world.model.respond = lambda body: Error(400, "Invalid image") if b"broken" in images(body) else "Red."
    assert "refused this picture" in (await send_photo(telegram, b"broken")).text
    await send_photo(telegram, b"whole")
    assert images(world.model.requests[-1]) == [b"whole"] and "I see" not in str(telegram.texts())


async def test_a_server_that_drops_pictures_in_silence_is_found_out(world, telegram):
    world.model.background["description"] = "NO IMAGE"
    await send_photo(telegram, b"first")
    assert "[Picture attached]" in str(world.model.requests[0])
    await telegram.until(lambda: "written without your picture" in telegram.texts()[-1])
    assert "cannot see pictures" in (await send_photo(telegram, b"second")).text


async def test_a_model_without_tools_gets_the_picture_for_follow_ups_and_the_text_routes_get_words(world):
    world.model.background["description"] = "A grey heron."
    async with running(world, model={"tools": "off"}) as telegram:
        await send_photo(telegram, b"photo")
        await answer_to(telegram, "What colour is it?")
        await answer_to(telegram, "Where does it live?")
    assert [images(body) for body in world.model.requests] == [[b"photo"]] * 3
    assert "A grey heron." in str(world.model.requests[-1])
