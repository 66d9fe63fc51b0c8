"""These tests check that files of one name are all kept, and that people and the model can tell them apart."""

import asyncio

import pytest

from askhop.api import MEMORY_OWNER, ask_at
from askhop.engine.result import Silent
from askhop.features.documents.stored import choose_name, strip_number
from askhop.features.tables.table_storage import list_tables
from memory import documents, turns
from tests.askhop.features.documents.test_uploads import ask
from tests.bot.conftest import answer_to, reply_to, running, tool_results
from tests.conftest import on_both
from tests.servers.model import Calls


@pytest.fixture
def export(tmp_path):
    def write(month, name="export.csv"):
        (tmp_path / month).mkdir(exist_ok=True)
        file = tmp_path / month / name
        file.write_text(f"month,amount\n{month},1\n{month},2\n")
        return file

    return write


async def list_months(app):
    """Return each stored file's name and its table's name, by the month that it holds."""
    async with app.database.read() as db:
        tables = await list_tables(db, MEMORY_OWNER)
    return sorted((table.info.first_rows[0][0], table.document.name, table.info.name) for table in tables)


BOTH = [("April", "export (2).csv", "export_2"), ("March", "export.csv", "export")]


async def test_files_of_one_name_are_both_kept_and_the_same_file_is_kept_once(world, export):
    async with world.app() as app:
        told = [(await ask(app, "", export(month))).answer for month in ("March", "April", "March", "April")]
        assert await list_months(app) == BOTH
    assert ["export (2).csv: Table" in text for text in told] == [False, True, False, True]
    assert ["Both are kept" in text for text in told] == [False, True, False, False]


async def test_the_same_holds_for_files_that_are_sent_together(world, export):
    async with world.app() as app:
        await ask(app, "", export("March"), export("April"), export("March"))
        assert await list_months(app) == BOTH


@on_both
async def test_files_that_two_chats_send_at_once_get_different_names(world, export):
    async with world.app() as app:
        await asyncio.gather(*(ask_at(app, one, "", None, Silent(), files=[export(one)]) for one in ("March", "April")))
        assert sorted(names for _, *names in await list_months(app)) == [names for _, *names in BOTH]


async def test_a_file_sent_again_replaces_its_copy_though_the_plain_name_is_free_by_now(world, export):
    async with world.app() as app:
        await ask(app, "", export("March"), export("April"))
        async with app.database.write() as db:
            await documents.remove(db, (await documents.of_owner(db, MEMORY_OWNER))[-1])
        await ask(app, "", export("April"))
        assert [name for _, name, _ in await list_months(app)] == ["export (2).csv"]


async def test_a_table_keeps_its_name_when_another_file_would_have_it_too(world, export):
    async with world.app() as app:
        await ask(app, "", export("March"))
        told = await ask(app, "", export("April", "Export.tsv"))
        assert await list_months(app) == [("April", "Export.tsv", "export_2"), ("March", "export.csv", "export")]
    assert "export_2" not in told.answer


async def test_a_retry_stores_no_further_copy_and_is_shown_the_numbered_file(world, export):
    async with world.app() as app:
        await ask(app, "", export("March"))
        await ask(app, "Which month?", export("April"), afresh=True)
        async with app.database.read() as db:
            asked = await turns.get(db, (await documents.of_owner(db, MEMORY_OWNER))[0].turn_id)
        await ask(app, asked.question, again=asked)
        assert await list_months(app) == BOTH
    assert "export (2).csv, in full" in world.model.prompts[-1]


async def test_a_reply_to_a_file_opens_that_file_and_not_its_namesake(world, export):
    async with running(world) as telegram:
        sent = []
        for month in ("March", "April"):
            sent.append(telegram.send_file("export.csv", export(month).read_bytes()))
            await telegram.until(lambda: sum("I have stored" in m.text for m in telegram.messages) == len(sent), 20)
        await reply_to(telegram, "/new")
        await answer_to(telegram, "Which month?", reply_to=sent[1])
    assert "export (2).csv, in full" in world.model.prompts[0] and "export.csv, in full" not in world.model.prompts[0]
    assert "2 files were sent under this name" in world.model.prompts[0]


async def test_the_model_opens_each_by_its_name_and_is_told_of_the_other(world, export):
    world.model.script(Calls(*(("document", {"name": name}) for name in ("export.csv", "export (2)"))), "Done.")
    async with world.app() as app:
        await ask(app, "", export("March"))
        await ask(app, "What is in export.csv?", export("April"), export("May", "export2.csv"))
    first, second = tool_results(world.model.requests[-1])
    assert "March" in first and "April" in second
    warning = "From the latest back: export (2).csv; export.csv."
    assert warning in first and warning in world.model.prompts[0]


@pytest.mark.parametrize(
    ("name", "numbered"),
    [("README", "README (2)"), ("03/2026.csv", "03/2026 (2).csv"), ("v1.2 (final).pdf", "v1.2 (final) (2).pdf")],
)
def test_the_number_goes_before_the_extension(name, numbered):
    assert (choose_name(name, {name}), strip_number(numbered)) == (numbered, name)
