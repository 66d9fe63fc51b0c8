"""These tests use the page in Chromium, which must be on PATH."""

import json
import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import async_playwright, expect

from askhop.runtime.storage import open_storage
from tests.acting_tools import done
from tests.bot.conftest import running
from tests.bot.web.conftest import get_link, store_conversations
from tests.servers.model import Calls, Hang

pytestmark = pytest.mark.browser

BUILT = "It was built by Maren Holt in 1871."


@pytest.fixture
async def page(address):
    """A page that may log no error, break no rule of the security policy, and fetch nothing from elsewhere."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH."
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        page, faults = await (await browser.new_context()).new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        yield page
        await browser.close()
    assert faults == []


async def sign_in(page, telegram):
    await page.goto(await get_link(telegram))
    await page.get_by_role("button", name="Sign in as").click()
    await expect(page.get_by_role("heading", name="What would you like to know?")).to_be_visible()


async def ask(page, question):
    await page.get_by_label("Your question").fill(question)
    await page.keyboard.press("Enter")


@pytest.mark.parametrize("width", [390, 1280])
async def test_a_conversation_is_found_continued_and_deleted(world, page, width):
    exchanges = [(f"Question {n}", f"Answer {n}.") for n in range(200)]
    exchanges[17] = "Coastal trip", "Visit the lighthouse at Skerry."
    async with open_storage(world.prepare()) as database:
        await store_conversations(database, exchanges)
    await page.set_viewport_size({"width": width, "height": 800})
    async with running(world) as telegram:
        await sign_in(page, telegram)
        if width == 390:
            await page.get_by_role("button", name="Your conversations").click()
        await page.get_by_role("searchbox").fill("lighthouses")
        await page.keyboard.press("Enter")
        await page.get_by_role("link", name="Coastal trip").click()
        await expect(page.locator(".answer")).to_have_text("Visit the lighthouse at Skerry.")
        turn = page.get_by_role("article").last

        world.model.background["judge"] = json.dumps({"claims": [{"id": 1, "verdict": "supported", "quotes": [BUILT]}]})
        world.model.script(Calls(("search", {"query": "Skerry Light"})), "Maren Holt built it [1].")
        await ask(page, "Who built it?")
        await turn.locator(".claim").first.click()
        evidence = page.get_by_role("complementary", name="Evidence")
        await expect(evidence.locator("mark")).to_have_text(BUILT)
        await expect(evidence).to_contain_text("Skerry Light is a lighthouse.")
        await page.keyboard.press("Escape")

        reply = Hang(after="The table is", then=" booked.")
        world.model.script(Calls(("ask_first", {"table": "window"})), reply)
        file = {"name": "plan.txt", "mimeType": "text/plain", "buffer": b"We dine at the window."}
        await page.get_by_label("Attach files").set_input_files(file)
        await ask(page, "Book what the plan says.")
        await expect(turn.get_by_role("region", name="May I run ask_first")).to_contain_text("window")
        assert "We dine at the window." in world.model.prompts[-1] and not done()
        await page.get_by_role("button", name="Allow").click()
        await expect(turn.locator(".answer")).to_have_text("The table is")

        await page.get_by_label("Your question").fill("Half a thought")
        await page.reload()
        await expect(turn.locator(".answer")).to_have_text("The table is")
        await expect(page.get_by_label("Your question")).to_have_value("Half a thought")
        reply.release.set()
        await expect(turn.locator(".answer")).to_contain_text("The table is booked.")
        await expect(turn.get_by_role("link", name="plan.txt")).to_be_visible()
        assert done() == ["window"] and len(world.model.requests) == 4
        assert await page.locator("#main").evaluate("main => main.scrollWidth <= main.clientWidth")

        conversation = page.url
        await page.get_by_role("button", name="Rename, export or delete").click()
        await page.locator("#menu").get_by_role("button", name="Delete").click()
        await page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        await expect(page.locator("#toast")).to_have_text("Deleted.")
        assert (await page.goto(conversation)).status == 404


async def test_a_question_that_cannot_be_sent_is_kept_and_an_answer_outlasts_a_restart(world, page):
    world.model.script(Hang(after="Half"), "Whole.")
    async with running(world) as telegram:
        await sign_in(page, telegram)
        await ask(page, "First?")
        await expect(page.locator(".answer")).to_have_text("Half")
    await ask(page, "Second?")
    await expect(page.locator("#toast")).to_contain_text("cannot be reached")
    async with running(world):
        await expect(page.locator(".answer")).to_have_text("Whole.")
        await expect(page.get_by_label("Your question")).to_have_value("Second?")


async def test_another_server_on_the_same_host_is_sent_no_session(world, page):
    received = []

    async def record(request):
        received.append(set(request.cookies))
        return web.Response(text="Another program")

    other = web.Application()
    other.router.add_get("/{path:.*}", record)
    async with running(world) as telegram, TestServer(other) as server:
        await sign_in(page, telegram)
        tab = await page.context.new_page()
        for path in ("/", "/history"):
            await tab.goto(str(server.make_url(path)))
        assert (await page.reload()).status == 200
    assert set().union(*received) == {"askhop-zone"}
