"""The real command is killed with `kill -9`, and the next start finishes its work."""

import asyncio
from collections import Counter

import pytest

from tests.bot.conftest import TWO_HOPS, running, self_ask
from tests.faults.conftest import answers, parrot, question_of
from tests.servers.model import Hang

pytestmark = pytest.mark.slow

PLAN = "#E1 = search[Skerry Light]\n#E2 = LLM[Who built it? #E1]\n#E3 = search[#E2 born]"


def model(body):
    instructions = body["messages"][0]["content"]
    if question_of(body) == "And after that?":
        return "Second."
    if "Write a short plan" in instructions:
        return PLAN
    return "Maren Holt" if "answer alone" in instructions else self_ask(body)


@pytest.mark.parametrize(("strategy", "calls", "messages"), [("selfask", 10, 4), ("rewoo", 6, 4)])
async def test_a_turn_that_is_killed_at_every_request_ends_as_if_it_never_was(world, start, strategy, calls, messages):
    seen, served, held = set(), Counter(), asyncio.Event()

    async def hold_what_is_new(request):
        key = request.path_qs, await request.read()
        if request.path.startswith("/bot") and not request.path.endswith(("sendMessage", "editMessageText")):
            return
        if request.path in ("/v1/models", "/props", "/api/ps"):  # Each start asks what the model can take.
            return
        if key not in seen or held.is_set():
            seen.add(key)
            held.set()
            await asyncio.Event().wait()
        if not request.path.startswith("/bot"):
            served[key] += 1

    for host in world.hosts.values():
        host.intercept = hold_what_is_new
    world.model.respond, world.model.background["title"] = model, "A lighthouse"
    world.telegram.send(f"/{strategy} {TWO_HOPS}")
    world.telegram.send("And after that?")
    kills = 0
    while len(answers(world.telegram)) < 2:
        process = await start()
        await world.until(lambda: held.is_set() or len(answers(world.telegram)) == 2, 60)
        # What was served before the hold gets time to be stored: only a call in flight may be repeated.
        await asyncio.sleep(0.3)
        await process.kill()
        held.clear()
        kills += 1

    first, second = answers(world.telegram)
    assert first.startswith("Its builder, Maren Holt, came from Bergen.") and second == "Second."
    assert kills > len(served) >= calls
    assert set(served.values()) == {1}
    assert len(world.telegram.texts()) == messages


@pytest.mark.parametrize("arrived", [1, 2])
async def test_a_paste_whose_parts_come_before_and_after_a_kill_is_one_question(world, start, arrived):
    parts = ["/chat " + "alpha " * 600, "bravo " * 600, "charlie"]
    first = [world.telegram.send(part) for part in parts[:arrived]]
    process = await start()
    await world.until(lambda: not world.telegram.pending, 60)
    await process.kill()
    for part in parts[arrived:]:
        world.telegram.send(part, date=first[0]["message"]["date"] + 1)
    world.telegram.redeliver(first[-1])

    await start()
    await world.until(lambda: answers(world.telegram), 60)
    (prompt,) = world.model.prompts
    assert [prompt.count(word) for word in ("alpha", "bravo", "charlie")] == [600, 600, 1]


async def test_the_rest_of_a_paste_is_waited_for_while_telegram_is_slow_to_hand_it_over(world, start):
    first = world.telegram.send("alpha " * 600)
    process = await start()
    await world.until(lambda: not world.telegram.pending, 60)
    await process.kill()
    world.telegram.send("bravo", date=first["message"]["date"])
    world.telegram.fail("getUpdates", 429, "Too Many Requests: retry after 3", retry_after=3)

    await start()
    await world.until(lambda: answers(world.telegram), 60)
    assert "alpha" in world.model.prompts[0] and "bravo" in world.model.prompts[0]


async def test_a_question_that_kills_the_process_is_given_up_and_others_are_not(world, start):
    (world.folder / "poison.py").write_text(
        "import asyncio, os, askhop\n"
        "async def run(question, ctx):\n    await asyncio.sleep(0.3)\n    os.kill(os.getpid(), 9)\n"
        "POISON = askhop.Strategy('poison', 'Poison', run)\n"
    )
    world.configure(extend={"modules": ["poison.py"]})
    slow = Hang(then="Innocent.")
    world.model.respond = lambda body: slow if question_of(body) == "Bystander" else parrot(body)
    world.telegram.send("/poison Boom")
    world.telegram.send("Next")
    world.telegram.send("Bystander", user=2)
    for _ in range(2):
        assert await (await start()).end() == -9
    slow.release.set()
    for _ in range(2):
        assert await (await start()).end() == -9

    await start()
    await world.until(lambda: len(answers(world.telegram)) == 3, 60)
    given_up, after = answers(world.telegram, 1)
    assert "given it up" in given_up and after == "Re: Next"
    assert answers(world.telegram, 2) == ["Innocent."]


async def test_a_file_whose_reading_never_survives_is_given_up(world, start):
    def fetches():
        return sum(method == "getFile" for method, *_ in world.telegram.calls)

    world.telegram.hang("getFile", times=4)
    world.telegram.send_file("notes.txt", b"Notes")
    for tries in range(1, 5):
        process = await start()
        await world.until(lambda tries=tries: fetches() == tries, 60)
        await process.kill()
    await start()
    assert "given it up" in (await world.until(lambda: answers(world.telegram), 60))[0]
    assert fetches() == 4


async def test_a_turn_is_finished_after_an_upgrade_that_changes_its_prompts(world, start):
    world.model.script(self_ask, self_ask, Hang())
    world.model.respond = self_ask
    world.telegram.send(f"/selfask {TWO_HOPS}")
    process = await start()
    await world.until(lambda: len(world.model.requests) == 3 and "Maren" in "".join(world.telegram.texts()), 60)
    await asyncio.sleep(0.3)
    await process.kill()
    (world.folder / "examples.txt").write_text("Question: Say hi.\nSo the final answer is: Hi.")

    async with running(world, extend={"selfask_examples": "examples.txt"}) as telegram:
        await telegram.until(lambda: answers(telegram))
    assert "came from Bergen" in answers(telegram)[0] and len(telegram.messages) == 3
    assert any("Say hi." in prompt for prompt in world.model.prompts)
    assert world.search.queries.count("Who built Skerry Light?") == 1
