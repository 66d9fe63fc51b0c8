"""A chat in another language has that language's labels, plurals and dates."""

import re
from datetime import UTC, datetime

import pytest

from askhop.core.translator import Translator, languages
from tests.bot.conftest import reply_to, running
from tests.bot.telegram.test_worker import at_rest
from tests.servers.model import Calls

NEXT_YEAR = datetime.now(UTC).year + 1


def labels(message):
    return [button["text"] for button in message.buttons]


@pytest.mark.parametrize(
    ("language", "city", "confirmed", "upload", "kind", "day"),
    [
        (
            "de",
            "Wien",
            r"Alle 2 Wochen am \w+\. Nächstes Mal: \w+, 2\. März",
            "1.200 Zeichen",
            "Dokument",
            r"\d\d\.\d\d\.",
        ),
        ("ru", "Москва", r"Раз в 2 недели: \w+\n.*, 2 марта", "1\xa0200 символов", "Документ", r"\d+ [а-я]+"),
    ],
    ids=["de", "ru"],
)
async def test_a_reminder_an_upload_and_the_lists(world, language, city, confirmed, upload, kind, day):
    async with running(world) as telegram:
        call = {"text": "Zahnarzt", "at": f"{NEXT_YEAR}-03-02T09:00", "repeat": "FREQ=WEEKLY;INTERVAL=2"}
        world.model.script(Calls(("schedule", call)), "OK.")
        await reply_to(telegram, "Zahnarzt, 2.3.", language=language)
        await at_rest(world)
        assert city in labels(telegram.messages[-1])
        assert re.search(confirmed, (await reply_to(telegram, city, language=language)).text)
        telegram.send_file("a.txt", b"abc " * 299 + b"abcd", language=language)
        await telegram.message(upload)
        await at_rest(world)
        assert f"{kind} · a.txt" in (await reply_to(telegram, "/memory", language=language)).text
        assert re.match(day, labels(await reply_to(telegram, "/history", language=language))[0])


@pytest.mark.parametrize(
    ("language", "shown"),
    [
        ("de", ["Ich darf nur öffentliche Webadressen lesen.", "Das Modell hat das Werkzeug falsch aufgerufen."]),
        ("en", ["Only public addresses can be read", "There is no tool peek."]),
    ],
)
async def test_a_failed_call_is_explained_in_the_persons_language_and_in_english_to_the_model(world, language, shown):
    own_server = world.prepare().model.base_url
    async with running(world) as telegram:
        world.model.script(Calls(("read", {"url": own_server}), ("peek", {})), "Nein.")
        telegram.send(f"/agent {own_server}", language=language)
        await telegram.message("Nein.")
        await at_rest(world)
    assert [words for words in shown if words not in telegram.texts()[0]] == []
    assert "Only public addresses can be read" in str(world.model.requests[1])


async def test_each_language_has_a_menu_and_a_button_in_the_settings(world):
    async with running(world) as telegram:
        settings = await reply_to(telegram, "/settings", language="pt-br")
        assert "Fuso horário" in settings.text
        assert {Translator(code)("language.name") for code in languages()} <= set(labels(settings))
        telegram.press(settings, "Français")
        await telegram.until(lambda: "Langue\xa0: Français" in settings.text)
        await telegram.until(lambda: set(languages()) - {"en"} <= set(telegram.commands))
        assert {"command": "new", "description": "Empezar una conversación nueva"} in telegram.commands["es"]


async def test_a_country_after_a_city_is_no_language(world):
    async with running(world) as telegram:
        assert (
            "Language: As in Telegram\nTime zone: Europe/Lisbon"
            in (await reply_to(telegram, "/settings Porto, PT")).text
        )
        assert "do not know that time zone" in (await reply_to(telegram, "/settings Lyon FR")).text
