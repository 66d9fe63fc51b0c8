"""These tests cover /auto's footer, /compare, "Try another way", Continue and correcting a step."""

import asyncio
import re

import pytest

from memory import schema, turns
from tests import acting_tools
from tests.bot.conftest import TWO_HOPS, agent_model, answer_to, next_answer, reply_to, running, self_ask, tool_results
from tests.bot.telegram.test_worker import stored
from tests.servers.model import Calls, Hang, Stream


async def pressed(telegram, message, label):
    known = len(telegram.messages)
    telegram.press(message, label)
    return await next_answer(telegram, known)


async def test_the_footer_says_which_way_auto_took_and_a_step_folds_its_quote(world):
    world.model.script("Kind: factual question")
    world.model.respond = self_ask
    async with running(world, model={"tools": "off"}) as telegram:
        assert "Auto → Self-Ask · 2 steps" in (await answer_to(telegram, f"/auto {TWO_HOPS}")).text
    step = telegram.messages[0]
    [quote] = [entity for entity in step.entities if entity["type"] == "expandable_blockquote"]
    assert step.text[quote["offset"] :] == "It was built by Maren Holt in 1871."


async def test_try_another_way_moves_on_each_time_and_hides_the_earlier_answer(world, telegram):
    world.model.script("A first guess.")
    first = await answer_to(telegram, "/agent Why?")
    second = await pressed(telegram, first, "Try another way")
    third = await pressed(telegram, second, "Try another way")
    assert ("Self-Ask" in second.text, "Reflection" in third.text, third.reply_to) == (True, True, first.reply_to)
    assert not any("first guess" in prompt for prompt in world.model.prompts)


async def test_compare_runs_side_by_side_and_says_whether_they_agree(world, telegram):
    both = asyncio.Barrier(2)

    async def respond(body):
        if body["messages"][0]["content"].startswith("Compare the answers"):
            return f"**Agree on:** A city.\nDiffer on: {'Chat says Oslo.' if 'Oslo' in city else 'None.'}\nVerdict: yes"
        await both.wait()
        return "Reasoning: It is known.\nAnswer: In Bergen." if "Reasoning:" in body["messages"][0]["content"] else city

    world.model.respond, city = respond, "It was Bergen."
    answer = await answer_to(telegram, "/compare chat, cot Where was she born?")
    assert answer.text.startswith("They agree.\n\nChat · ")
    assert answer.text.count(" tokens") == 2 and "In Bergen." in answer.text
    assert "They agree on: A city." in answer.text and "differ" not in answer.text

    city = "It was Oslo."
    answer = await answer_to(telegram, "/compare cot chat")
    assert answer.text.startswith("They do not all agree.")
    assert "It was Oslo.\n\nThey agree on: A city.\n\nThey differ on: Chat says Oslo." in answer.text
    contestants = [prompt for prompt in world.model.prompts if not prompt.startswith("Compare")]
    assert all(prompt.endswith("Where was she born?") and "Bergen" not in prompt for prompt in contestants)


async def test_a_capable_model_decides_whether_answers_with_the_same_names_agree(world, telegram):
    def respond(body):
        if (instructions := body["messages"][0]["content"]).startswith("Compare the answers"):
            return "Agree on: none\nDiffer on: Chat says that it is not.\nVerdict: no"
        return "Reasoning: Known.\nAnswer: It is in Norway." if "Reasoning:" in instructions else "It is not in Norway."

    world.model.respond = respond
    assert (await answer_to(telegram, "/compare chat cot Where is it?")).text.startswith("They do not all agree.")


@pytest.mark.parametrize("abstention", ["I don't know.", "That is beyond me: ask in Oslo."])
async def test_an_abstention_is_no_vote(world, telegram, abstention):
    def respond(body):
        if (instructions := body["messages"][0]["content"]).startswith("Compare the answers"):
            return f"Abstain: {'Chat' if abstention in str(body) else 'none'}\nAgree on: Bergen.\nVerdict: yes"
        return (
            "Reasoning: Known.\nAnswer: In Bergen." if "Reasoning:" in instructions or "tools" in body else abstention
        )

    world.model.respond = respond
    answer = await answer_to(telegram, "/compare chat cot agent Where was she born?")
    assert answer.text.startswith("Those that answered agree. No answer from: Chat.") and abstention in answer.text


async def test_a_capable_model_decides_who_abstains(world, telegram):
    def respond(body):
        if (instructions := body["messages"][0]["content"]).startswith("Compare the answers"):
            return "Abstain: none\nAgree on: It is not named.\nVerdict: yes"
        answer = "The text does not name the winner."
        return f"Reasoning: Read.\nAnswer: {answer}" if "Reasoning:" in instructions else answer

    world.model.respond = respond
    assert (await answer_to(telegram, "/compare chat cot Is the winner named?")).text.startswith("They agree.")


