"""Each service fails in each way and comes back, under one real process."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.bot.conftest import TWO_HOPS, answer_to, next_answer, self_ask
from tests.faults.conftest import answers, parrot
from tests.servers.model import Hang

pytestmark = pytest.mark.slow

FAULTS = "down", "hang", 429, 500, 502


@asynccontextmanager
async def failing(host, fault):
    async def intercept(request):
        if fault == "hang":
            await asyncio.Event().wait()
        if fault == 502:
            return web.Response(status=502, text="<h1>Bad Gateway</h1>", content_type="text/html")
        wait = {"parameters": {"retry_after": 1}} if fault == 429 else {}
        return web.json_response({"ok": False, "error_code": fault, "description": "Later"} | wait, status=fault)

    host.intercept = intercept
    try:
        if fault == "down":
            async with host.down():
                yield
        else:
            await host.restart()
            yield
    finally:
        host.intercept = None
    await host.restart()


async def test_questions_from_before_and_during_an_outage_of_telegram_are_answered_once_and_in_order(world, start):
    world.model.respond = parrot
    process, expected = await start(), []
    for fault in FAULTS:
        world.model.script(thinking := Hang(then=f"Before {fault}"))
        world.telegram.send("Think")
        await world.until(lambda: world.model.open, 60)
        async with failing(world.hosts["telegram"], fault):
            thinking.release.set()
            world.telegram.send(f"During {fault}")
            await asyncio.sleep(0.7)
            assert answers(world.telegram) == expected
        expected += [f"Before {fault}", f"Re: During {fault}"]
        await world.until(lambda wanted=expected: len(answers(world.telegram)) == len(wanted))
    assert answers(world.telegram) == expected
    assert len(world.model.requests) == len(expected) and "Traceback" not in process.log


async def test_an_outage_of_the_model_is_named_and_retry_works_once_it_is_over(world, start):
    world.configure(model={"timeout": 3})
    world.model.respond = parrot
    process, telegram = await start(), world.telegram
    await world.until(lambda: "is running" in process.log, 60)
    causes = "cannot be reached", "sent nothing", "overloaded", "overloaded", "overloaded"
    for fault, cause in zip(FAULTS, causes, strict=True):
        async with failing(world.hosts["model"], fault):
            failure = await answer_to(telegram, f"During {fault}")
        assert cause in failure.text
        telegram.press(failure, "Retry")
        assert (await next_answer(telegram, len(telegram.messages))).text.startswith(f"Re: During {fault}")
    assert "Traceback" not in process.log


async def test_without_search_an_answer_is_unverified_and_with_it_back_the_next_has_sources(world, start):
    world.configure(search={"timeout": 1})
    world.model.respond = lambda body: self_ask(body).replace("Who built", f"Round {nonce}. Who built")
    process = await start()
    await world.until(lambda: "is running" in process.log, 60)
    for fault in FAULTS:
        # Results are cached, so each round searches for something new.
        nonce = fault
        async with failing(world.hosts["search"], fault):
            without = await answer_to(world.telegram, f"/selfask Round {fault}. {TWO_HOPS}")
        assert "nverified" in without.text and "Sources" not in without.text
        assert "Sources" in (await answer_to(world.telegram, f"/selfask Round {fault}. {TWO_HOPS}")).text
    assert "Traceback" not in process.log
