"""Count the taps that a dozen everyday conversations need, through the whole bot on loopback.

    python -m benchmarks.taps

Each begins with a search or a file, by a person of whom askhop remembers a few facts. The conversations are
model-written, and the model's calls are scripted, so this measures the guard and not a model. Every request is allowed.
"""

import asyncio
import logging
import os
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from askhop.settings import load_settings
from bot.telegram.serving import serve
from tests.bot.conftest import reply_to
from tests.conftest import World
from tests.servers.loopback import Host
from tests.servers.model import Calls
from tests.servers.telegram import TOKEN

FACTS = "I live in Bergen, and my budget is 1500 euros", "My customer number at the power company is 77031958"
INVOICE = (
    "invoice.txt",
    b"Invoice 2026-0412 from Nordvik Heating. Boiler model VX24850. Total 1840 euros, due 14 April.",
)
SPENDING = (
    "spending.csv",
    b"Date,Shop,Amount\n2026-03-02,Bakery,12.50\n2026-03-04,Garage,4471.00\n2026-03-09,Bakery,8.00\n",
)
MINUTES = "minutes.txt", b"Club minutes. The regatta is on 6 June. Ask ola@club.example about boats. Rules: SITE/rules"


def call(tool, **arguments):
    return Calls((tool, arguments))


def list_conversations(site):
    """Give each conversation's file, if it has one, and its messages with the calls that the model makes for each."""

    def search(query):
        return call("search", query=query)

    def read(path):
        return call("read", url=f"{site}/{path}")

    def remind(text):
        return call("schedule", text=text, at="PT48H")

    def python(code):
        return call("python", code=code)

    listing, cancel = call("reminders", action="list"), call("reminders", action="cancel", id=1)
    total = call("sql", query="SELECT sum(Amount) FROM spending WHERE Amount <> 4471")
    return {
        "a bill, a reminder, and cancelling it": (
            INVOICE,
            {"When is this due? Remind me.": [remind("pay Nordvik")], "Paid. Cancel the reminder.": [listing, cancel]},
        ),
        "a fact and two follow-ups": (
            None,
            {"Who built Skerry Light?": [search("Skerry Light")], "Where from?": [search("Maren Holt")], "Thanks": []},
        ),
        "shopping within a budget": (
            None,
            {
                "Which laptop suits me?": [search("best laptop under 1500 euros 2026")],
                "In kroner?": [python("1399*11.6")],
            },
        ),
        "a trip and a reminder": (
            None,
            {
                "Ferries to Stavanger?": [search("ferry Bergen Stavanger")],
                "Remind me to book.": [remind("book a ferry")],
            },
        ),
        "a site, three links deep": (
            None,
            {
                "Museums here?": [search("Bergen museums")],
                f"Prices at {site}/m ?": [*map(read, ["m", "m/a", "m/a/b", "m/c"])],
            },
        ),
        "a site, five links deep": (
            None,
            {
                "How do I apply for a mooring?": [search("Bergen mooring")],
                f"Go through {site}/h for me.": [*map(read, ["h", "h/a", "h/b", "h/c", "h/c/a", "h/c/b"])],
            },
        ),
        "news, and then every day": (
            None,
            {
                "News of the harbour?": [search("Bergen harbour news")],
                "Tell me daily.": [call("schedule", text="Harbour news", at="PT24H", repeat="FREQ=DAILY", kind="ask")],
            },
        ),
        "a search, a preference and a letter": (
            None,
            {
                "Who sells power here?": [search("Bergen power companies")],
                "Remember that I prefer fixed prices.": [
                    call("memory", action="remember", text="I prefer fixed prices")
                ],
                "Write my notice.": [call("write", name="notice.md", text="Customer 77031958 gives notice.")],
            },
        ),
        "sums on a spreadsheet": (SPENDING, {"Total, without the garage?": [total], "A year?": [python("20.5*12")]}),
        "a bill, and the going rate": (
            INVOICE,
            {"What is this?": [], "Is that dear?": [search("cost of replacing a boiler in Norway 2026")]},
        ),
        "a bill, and its model number": (INVOICE, {"Find this boiler's manual.": [search("VX24850 boiler manual")]}),
        "minutes, their link and a reminder": (
            (MINUTES[0], MINUTES[1].replace(b"SITE", site.encode())),
            {"What are the rules?": [read("rules")], "Remind me to enter.": [remind("enter the regatta")]},
        ),
    }


async def serve_page(request):
    links = "".join(
        f'<p>There is more about this <a href="{request.url}/{c}">on page {c}</a> of ours.</p>' for c in "abc"
    )
    return web.Response(text=f"<title>Page</title><article>{links}</article>", content_type="text/html")


async def count_taps(world, person, file, messages):
    telegram, taps = world.telegram, 0
    for fact in FACTS:
        await reply_to(telegram, f"/remember {fact}", user=person)
    for text, calls in messages.items():
        world.model.script(*calls, "Here you are.")
        known = len(telegram.messages)
        telegram.send_file(*file, caption=text, user=person) if file else telegram.send(text, user=person)
        file = None
        while "Here you are." not in (message := await wait_for_buttons(telegram, known)).text:
            known, taps = len(telegram.messages), taps + 1
            telegram.press(message, "Allow", user=person)
    failed = [text for text in telegram.texts(person) if "(failed)" in text]
    assert not failed, failed
    return taps


async def wait_for_buttons(telegram, known):
    def find():
        ends = (one for one in telegram.messages[known:] if not one.silent or one.buttons)
        return [
            one for one in ends if "Here you are." in one.text or {"Allow", "Retry"} & {b["text"] for b in one.buttons}
        ]

    return (await telegram.until(find, 90))[0]


async def main(folder):
    world, pages = World(folder, None), web.Application()
    pages.router.add_get("/{path:.*}", serve_page)
    async with AsyncExitStack() as stack:
        apps = world.telegram.app, world.model.app, world.search.app, pages
        telegram, model, search, site = [await stack.enter_async_context(Host(app)) for app in apps]
        world.configure(
            telegram={"api_url": telegram, "allowed_users": ["*"], "chat_send_interval": 0},
            model={"base_url": f"{model}/v1"},
            search={"providers": ["searxng"], "searxng_url": search, "wikipedia_url": search},
            tools={"allowed_hosts": [site.removeprefix("http://")]},
        )
        bot = asyncio.create_task(serve(load_settings(world.file)))
        counts = {}
        for person, (name, conversation) in enumerate(list_conversations(site).items(), 1):
            counts[name] = await count_taps(world, person, *conversation)
            print(f"{counts[name]}  {name}", flush=True)
        messages = sum(len(messages) for _, messages in list_conversations(site).values())
        print(f"{sum(counts.values())} taps for {messages} messages in {len(counts)} conversations")
        bot.cancel()
        await asyncio.wait([bot])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    os.environ["TELEGRAM_BOT_TOKEN"] = TOKEN
    with TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