async def test_compare_needs_a_question_and_two_or_three_strategies(telegram):
    for text in ("/compare", "/compare chat cot react o1 Why?"):
        assert "two or three" in (await reply_to(telegram, text)).text


async def test_a_reply_to_a_step_reruns_from_it_without_paying_for_earlier_steps(world, telegram):
    world.model.respond = self_ask
    await answer_to(telegram, f"/selfask {TWO_HOPS}")
    reply = await answer_to(telegram, "No, in Tromsø.", reply_to=telegram.messages[1])
    paid, known = len(world.model.requests), len(telegram.messages)
    world.model.script("So the final answer is: Tromsø", "She came from Tromsø.")
    answer = await pressed(telegram, reply, "Rerun from this step")

    assert len(world.model.requests) == paid + 2
    assert world.model.prompts[paid].endswith("Intermediate answer: No, in Tromsø.")
    assert telegram.messages[known].text == telegram.messages[0].text
    assert telegram.messages[known + 1].text.endswith("No, in Tromsø. [2] (corrected)")
    assert answer.text.startswith("She came from Tromsø. [2]") and "2 Your correction" in answer.text
    exported = (await reply_to(telegram, "/export")).document[1].decode()
    assert "came from Bergen" in exported and "came from Tromsø" in exported


async def test_a_react_step_can_be_corrected_and_a_reply_to_an_answer_offers_no_rerun(world, telegram):
    world.model.script("Thought: Look.\nAction: search\nAction Input: Skerry Light", "Final Answer: Holt.")
    answer = await answer_to(telegram, "/react Who built it?")
    assert not any("Rerun" in button["text"] for button in (await answer_to(telegram, "Hm", reply_to=answer)).buttons)
    reply = await answer_to(telegram, "It was Ida Berg.", reply_to=telegram.messages[0])
    paid = len(world.model.requests)
    await pressed(telegram, reply, "Rerun from this step")
    assert [prompt[-32:] for prompt in world.model.prompts[paid:]] == ["Your correction\nIt was Ida Berg."]


async def test_a_correction_is_offered_at_no_cost_and_a_question_about_a_step_is_answered(world, telegram):
    world.model.respond = agent_model
    await answer_to(telegram, f"/agent {TWO_HOPS}")
    step, paid, world.model.respond = telegram.messages[1], len(world.model.requests), lambda _: "Because."
    offer = await reply_to(telegram, "No, in Tromsø.", reply_to=step)
    assert [button["text"] for button in offer.buttons] == ["Rerun from this step", "Just answer it"]
    assert len(world.model.requests) == paid
    assert (await pressed(telegram, offer, "Just answer it")).text.startswith("Because.")
    assert "In Bergen." in world.model.prompts[-1] and world.model.prompts[-1].endswith("No, in Tromsø.")
    for question in ("Is that in Norway?", "explain this", "这是为什么", "почему так"):
        answer = await answer_to(telegram, question, reply_to=step)
        assert answer.text.startswith("Because.") and "Rerun" in answer.buttons[-1]["text"]


async def test_a_step_can_be_corrected_while_its_turn_runs_and_the_correction_edited(world, telegram):
    world.model.script(agent_model, agent_model, last := Hang(then="From Bergen."))
    telegram.send(f"/agent {TWO_HOPS}")
    await telegram.until(lambda: len(world.model.requests) == 3 and len(telegram.messages) == 2)
    correction = telegram.send("In Tromso.", reply_to=telegram.messages[1])
    offer = await telegram.message("step's result")
    telegram.edit(correction, "In Tromsø.")
    telegram.press(offer, "Rerun")
    await telegram.until(lambda: any("still on its way" in toast for toast in telegram.toasts))
    last.release.set()
    await next_answer(telegram, 3)
    await pressed(telegram, offer, "Rerun")
    assert "Tromsø" in tool_results(world.model.requests[3])[1]


async def stored_turns(world):
    async with world.app() as app, app.database.read() as db:
        return await turns.fetch(db, schema.turns.select().filter_by(conversation_id=1).order_by("id"))


