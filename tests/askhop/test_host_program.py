"""These tests run `askhop.ask` inside someone else's program."""

import asyncio
import logging
import os
import sys
from urllib.parse import urlsplit

import askhop
from tests.askhop.runtime.test_proxies import proxy
from tests.bot.conftest import TWO_HOPS, self_ask


def describe_logging():
    loggers = [logging.root, *(logging.getLogger(name) for name in list(logging.root.manager.loggerDict))]
    return {(one.name, one.level, *one.filters) for one in loggers if one.level or one.filters}, logging.root.handlers[
        :
    ]


async def test_dotenv_and_its_proxy_apply_and_the_hosts_environment_and_logging_stay_as_they_are(world, caplog):
    caplog.set_level(logging.INFO)
    world.model.respond = self_ask
    async with proxy() as (address, ports, carried):
        lines = ["OPENAI_API_KEY=from-dotenv", "ASKHOP_MODEL__NAME=named-in-dotenv", f"ALL_PROXY=socks://{address}"]
        (world.folder / ".env").write_text("\n".join(lines))
        before = dict(os.environ), describe_logging()
        asking = asyncio.create_task(askhop.ask(TWO_HOPS, strategy="selfask", config=world.file))
        await world.until(lambda: world.model.requests or asking.done())
        assert dict(os.environ) == before[0]
        logging.getLogger("httpx").info("The host's own request")
        assert (await asking).status == "answered"

    assert (dict(os.environ), describe_logging()) == before
    assert b"from-dotenv" in b"".join(carried) and b"named-in-dotenv" in b"".join(carried)
    urls = world.sections["model"]["base_url"], world.sections["search"]["searxng_url"]
    assert set(ports) == {urlsplit(url).port for url in urls}
    assert [record.message for record in caplog.records if "httpx" in record.name] == ["The host's own request"]


async def test_an_extension_imports_its_neighbour_and_the_hosts_path_stays_as_it_is(world, monkeypatch):
    monkeypatch.setattr(sys, "meta_path", sys.meta_path[:])
    (world.folder / "harbour_words.py").write_text("GREETING = 'Ahoy.'")
    (world.folder / "greet.py").write_text(
        "import askhop, harbour_words\n"
        "async def run(question, ctx): return askhop.Answer(harbour_words.GREETING)\n"
        "greet = askhop.Strategy('greet', 'Say hello', run)\n"
    )
    world.configure(extend={"modules": ["greet.py"]})
    before = sys.path[:], len(sys.meta_path)
    for _ in range(2):
        assert (await askhop.ask("Hello", strategy="greet", config=world.file)).answer == "Ahoy."
    assert (sys.path, len(sys.meta_path) - 1) == before
