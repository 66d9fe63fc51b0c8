"""Files that people send and that askhop makes are stored once, opened by name, exported, limited and erased."""

import json
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import ExifTags, Image
from sqlalchemy import func, select

from memory import attachments, schema
from memory.backends.sqlite import open_sqlite
from memory.forgetting import erasure, purge
from memory.moving import move_group
from tests import acting_tools
from tests.bot.conftest import answer_to, next_answer, reply_to, running, tool_results
from tests.bot.telegram.features.test_approvals import book, request_for, tap
from tests.bot.telegram.features.test_pictures import images, send_photo
from tests.conftest import on_both
from tests.documents import pdf, words
from tests.servers.model import Calls, Error, Hang

GROUP = -100
TABLE = b"payee,amount\nZornkraut,8731\nQuillfeather,42\n"
QUERY = Calls(("sql", {"query": "SELECT * FROM export WHERE payee = 'Zornkraut'"}))
BARS = "".join(f"{x} 20 20 {height} re f " for x, height in ((20, 30), (60, 50), (100, 70)))
GRID = "".join(f"{x} {y} 60 20 re S " for x in (10, 70, 130) for y in (20, 40, 60))


def write(name, text, **more):
    return Calls(("write", {"name": name, "text": text, **more}))


def documents_in(telegram):
    return dict(message.document for message in telegram.messages if message.document)


async def upload(telegram, name, data, caption="What is in it?", **fields):
    known = len(telegram.messages)
    telegram.send_file(name, data, caption=caption, **fields)
    return await next_answer(telegram, known)


async def forget(telegram, text, **fields):
    offer = await reply_to(telegram, f"/forget {text}".strip(), **fields)
    asked = offer.text
    telegram.press(offer, offer.buttons[0]["text"])
    await telegram.until(lambda: not offer.buttons)
    return asked


async def export(telegram, form="JSON"):
    message, known = await reply_to(telegram, "/export all"), len(telegram.messages)
    telegram.press(message, form)
    return (await telegram.until(lambda: telegram.messages[known:]))[0].document[1].decode()


async def read_everything(world):
    """Finish any erasure, and return every stored row, with the bytes of the data folder's files."""
    async with world.app() as app:
        await purge.finish_erasures(app.database)
        async with app.database.read() as db:
            rows = [repr(list(map(tuple, await db.execute(select(table))))) for table in schema.metadata.sorted_tables]
    files = [file.read_bytes().decode("latin-1") for file in app.settings.data_dir.rglob("*") if file.is_file()]
    return "".join([*rows, *files]).lower()


@on_both
async def test_a_list_outlives_its_conversation_and_the_model_reads_its_newest_version(world, telegram):
    for text in ("milk", "milk\n\n  eggs"):
        world.model.script(write("shopping.md", text, send=False), "Added.")
        await answer_to(telegram, "Add it to the list")
    await reply_to(telegram, "/new")
    world.model.script(Calls(("document", {"name": "shopping"})), "Milk and eggs.")
    await answer_to(telegram, "What do we need?")
    assert "shopping.md" in world.model.requests[-1]["messages"][0]["content"]
    assert tool_results(world.model.requests[-1]) == ["[1] shopping.md\nmilk\n\n  eggs"]
    assert documents_in(telegram) == {}


async def test_a_retry_starts_from_the_version_that_its_question_had(world, telegram):
    world.model.script(write("list.md", "one"), "Done.", write("list.md", "one two"), "Done.")
    await answer_to(telegram, "Start a list")
    answer = await answer_to(telegram, "Add two")
    world.model.script(Calls(("document", {"name": "list.md"})), "Done.")
    telegram.press(answer, "Retry")
    await next_answer(telegram, len(telegram.messages))
    assert tool_results(world.model.requests[-1])[-1].endswith("list.md\none")


async def open_list(world):
    world.model.script(Calls(("document", {"name": "list.md"})), "There.")
    await answer_to(world.telegram, "Show it")
    return tool_results(world.model.requests[-1])[-1]


@pytest.mark.parametrize("ending", ["failed", "stopped", "lapsed", "allowed"])
async def test_what_a_turn_has_written_is_stored_however_it_ends_and_sent_only_with_an_answer(world, ending):
    last = {"failed": Error(401, "No"), "stopped": Hang()}.get(ending, book())
    world.model.script(write("list.md", "one two"), last)
    async with running(world, extend={"modules": [acting_tools.__file__]}) as telegram:
        if ending == "failed":
            await answer_to(telegram, "Add two")
        elif ending == "stopped":
            telegram.send("Add two")
            await world.until(lambda: len(world.model.requests) == 2)
            await reply_to(telegram, "/stop")
        else:
            request = await request_for(telegram, "Add two, and book")
            if ending == "allowed":
                await tap(telegram, request, "Allow")
        assert (await open_list(world)).endswith("one two")
    assert len([message for message in telegram.messages if message.document]) == (ending == "allowed")