async def test_a_rerun_keeps_its_originals_time_and_zone_and_a_retry_gets_the_present_ones(world, telegram):
    world.model.respond = self_ask
    await reply_to(telegram, "/settings Tokyo")
    answer = await answer_to(telegram, f"/selfask {TWO_HOPS}")
    reply = await answer_to(telegram, "No, in Tromsø.", reply_to=telegram.messages[2])
    await reply_to(telegram, "/settings Lima")
    await pressed(telegram, reply, "Rerun from this step")
    await pressed(telegram, answer, "Retry")

    original, _, rerun, retry = await stored_turns(world)
    assert (rerun.asked_at, rerun.options.zone) == (original.asked_at, "Asia/Tokyo")
    assert rerun.local_time.tzname() == "JST"
    assert retry.asked_at > original.asked_at and retry.options.zone == "America/Lima"


async def test_words_stay_their_speakers_when_someone_else_taps_retry(world, telegram):
    answer = await answer_to(telegram, "/chat I live at 4 Quay Lane", chat=-5)
    known = len(telegram.messages)
    telegram.press(answer, "Retry", user=2)
    await next_answer(telegram, known)

    first, second = await stored_turns(world)
    assert (second.speaker, second.asker, second.options.extract_facts) == (first.speaker, "2", False)
    # A retry is told the present time, which may be the next minute.
    asked, retried = (re.sub(r"\(Local time: .*?\)", "", prompt) for prompt in world.model.prompts)
    assert retried == asked


async def test_an_agents_step_can_be_corrected_without_paying_for_earlier_ones(world, telegram):
    world.model.respond = agent_model
    await answer_to(telegram, f"/agent {TWO_HOPS}")
    reply = await answer_to(telegram, "No, in Tromsø.", reply_to=telegram.messages[1])
    paid = len(world.model.requests)
    await pressed(telegram, reply, "Rerun from this step")
    [request] = world.model.requests[paid:]
    assert "Tromsø" in tool_results(request)[1] and "Bergen" not in tool_results(request)[1]


async def test_the_other_ways_after_the_agent_are_not_its_own_loop_again(world, telegram):
    world.model.script(Calls(("search", {"query": "Bergen"})), "A first guess.")
    second = await pressed(telegram, await answer_to(telegram, "/auto Why?"), "Try another way")
    assert "Self-Ask" in second.text and "Reflect" in (await pressed(telegram, second, "Try another way")).text


async def test_continue_gets_the_rest_with_its_sources_even_later_and_only_once(world, telegram):
    world.model.script(agent_model, agent_model, Stream(["She came from Bergen [2], and"], finish="length"))
    cut = await answer_to(telegram, f"/agent {TWO_HOPS}")
    await answer_to(telegram, "/new Something unrelated")

    def rest(body):
        number = re.search(r"\[(\d)\] Skerry Light", str(body["messages"]))[1]
        return Stream([f"built it in 1871 [{number}]. Then"], finish="length")

    world.model.script(rest, "she rested.")
    second = await pressed(telegram, cut, "Continue")
    _, asked, *_, found, so_far, _ = (message["content"] for message in world.model.requests[-1]["messages"])
    assert asked.endswith(TWO_HOPS) and "died in 1902" in found and so_far.startswith("She came from Bergen [")
    assert "unrelated" not in world.model.prompts[-1]
    assert second.text.startswith("built it in 1871 [1]. Then") and "Sources: 1 Skerry Light" in second.text
    assert second.reply_to == cut.id

    telegram.press(cut, "Continue")
    third = await pressed(telegram, second, "Continue")
    assert re.search(r"(?s)She came from Bergen .*built it .* Then", world.model.prompts[-1])
    assert [button["text"] for button in third.buttons] == ["Retry"] and len(world.model.requests) == 6


async def test_an_answer_that_states_a_forgotten_fact_is_not_continued(world, telegram):
    fact = await reply_to(telegram, "/remember I keep a quokka")
    world.model.script(Stream(["Your quokka"], finish="length"))
    cut = await answer_to(telegram, "A story")
    telegram.press(fact, "Undo")
    await world.until(lambda: stored(world, "SELECT 1 FROM turns WHERE hidden_from_model"))
    telegram.press(cut, "Continue")
    await answer_to(telegram, "Hello")
    assert len(world.model.requests) == 2 and "quokka" not in world.model.prompts[-1]


@pytest.mark.parametrize("retries", [1, 2])
async def test_what_a_retried_turn_did_is_still_known_later(world, retries):
    world.model.script(Calls(("book", {"table": "oak"})), "Done.")
    async with running(world, extend={"modules": [acting_tools.__file__]}) as telegram:
        for text in ("Reserve one.", *["/retry"] * retries, "Which did I get?"):
            await answer_to(telegram, text)
    assert tool_results(world.model.requests[-1]) == ["Booked oak."] and acting_tools.done() == ["oak"]
