"""Migration 0005 converts what earlier releases stored. Each test edits a released database, and migrates it."""

import json
import shutil
import sqlite3
from contextlib import AsyncExitStack, aclosing, closing

import pytest

from askhop.core.records import File
from memory import attachments, calls, conversations, documents, schedules, turn_files, turns
from memory.backends.postgres import Postgres
from memory.backends.sqlite import FILE_NAME, open_sqlite
from memory.forgetting import purge
from tests.conftest import on_both
from tests.memory.filling import RELEASES_FOLDER, copy_unmigrated, dump_rows

pytestmark = on_both


@pytest.fixture
async def upgrade(tmp_path, database_url):
    """Give a function that runs statements on a copy of a release's database, and returns that database migrated."""

    async def upgrade(release, *statements):
        file = shutil.copy(RELEASES_FOLDER / f"{release}.db", tmp_path / FILE_NAME)
        with closing(sqlite3.connect(file)) as raw, raw:
            for statement in statements:
                raw.execute(*statement)
        if not database_url:
            return await stack.enter_async_context(open_sqlite(tmp_path))
        await copy_unmigrated(file, database_url)
        postgres = await stack.enter_async_context(aclosing(Postgres(database_url)))
        await postgres.migrate()
        return postgres

    async with AsyncExitStack() as stack:
        yield upgrade


def change_turn(turn_id, **values):
    stored = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values.values()]
    return f"UPDATE turns SET {', '.join(f'{name} = ?' for name in values)} WHERE id = {turn_id}", stored


def add_call(turn_id, digest, occurrence=0):
    return "INSERT INTO calls VALUES (?, ?, ?, '[\"kept\"]', 1)", (turn_id, digest, occurrence)


async def load_turns(database, *ids):
    async with database.read() as db:
        return await turns.by_id(db, list(ids))


async def test_options_keep_their_values_under_their_new_names(upgrade):
    lookalike = '{"research": true, "unlearnt": false} 100% \0'
    database = await upgrade(
        "0.2.0",
        change_turn(1, options={"research": True, "unlearnt": True}),
        change_turn(2, options={"unlearnt": False, "corrections": {"1": lookalike}}),
    )
    options = [turn.options for turn in await load_turns(database, 1, 2, 3)]
    assert [(one.own_queue, one.extract_facts) for one in options] == [(True, True), (False, False), (False, True)]
    assert options[1].corrections == {1: lookalike}


async def test_our_strategies_are_renamed_and_an_operators_of_the_same_names_are_not(upgrade):
    database = await upgrade(
        "0.2.0",
        change_turn(1, strategy="watch", origin={"run": {"schedule": 1, "kind": "watch", "due_at": 0}}),
        change_turn(2, strategy="watch", origin={"run": {"schedule": 1, "kind": "ask", "due_at": 0}}),
        change_turn(3, strategy="continue", options={"continues": [2]}),
        change_turn(6, strategy="continue"),
    )
    strategies = [turn.strategy for turn in await load_turns(database, 1, 2, 3, 6)]
    assert strategies == ["watch-check", "watch", "continue-answer", "continue"]


async def test_the_journal_keeps_only_evidence_that_awaits_its_check_and_allows_no_rerun(upgrade):
    added = [add_call(turn_id, "evidence", turn_id) for turn_id in (1, 2)]
    database = await upgrade("0.2.0", change_turn(1, notices=["checking"]), *added)
    async with database.write() as db:
        stored = {(turn_id, key) for turn_id in range(1, 10) for key in await calls.load(db, turn_id)}
        assert stored == {(1, ("evidence", 1))}
        await calls.save(db, 1, {("a call of the check", 0): "Supported"})
        await calls.save(db, 9, {("a call of the pending turn", 0): "Hello"})
        await calls.save(db, 9, {("evidence", 9): []})
        assert [turn_id for turn_id in range(1, 10) if await calls.exist(db, turn_id)] == [9]