@on_both
@pytest.mark.parametrize("forgotten", ["note.txt", "I keep a quokka"])
async def test_a_list_whose_newest_version_went_with_something_forgotten_is_said_to_be_old(world, telegram, forgotten):
    await reply_to(telegram, "/remember I keep a quokka")
    world.model.script(write("list.md", "hay"), "Done.", "A note.", write("list.md", "hay, a quokka bed"), "Done.")
    await answer_to(telegram, "Start a list")
    await upload(telegram, "note.txt", b"A note")
    await answer_to(telegram, "Add what my pet needs")
    await forget(telegram, forgotten)
    assert "older version" in await open_list(world) and "quokka bed" not in str(world.model.requests[-1])
    world.model.script(write("list.md", "hay, oats"), "Done.")
    await answer_to(telegram, "Add oats")
    assert (await open_list(world)).endswith("hay, oats")


async def test_a_written_file_is_sent_once_as_its_program_needs_it_and_a_made_up_link_is_marked(world, telegram):
    world.model.script(
        write("out.csv", "draft"),
        Calls(*(write(*file).calls[0] for file in [("out.csv", "Tromsø"), ("a.ics", "A\nB\n"), ("b.docx", "x")])),
        "Get [it](sandbox:/mnt/data/out.csv) and [the letter](sandbox:/mnt/data/b.docx). See [docs](README.md).",
    )
    answer = await answer_to(telegram, "Send it as a file")
    assert documents_in(telegram) == {"out.csv": "Tromsø".encode("utf-8-sig"), "a.ics": b"A\r\nB\r\n"}
    assert answer.text.startswith("Get out.csv and b.docx. See docs") and "was not made" in answer.text
    assert "not text" in tool_results(world.model.requests[-1])[-1]


async def test_the_journal_refers_to_a_file_and_its_bytes_are_stored_once(world):
    world.model.script(write("a.txt", "x" * 50), "Done.", write("b.txt", "x" * 50), "Done.")
    async with running(world) as telegram:
        await answer_to(telegram, "Write a")
        await answer_to(telegram, "Write b")
    async with world.app() as app, app.database.read() as db:
        assert list(await db.scalars(select(schema.attachments.c.data))) == [b"x" * 50]
        assert '"$bytes"' in json.dumps(list(await db.scalars(select(schema.calls.c.result))))


@pytest.mark.slow
async def test_a_pdfs_chart_is_named_and_can_be_looked_at_but_a_table_is_no_picture(world, telegram):
    text = words("The sales of the year, by the quarter. " * 3)
    world.model.script(Calls(("document", {"name": "a.pdf", "mode": "look", "pages": "2"})), "They rose.", "Yes.")
    await upload(telegram, "a.pdf", pdf(text + GRID, text + BARS))
    await answer_to(telegram, "Really?")
    assert "not read: 1, on pages 2." in telegram.texts()[0] and "on pages 2." in world.model.prompts[0]
    [page] = images(world.model.requests[1])
    assert Image.open(BytesIO(page)).getpixel((800, 1200)) < (9, 9, 9)
    assert images(world.model.requests[2]) == [page] and not any(message.photo for message in telegram.messages)


@on_both
async def test_exports_and_backups_hold_the_bytes(world):
    world.model.script("A table.", "A bird.", write("a.md", "sent"), write("b.md", "kept", send=False), "Done.")
    async with running(world) as telegram:
        await upload(telegram, "notes.txt", b"A note")
        await send_photo(telegram, b"photo")
        await answer_to(telegram, "Write")
        whole, page = json.loads(await export(telegram)), await export(telegram, "HTML")
    assert [(file["name"], b64decode(file["base64"])) for file in whole["files"]] == [("a.md", b"sent")]
    others = {file["role"]: b64decode(file["base64"]) for file in whole["attachments"]}
    assert others == {"upload": b"A note", "photo": b"photo", "kept": b"kept"}
    assert 'download="b.md"' in page and "```\nkept\n```" in documents_in(telegram)["askhop-all.md"].decode()
    (world.folder / "copy").mkdir()
    async with world.app() as app:
        await app.database.back_up(world.folder / "copy" / "askhop.db")
    async with open_sqlite(world.folder / "copy") as copy, copy.read() as db:
        assert set(await db.scalars(select(schema.attachments.c.data))) == {b"sent", *others.values()}


