"""Files go out with an answer."""

import json

import pytest
from sqlalchemy import func, select

import askhop
from askhop.engine.outgoing_files import add_file
from askhop.settings import load_settings
from bot.terminal.ask import run_ask
from memory import schema
from memory.forgetting import erasure, purge
from tests.bot.conftest import answer_to, next_answer, running
from tests.bot.telegram.features.test_pictures import images
from tests.conftest import on_both
from tests.servers.model import Calls, Hang

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"
EXTENSION = f"""
import askhop

async def write(question, ctx):
    ctx.attach(askhop.File("map.png", {PNG!r}))
    ctx.attach(askhop.File("report.md", "Tromsø".encode()))
    return askhop.Answer("Here it is.")

async def draw(place: str):
    return askhop.Observation("Drawn.", files=(askhop.File("map.png", {PNG!r}),))

report = askhop.Strategy("report", "Report", write)
maps = askhop.Tool("draw", "Draws a map.", draw)
"""


@pytest.fixture(autouse=True)
def extension(world, monkeypatch):
    (world.folder / "reports.py").write_text(EXTENSION)
    world.configure(extend={"modules": ["reports.py"]})
    monkeypatch.setattr("tempfile.tempdir", str(world.folder))


def files_in(telegram):
    return [message.photo or message.document for message in telegram.messages if message.photo or message.document]


async def test_a_picture_goes_as_a_photo_and_any_other_file_as_a_document_and_only_the_answer_rings(telegram):
    await answer_to(telegram, "/report Go")
    assert files_in(telegram) == [PNG, ("report.md", "Tromsø".encode())]
    assert [message.silent for message in telegram.messages] == [True, True, False]


async def test_a_refused_photo_goes_as_a_document_and_a_refused_document_is_named(telegram):
    telegram.fail("sendPhoto", 400, "Bad Request: not enough rights to send photos to the chat", times=2)
    await answer_to(telegram, "/report Go")
    assert files_in(telegram)[0] == ("map.png", PNG)
    telegram.fail("sendDocument", 400, "Bad Request: not enough rights to send documents to the chat", times=2)
    assert (await answer_to(telegram, "/report Again")).text.startswith("Here it is.")
    assert "Telegram did not let me send report.md here." in telegram.texts()


@on_both
async def test_a_restart_sends_the_files_that_were_still_due_and_no_others(world):
    async with running(world) as telegram:
        telegram.fail("sendDocument", 502, "Bad Gateway")
        telegram.send("/report Go")
        await telegram.until(lambda: any(call[0] == "sendDocument" for call in telegram.calls))
    async with running(world) as telegram:
        await next_answer(telegram, 0)
    assert files_in(telegram) == [PNG, ("report.md", "Tromsø".encode())]


async def test_a_tools_file_outlives_a_restart_before_the_answer(world):
    world.model.script(Calls(("draw", {"place": "Oslo"})), Hang(), "Drawn.")
    async with running(world) as telegram:
        telegram.send("/agent Draw Oslo")
        await telegram.until(lambda: len(world.model.requests) == 2)
    async with running(world) as telegram:
        await next_answer(telegram, 0)
    assert files_in(telegram) == [PNG] and images(world.model.requests[-1]) == [PNG]


async def test_python_gets_the_bytes_and_erasure_takes_them(world):
    result = await askhop.ask("Go", strategy="report", config=world.file)
    assert result.files[0] == askhop.File("map.png", PNG)
    count = select(func.count()).select_from(schema.turn_files)
    async with world.app() as app:
        async with app.database.write() as db:
            assert await db.scalar(count) == 2
            await erasure.erase_owner(db, "terminal")
        await purge.finish_erasures(app.database)
        async with app.database.read() as db:
            assert await db.scalar(count) == 0


async def test_the_terminal_writes_the_files_and_gives_their_paths(world, capsys):
    await run_ask(load_settings(world.file), "Go", "report", False, False, [])
    assert (world.folder / capsys.readouterr().out.splitlines()[1].removeprefix("File: ")).read_bytes() == PNG
    await run_ask(load_settings(world.file), "Go", "report", False, True, [])
    _, report = json.loads(capsys.readouterr().out)["files"]
    assert (report["name"], (world.folder / report["path"]).read_bytes().decode()) == ("report.md", "Tromsø")


def test_names_are_made_safe_and_distinct_and_a_repeat_is_dropped():
    files = []
    for name, data in [("a.png", b"1"), ("A.png", b"2"), ("a.png", b"2"), ("../b\\c\n.md", b"3"), ("..", b"4")]:
        add_file(files, askhop.File(name, data))
    assert [file.name for file in files] == ["a.png", "A-2.png", "_b_c_.md", "file"]
    with pytest.raises(askhop.Failure, match=r"big\.zip is too large: the limit is 50 MB"):
        add_file(files, askhop.File("big.zip", bytes(50_000_001)))
