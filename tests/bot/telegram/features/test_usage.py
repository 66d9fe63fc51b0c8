import pytest

from askhop.runtime.storage import open_storage
from memory import usage
from memory.usage import Spent
from tests.bot.conftest import answer_to, reply_to, running
from tests.bot.telegram.features.test_history import press
from tests.bot.telegram.test_worker import at_rest
from tests.conftest import on_both
from tests.servers.background import NEUTRAL_REPLIES


async def spend(world, asker, *charges):
    async with open_storage(world.prepare()) as database, database.write() as db:
        for charge in charges:
            await usage.add(db, asker, charge)


def offers(telegram, chat=1):
    return [m for m in telegram.messages if m.chat == chat and "daily limit of" in m.text]


async def test_usage_shows_tokens_and_the_operators_price_and_everyones_to_the_owner(world):
    async with running(world, model={"input_price": 1000, "output_price": 1000}) as telegram:
        await answer_to(telegram, "Hello", user=2)
        await at_rest(world)
        tokens = len(world.model.prompts[0].split()) + 1
        for kind, requests in world.model.background_requests.items():
            for request in requests:
                texts = [message["content"] for message in request["messages"]]
                tokens += len(" ".join([*texts, NEUTRAL_REPLIES[kind]]).split())
        theirs, owners = [(await reply_to(telegram, "/usage", user=user)).text for user in (2, 1)]
    assert f"Today: {tokens} tokens, ${tokens / 1000:.4f}" in theirs and "Everyone" not in theirs
    assert f"Daily limit: {tokens} of 3,000,000 tokens used" in theirs
    assert owners.startswith("Your usage\nToday: 0 tokens\n") and f"Everyone's\nToday: {tokens} tokens" in owners


async def test_usage_shows_the_cache_and_what_has_no_price(world):
    await spend(world, "2", Spent("known", 1000, 0.5, 600, 7, 200, discount_tokens=490), Spent("unknown", 50))
    async with running(world) as telegram:
        text = (await reply_to(telegram, "/usage", user=2)).text
    parts = "600 read from the cache, 200 written to the cache, 7 of thinking, 50 with no price"
    assert f"Today: 1,050 tokens, $0.5000 ({parts})\nDaily limit: 560 of" in text


@on_both
async def test_the_default_limit_stops_one_person_and_the_owner_hears_once_and_lifts_it(world):
    await spend(world, "2", Spent("any", 3_000_000))
    async with running(world) as telegram:
        for _ in range(2):
            assert "3,000,000 tokens for today" in (await answer_to(telegram, "Hello", user=2)).text
        assert not world.model.requests
        assert "OK" in (await answer_to(telegram, "Hello")).text
        (offer,) = await telegram.until(lambda: offers(telegram))
        assert offer.text.startswith("2 has reached")
        assert [button["text"] for button in (await reply_to(telegram, "/usage")).buttons] == ["Lift for today: 2"]

        stranger = await answer_to(telegram, "Hello", user=2)
        telegram.press_data(stranger, offer.buttons[0]["callback_data"], user=2)
        assert "tokens for today" in (await answer_to(telegram, "Hello", user=2)).text

        await press(telegram, offer, "Lift for today: 2")
        await telegram.until(lambda: any("has lifted" in text for text in telegram.texts(2)))
        assert "OK" in (await answer_to(telegram, "Hello", user=2)).text
        assert not (await reply_to(telegram, "/usage")).buttons


async def test_yesterdays_button_lifts_nothing(world):
    await spend(world, "1", Spent("any", 3_000_000))
    async with running(world) as telegram:
        await answer_to(telegram, "Hello")
        (offer,) = await telegram.until(lambda: offers(telegram))
        telegram.press_data(offer, "lift:2001-01-01:1")
        await telegram.until(lambda: "That day is over" in offer.text)
        assert "tokens for today" in (await answer_to(telegram, "Hello")).text


async def test_an_owner_who_is_listed_by_name_hears_of_the_limit_for_everyone(world):
    await spend(world, "2", Spent("any", 500))
    async with running(world, telegram={"allowed_users": ["@ada", 2]}, limits={"daily_tokens": 500}) as telegram:
        await reply_to(telegram, "/start", user=7, username="ada")
        await answer_to(telegram, "Hello", user=2)
        (offer,) = await telegram.until(lambda: offers(telegram, 7))
        assert "for everyone" in offer.text


@pytest.mark.parametrize(("discount", "is_answered"), [(0, False), (2_700_000, True)])
async def test_the_limit_counts_tokens_after_their_discount(world, discount, is_answered):
    await spend(world, "2", Spent("any", 4_000_000, discount_tokens=discount))
    async with running(world) as telegram:
        assert ("OK" in (await answer_to(telegram, "Hello", user=2)).text) == is_answered