@on_both
async def test_bytes_follow_a_group_that_moves_and_expire_with_what_refers_to_them(world):
    async with running(world) as telegram:
        await send_photo(telegram, b"photo", caption="/auto@ourbot What is this?", chat=GROUP)
    async with world.app() as app:
        async with app.database.write() as db:
            await move_group(db, GROUP, -200)
            assert await attachments.find(db, "group:-200", b"photo")
            await db.execute(schema.turns.update().values(delivered=True))
            await db.execute(schema.conversations.update().values(updated_at=1))
        await erasure.prune(app.database, keep_days=1)
        await purge.finish_erasures(app.database)
        async with app.database.read() as db:
            assert await db.scalar(select(func.count()).select_from(schema.attachments)) == 0


@on_both
@pytest.mark.slow
async def test_forgetting_a_file_leaves_nothing_of_it_in_steps_calls_made_files_or_prompts(world):
    world.model.script("A table.", "Another.", QUERY, write("rows.csv", "Zornkraut,8731"), "One row.")
    async with running(world) as telegram:
        await upload(telegram, "export.csv", TABLE)
        await upload(telegram, "export.csv", b"payee,amount\nOther,1\n")
        await answer_to(telegram, "Who was paid most?")
        await reply_to(telegram, "/new")
        world.model.script(Calls(("document", {"name": "rows.csv"})), write("more.md", "Zornkraut again"), "Done.")
        await answer_to(telegram, "Copy my rows")
        assert "Zornkraut" in await export(telegram)
        assert (await forget(telegram, "export.csv")).startswith("Forget this?\n• export.csv\n\n")
        exported = await export(telegram)
        await answer_to(telegram, "Who was the payee?")
    assert "Zornkraut" not in exported + str(world.model.requests[-1]) and "export (2).csv" in exported
    assert "zornkraut" not in await read_everything(world)


@pytest.mark.slow
async def test_a_turn_that_is_running_when_its_file_is_forgotten_keeps_none_of_it(world):
    async with running(world) as telegram:

        async def forget_meanwhile(body):
            await forget(telegram, "export.csv")
            return write("rows.csv", "Zornkraut,8731")

        world.model.script(QUERY, forget_meanwhile, "Done.")
        await upload(telegram, "export.csv", TABLE)
        await answer_to(telegram, "Thanks")
    assert "zornkraut" not in await read_everything(world)


@pytest.mark.slow
async def test_a_senders_erasure_takes_their_files_rows_out_of_another_members_steps(world):
    async with running(world) as telegram:
        await upload(telegram, "export.csv", TABLE, caption="/auto@ourbot Here", chat=GROUP)
        world.model.script(QUERY, "One row.")
        await answer_to(telegram, "/auto@ourbot Who was paid most?", chat=GROUP, user=2)
        await forget(telegram, "all")
    stored = await read_everything(world)
    assert "zornkraut" not in stored and "who was paid most?" in stored


@on_both
async def test_forgetting_a_conversation_takes_its_photo_its_files_and_what_was_recalled_of_it(world):
    world.model.background["description"] = "A wombat."
    world.model.script(write("a.md", "Zornkraut"), "It is for Quillfeather.")
    async with running(world) as telegram:
        await send_photo(telegram, b"marmalade", caption="Whose parcel is this?")
        await reply_to(telegram, "/new")
        world.model.script(Calls(("recall", {"query": "parcel"})), "I found it.")
        await answer_to(telegram, "Look it up")
        assert "Whose parcel" in telegram.texts()[-2]
        offer = await reply_to(telegram, "/history")
        telegram.press(offer, next(b["text"] for b in offer.buttons if "parcel" in b["text"]))
        await telegram.until(lambda: "Resume" in str(offer.buttons))
        telegram.press(offer, "Delete")
        await telegram.until(lambda: offer.text.startswith("Delete the"))
        telegram.press(offer, "Delete")
        await telegram.until(lambda: offer.text == "Deleted.")
    stored = await read_everything(world)
    assert [word for word in ("wombat", "zornkraut", "quillfeather", "marmalade", "whose") if word in stored] == []


async def test_a_made_file_is_forgotten_in_all_its_versions(world):
    world.model.script(write("a.md", "Zornkraut"), "Done.", write("a.md", "Zornkraut twice"), "Done.")
    async with running(world) as telegram:
        await answer_to(telegram, "Write")
        await answer_to(telegram, "Again")
        assert "File · a.md" in (await reply_to(telegram, "/memory")).text
        await forget(telegram, "a.md")
    assert "zornkraut" not in await read_everything(world)


@on_both
async def test_an_answer_that_quotes_a_forgotten_made_file_is_hidden_and_other_files_stay(world, telegram):
    world.model.script(write("a.md", "Zornkraut"), "Done.", "It says Zornkraut.", write("list.md", "milk"), "Done.")
    for text in ("Write", "What does it say?", "Start a list"):
        await answer_to(telegram, text)
    await forget(telegram, "a.md")
    assert (await open_list(world)).endswith("milk") and "Zornkraut" not in str(world.model.requests[-1])


