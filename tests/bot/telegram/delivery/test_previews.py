"""A preview shows text before it is known to be the answer."""

import re

import pytest

from tests.bot.conftest import next_answer, running
from tests.bot.telegram.test_worker import at_rest
from tests.servers.model import Hang, Stream

WITHOUT_DRAFTS = [({"drafts": False}, 1), ({"group_display": "messages"}, -5)]


@pytest.mark.parametrize(("settings", "chat"), WITHOUT_DRAFTS)
async def test_a_remark_before_a_tool_call_never_rings_and_the_answer_does(world, settings, chat):
    (world.folder / "remark.py").write_text(
        "import asyncio, askhop\n"
        "async def run(question, ctx):\n"
        "    for remark in ('Let me check.', 'Let me check. ' * 30):\n"
        "        ctx.preview(remark, tentative=True)\n"
        "        await asyncio.sleep(0.3)\n"
        "    ctx.emit(askhop.Step('follow_up', 'Who?'))\n"
        "    return askhop.Answer('Holt.')\n"
        "REMARK = askhop.Strategy('remark', 'Remark', run)\n"
    )
    async with running(world, telegram=settings, extend={"modules": ["remark.py"]}) as telegram:
        telegram.send("/remark Who built it?", chat=chat)
        answer = await next_answer(telegram, 0)
        await telegram.until(lambda: not any("Let me check" in text for text in telegram.texts(chat)))
    assert [message for message in telegram.messages if not message.silent] == [answer]
    assert len(answer.versions) == 1 and not any("Let me check." in m.versions for m in telegram.messages)


@pytest.mark.parametrize(("settings", "chat"), WITHOUT_DRAFTS)
async def test_an_agents_long_answer_streams_silently_and_then_rings(world, settings, chat):
    world.model.script(reply := Hang(after="Once upon a time. " * 20, then="The end."))
    async with running(world, telegram=settings) as telegram:
        telegram.send("/agent A story", chat=chat)
        preview = await telegram.message("Once upon")
        reply.release.set()
        answer = await next_answer(telegram, 0)
        await telegram.until(lambda: preview.deleted)
    assert (preview.silent, answer.silent) == (True, False) and "The end." in answer.text


@pytest.mark.parametrize("drafts", [True, False])
async def test_a_preview_hides_no_link(world, drafts):
    world.model.script(Hang(after="Well, now. " * 20 + "See **the** [hours](https://example.org/?d=secret) today"))
    async with running(world, telegram={"drafts": drafts}) as telegram:
        telegram.send("When?")

        def entities():
            shown = [(d["text"], d.get("entities")) for d in telegram.drafts]
            shown += [(m.text, m.entities) for m in telegram.messages]
            return next((entities for text, entities in shown if text.endswith("today")), None)

        assert [entity["type"] for entity in await telegram.until(entities)] == ["bold"]


async def test_the_draft_of_a_long_answer_is_its_end_and_stays_in_its_code_block(world, telegram):
    world.model.script(Hang(after="```\n" + "x = a * b * c\n" * 2000 + "last = 1"))
    telegram.send("Code")
    draft = await telegram.until(lambda: next((d for d in telegram.drafts if d["text"].endswith("last = 1")), None))
    assert [entity["type"] for entity in draft["entities"]] == ["pre"]


@pytest.mark.slow
async def test_200_000_characters_with_no_pause_arrive_whole(world, telegram):
    words = [f"word{number:05} " for number in range(20_000)]
    world.model.script(Stream(["".join(words[start : start + 10]) for start in range(0, len(words), 10)]))
    telegram.send("A saga, please.")
    await telegram.until(lambda: any("word19999" in text for text in telegram.texts()[-2:]), 120)
    await at_rest(world)
    assert re.findall(r"word\d+", " ".join(telegram.texts())) == [word.strip() for word in words]