async def test_sent_files_and_the_journals_pictures_become_attachments_and_a_description_leaves_its_quote(upgrade):
    url = "data:image/jpeg;base64,/9j/"
    database = await upgrade(
        "0.2.0",
        ("DELETE FROM turn_files", ()),
        *(("INSERT INTO turn_files VALUES (?, 0, 'chart.png', ?)", (turn_id, b"\x89PNG\0")) for turn_id in (1, 2)),
        ("INSERT INTO calls VALUES (3, 'images', 0, ?, 1)", (json.dumps([url]),)),
        change_turn(3, quoted="Ann: Look\n\n[Picture] A heron.", steps=[{"kind": "seen", "text": "A heron."}]),
    )
    [pictured] = await load_turns(database, 3)
    assert (pictured.quoted, pictured.description) == ("Ann: Look", "A heron.")
    async with database.read() as db:
        assert await turn_files.load_pictures(db, [pictured]) == {3: (url,)}
        assert await turn_files.of_turn(db, 1) == await turn_files.of_turn(db, 2) == (File("chart.png", b"\x89PNG\0"),)
        assert await attachments.count_bytes(db, pictured.asker) == 5 + 3


async def test_steps_that_quote_other_turns_are_marked(upgrade):
    titles = "Our conversation on 2026-03-02", "我们在 2026-03-02 的对话", "lease.pdf"
    steps = [{"kind": "action", "text": "?", "sources": [{"title": title, "url": ""}]} for title in titles]
    database = await upgrade(
        "0.2.0", change_turn(1, steps=steps), change_turn(2, steps=[{"kind": "recall", "text": "?"}])
    )
    marks = [[step.quotes_memory for step in turn.steps] for turn in await load_turns(database, 1, 2)]
    assert marks == [[True, True, False], [True]]


async def test_a_pending_rerun_from_a_corrected_step_is_refused(upgrade):
    database = await upgrade("0.1.0", change_turn(6, options={"replaces": [1], "corrections": {"1": "Ada"}}))
    [rerun] = await load_turns(database, 6)
    assert (rerun.status, rerun.delivered) == ("failed", False) and "Please ask again" in rerun.error


async def test_a_document_of_0_1_0_is_erased_from_the_turns_that_quoted_or_cited_it(upgrade):
    opening = "The harbour survey began in March.\nThe quay needs 340 new bolts."
    database = await upgrade(
        "0.1.0",
        change_turn(2, sources=[{"title": "survey.docx, page 2", "url": ""}]),
        change_turn(3, options={"replaces": [4]}, quoted=f"Ann: Look\n\n{opening}\n\n[Picture] A quay"),
    )
    assert [turn.quoted for turn in await load_turns(database, 3, 4)] == ["Ann: Look\n\n[Picture] A quay", ""]
    async with database.write() as db:
        await documents.remove(db, await documents.get(db, 1))
    await purge.finish_erasures(database)
    assert [turn.hidden_from_model for turn in await load_turns(database, 1, 2, 4)] == [False, True, True]
    assert "bolt" not in await dump_rows(database)


async def test_the_model_is_told_of_a_csv_file_that_has_no_typed_table(upgrade):
    database = await upgrade("0.2.0", ["UPDATE documents SET name = 'Old.CSV' WHERE id = 1"])
    async with database.read() as db:
        notes = {document.name: document.unread for document in await documents.of_owner(db, "user:1")}
    assert notes["Old.CSV"].startswith("An older version") and notes["costs.csv"] == ""


@pytest.mark.parametrize(
    ("status", "needs_tap", "after"),
    [
        ("unconfirmed", 1, "paused"),
        ("needs_zone", 1, "paused"),
        ("needs_zone", 0, "needs_zone"),
        ("active", 1, "active"),
    ],
)
async def test_a_schedule_that_nobody_has_confirmed_is_paused(upgrade, status, needs_tap, after):
    database = await upgrade("0.2.0", ("UPDATE schedules SET status = ?, needs_tap = ?", (status, needs_tap)))
    async with database.read() as db:
        schedule = await schedules.get(db, id=1)
    assert (schedule.status, schedule.text, schedule.has_outside_text) == (after, "tea", True)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
async def test_only_a_title_that_a_person_gave_is_kept_from_the_model(upgrade, release):
    database = await upgrade(release, ("UPDATE conversations SET title = 'My lighthouses' WHERE id = 1",))
    async with database.read() as db:
        given = [one.title for one in await conversations.recent(db, None) if one.titled_by]
    assert given == ["My lighthouses"]