async def test_a_turn_that_waits_after_its_file_was_forgotten_keeps_none_of_it(world):
    async with running(world, extend={"modules": [acting_tools.__file__]}) as telegram:

        async def forget_meanwhile(body):
            await forget(telegram, "export.csv")
            return write("rows.csv", "Zornkraut,8731")

        world.model.script("A table.", QUERY, forget_meanwhile, book())
        await upload(telegram, "export.csv", TABLE)
        await request_for(telegram, "Book for the first payee")
        await answer_to(telegram, "Never mind")
    assert "zornkraut" not in await read_everything(world)


async def test_a_large_picture_is_stored_whole_and_shown_upright_and_smaller(world, telegram):
    photo, camera = BytesIO(), Image.Exif()
    camera[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (4000, 3000), "red").save(photo, "JPEG", exif=camera)
    world.model.script("Red.", Calls(("document", {"name": "photo-1-1"})), "Still red.")
    await upload(telegram, "IMG_1.jpg", photo.getvalue())
    await answer_to(telegram, "Look again")
    assert [Image.open(BytesIO(one)).size for one in images(world.model.requests[-1])] == [(1500, 2000)] * 2
    assert b64decode(json.loads(await export(telegram))["attachments"][0]["base64"]) == photo.getvalue()


async def test_a_person_past_the_quota_is_refused_and_others_are_not(world):
    world.model.background["description"] = Hang()
    nearly_all = b"a" * (2**20 - 10)
    async with running(world, limits={"storage_megabytes": 1}) as telegram:

        async def send(name, data, **fields):
            return (await upload(telegram, name, data, kind="photo", **fields)).text

        assert (await send("a", nearly_all)).startswith("OK.")
        assert (await send("again", nearly_all)).startswith("OK.")
        assert "your files take 1.0 of your 1 MB" in await send("b", b"b" * 20)
        assert (await send("c", b"b" * 20, user=2, chat=2)).startswith("OK.")
        world.model.script(write("a.md", "x" * 20), "Here.")
        assert "your storage is full" in (await answer_to(telegram, "Write")).text
    assert "neither stored nor sent" in tool_results(world.model.requests[-1])[-1] and documents_in(telegram) == {}


async def test_the_quota_counts_a_turns_earlier_files_and_a_rewrite(world):
    rewrite = Calls(("document", {"name": "a.txt", "goal": "Expand it.", "mode": "rewrite"}))
    async with running(world, limits={"storage_megabytes": 1}) as telegram:
        world.model.script("Stored.")
        await upload(telegram, "a.txt", b"A short note.")
        world.model.script(Calls(("write", {"name": "b.txt", "text": "b" * 30_000})), rewrite, "c" * 30_000, "Done.")
        telegram.send_file("big.txt", b"Filler." + b" " * (2**20 - 40_000))
        await telegram.message("stored big.txt")
        answer = await answer_to(telegram, "Write one, and expand the other.")
    assert list(documents_in(telegram)) == ["b.txt"] and "storage is full" in answer.text


@pytest.mark.slow
async def test_thirty_pages_are_translated_as_one_file(world, telegram):
    def translate(body):
        if "tools" not in body:
            return body["messages"][-1]["content"].partition("\n\n")[2].rpartition("\n\nTask:")[0].upper()
        call = Calls(("document", {"name": "manual.pdf", "goal": "Put it into Dutch.", "mode": "rewrite"}))
        return "The translation is attached." if tool_results(body) else call

    world.model.respond = translate
    pages = [words(" ".join(f"leaf{page}x{n}" for n in range(300))) for page in range(30)]
    answer = await upload(telegram, "manual.pdf", pdf(*pages), "All of this in Dutch, please.")
    (text,) = documents_in(telegram).values()
    written = [word for word in text.decode().split() if word.startswith("LEAF")]
    assert written == [f"LEAF{page}X{n}" for page in range(30) for n in range(300)]
    assert answer.text.startswith("The translation is attached.") and "part of it" not in answer.text


async def test_a_groups_list_is_kept_by_all_its_members_across_new_and_is_not_in_private(world, telegram):
    for user, text in ((1, "leeks"), (2, "leeks\nrye")):
        world.model.script(write("groceries.md", text, send=False), "Noted.")
        await answer_to(telegram, "/auto We need more.", chat=GROUP, user=user)
        await reply_to(telegram, "/new", chat=GROUP, user=user)
    for chat, is_found in ((GROUP, True), (1, False)):
        world.model.script(Calls(("document", {"name": "groceries.md"})), "So.")
        await answer_to(telegram, "/auto What shall I buy?", chat=chat)
        assert ("leeks\nrye" in tool_results(world.model.requests[-1])[0]) == is_found
