"""This migration gives columns plain names, and converts all that releases 0.1.0 and 0.2.0 stored in other shapes.

It rewrites only the turns that need it. JSON is matched as text, which works alike on both databases and is exact:
it was always written with the same separators, and a quotation mark inside a string is escaped.
"""

import base64
import hashlib
import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_OWNED = "conversations", "turns", "notes", "facts", "documents", "erasures", "schedules"
_COLUMNS = [
    *((table, "scope", "memory_owner") for table in _OWNED),
    *((f"index_{table}", "scope_id", "owner_id") for table in ("entries", "postings", "vectors", "removals")),
    ("conversations", "place", "chat_key"),
    ("conversations", "chain", "thread_id"),
    ("turns", "place", "chat_key"),
    ("turns", "withheld", "hidden_from_model"),
    ("index_entries", "withheld", "hidden_from_model"),
]
_INDEXES = [
    ("conversations", "conversations_by_place", "conversations_by_chat", ["chat_key", "current"]),
    ("conversations", "conversations_by_scope", "conversations_by_owner", ["memory_owner", "updated_at"]),
    ("conversations", "ix_conversations_chain", "ix_conversations_thread_id", ["thread_id"]),
    ("notes", "notes_by_scope", "notes_by_owner", ["memory_owner", "kind"]),
    *((t, f"ix_{t}_scope", f"ix_{t}_memory_owner", ["memory_owner"]) for t in ("facts", "documents", "schedules")),
]
_CONVERSATION_TITLES = "Our conversation on ", "我们在 "
_TOO_OLD = "I no longer have the work behind that answer. Please ask again."
_UNTYPED = (
    "An older version stored this file as text only, so sql has no table for it. "
    "For sums or charts, ask the user to send the file again."
)


def upgrade() -> None:
    _rename_columns()
    op.add_column("documents", sa.Column("digest", sa.Text(), nullable=False, server_default=""))
    op.add_column("erasures", sa.Column("told_since", sa.Double(), nullable=False, server_default="0"))
    op.create_table(
        "vacuums",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("owed_at", sa.Double(), nullable=False),
        sa.Column("done_at", sa.Double()),
    )
    op.add_column("schedules", sa.Column("leap", sa.JSON()))
    _extend_usage()
    _convert_turns()
    _create_attachments()
    _move_descriptions()
    _mark_recalling_steps()
    _create_transcript()
    _create_effects()
    _create_sessions()
    _pause_unconfirmed_schedules()
    _drop_journal()
    _record_cited_documents()
    _unquote_documents()
    _note_untyped_tables()
    _mark_given_titles()
    _mark_index_stale()


def _rename_columns() -> None:
    op.rename_table("index_scopes", "index_owners")
    for table, old, new in _COLUMNS:
        op.alter_column(table, old, new_column_name=new)
    for table, old, new, columns in _INDEXES:
        op.drop_index(old, table)
        op.create_index(new, table, columns)


def _extend_usage() -> None:
    """Add the columns for the cache's prices. What was cached before counts as a tenth, which is the usual price."""
    for name in ("cache_write_tokens", "discount_tokens"):
        op.add_column("usage", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    _execute("UPDATE usage SET discount_tokens = cached_tokens - cached_tokens / 10")


def _convert_turns() -> None:
    """Rename two options and two strategies. An option at its default value is left, since unknown keys are ignored."""
    renamed = "CAST(options AS TEXT)"
    for old, new in (("unlearnt", "extract_facts"), ("research", "own_queue")):
        renamed = f"""replace({renamed}, '"{old}": ', '"{new}": ')"""
    if op.get_bind().dialect.name == "postgresql":
        renamed = f"CAST({renamed} AS JSON)"
    skips_facts, is_research = _holds("options", '"unlearnt": false'), _holds("options", '"research": true')
    is_watch = "strategy = 'watch' AND " + _holds("origin", '"kind": "watch"')
    is_continuation = "strategy = 'continue' AND " + _has_items("continues", "[]")
    _execute(
        f"""UPDATE turns SET options = {renamed}, strategy = CASE
            WHEN {is_watch} THEN 'watch-check' WHEN {is_continuation} THEN 'continue-answer' ELSE strategy END
        WHERE {skips_facts} OR {is_research} OR ({is_watch}) OR ({is_continuation})"""
    )


def _create_attachments() -> None:
    """Move the files that were sent, and the pictures among the stored calls, into a table of their own."""
    op.add_column("turns", sa.Column("saw_erased_file", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "attachments",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("memory_owner", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False, index=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Index("attachments_by_content", "memory_owner", "digest"),
        sqlite_autoincrement=True,
    )
    _execute("ALTER TABLE documents ADD COLUMN attachment_id INTEGER REFERENCES attachments (id)")
    op.create_index("ix_documents_attachment_id", "documents", ["attachment_id"])
    op.rename_table("turn_files", "old_turn_files")
    op.create_table(
        "turn_files",
        sa.Column("turn_id", sa.Integer(), sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("attachment_id", sa.Integer(), sa.ForeignKey("attachments.id"), index=True),
    )
    # The bytes are read one turn at a time, since all of them may not fit in memory.
    for (turn_id,) in _execute("SELECT DISTINCT turn_id FROM old_turn_files").all():
        sent = _execute("SELECT name, data FROM old_turn_files WHERE turn_id = :id ORDER BY position", id=turn_id)
        for name, data in sent.all():
            _attach(turn_id, "sent", name, data)
    op.drop_table("old_turn_files")
    for (turn_id,) in _execute("SELECT turn_id FROM calls WHERE digest = 'images'").all():
        urls = _execute("SELECT CAST(result AS TEXT) FROM calls WHERE digest = 'images' AND turn_id = :id", id=turn_id)
        for number, url in enumerate(json.loads(urls.scalar_one()), 1):
            kind, _, encoded = url.removeprefix("data:image/").partition(";base64,")
            _attach(turn_id, "photo", f"photo-{turn_id}-{number}.{kind}", base64.b64decode(encoded))


def _attach(turn_id: int, role: str, name: str, data: bytes) -> None:
    owner, author = _execute("SELECT memory_owner, asker FROM turns WHERE id = :id", id=turn_id).one()
    key = {"owner": owner, "digest": hashlib.sha256(data).hexdigest()}
    stored = _execute("SELECT id FROM attachments WHERE memory_owner = :owner AND digest = :digest", **key).scalar()
    if not stored:
        add = """INSERT INTO attachments (memory_owner, digest, author, size, data)
            VALUES (:owner, :digest, :author, :size, :data) RETURNING id"""
        stored = _execute(add, **key, author=author, size=len(data), data=data).scalar_one()
    position = _execute("SELECT count(*) FROM turn_files WHERE turn_id = :id", id=turn_id).scalar_one()
    refer = "INSERT INTO turn_files VALUES (:id, :position, :role, :name, :stored)"
    _execute(refer, id=turn_id, position=position, role=role, name=name, stored=stored)


def _move_descriptions() -> None:
    """Move each description of a question's pictures out of its quote, into a column of its own."""
    op.add_column("turns", sa.Column("description", sa.Text(), nullable=False, server_default=""))
    has_pictures = _holds("steps", '"kind": "seen"')
    for (turn_id,) in _execute(f"SELECT id FROM turns WHERE {has_pictures}").all():
        quoted, steps = _execute("SELECT quoted, CAST(steps AS TEXT) FROM turns WHERE id = :id", id=turn_id).one()
        seen = next(step["text"] for step in json.loads(steps) if step["kind"] == "seen")
        rest = f"\n\n{quoted}\n\n".replace(f"\n\n[Picture] {seen}\n\n", "\n\n")[2:-2]
        _execute(
            "UPDATE turns SET quoted = :rest, description = :seen WHERE id = :id", rest=rest, seen=seen, id=turn_id
        )


def _mark_recalling_steps() -> None:
    """Mark the steps that quote other turns: those of the recall tool, and any with a conversation as a source."""
    likely = " OR ".join(_holds("steps", fragment) for fragment in ('"kind": "recall"', '"url": ""'))
    turns = sa.table("turns", sa.column("id"), sa.column("steps", sa.JSON()))
    for (turn_id,) in _execute(f"SELECT id FROM turns WHERE {likely}").all():
        steps = json.loads(_execute("SELECT CAST(steps AS TEXT) FROM turns WHERE id = :id", id=turn_id).scalar_one())
        for step in steps:
            titles = (source["title"] for source in step.get("sources", ()) if not source.get("url"))
            if step["kind"] == "recall" or any(title.startswith(_CONVERSATION_TITLES) for title in titles):
                step["quotes_memory"] = True
        if any("quotes_memory" in step for step in steps):
            op.get_bind().execute(sa.update(turns).where(turns.c.id == turn_id).values(steps=steps))


def _create_transcript() -> None:
    """Add the transcript. An older turn has no rounds, and counts as outside text, since nothing says otherwise."""
    op.add_column("turns", sa.Column("recalled", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("turns", sa.Column("has_acted", sa.Boolean(), nullable=False, server_default=sa.false()))
    for table in ("turns", "schedules"):
        op.add_column(table, sa.Column("has_outside_text", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.create_table(
        "transcript",
        sa.Column("turn_id", sa.Integer(), sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("calls", sa.JSON(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("has_acted", sa.Boolean(), nullable=False),
        sa.Column("is_from_memory", sa.Boolean(), nullable=False, index=True),
        sa.Column("body", sa.JSON(), nullable=False),
    )


def _create_effects() -> None:
    op.create_table(
        "effects",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("turn_id", sa.Integer(), sa.ForeignKey("turns.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("question_id", sa.Integer(), nullable=False, index=True),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("occurrence", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("made_at", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )


def _create_sessions() -> None:
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False, index=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )


def _pause_unconfirmed_schedules() -> None:
    """Pause the schedules that waited for a confirmation of their own, so that Resume stands for it."""
    unconfirmed = "status = 'unconfirmed' OR (status = 'needs_zone' AND needs_tap)"
    _execute(f"UPDATE schedules SET status = 'paused' WHERE {unconfirmed}")
    op.drop_column("schedules", "needs_tap")


def _drop_journal() -> None:
    """Delete the stored calls, whose keys have changed. Evidence that is still needed stays."""
    awaits_check = _holds("notices", '"checking"')
    _execute(
        f"""DELETE FROM calls WHERE NOT (digest = 'evidence' AND occurrence = turn_id
            AND EXISTS (SELECT 1 FROM turns WHERE turns.id = calls.turn_id AND {awaits_check}))"""
    )
    # Without its original's calls, a pending rerun would apply its correction to a different step.
    _execute(
        f"""UPDATE turns SET status = 'failed', error = :error
        WHERE delivered = false AND status = 'pending' AND {_has_items("corrections", "{}")}""",
        error=_TOO_OLD,
    )


def _record_cited_documents() -> None:
    """Record each citation of a document as a use of it, since 0.1.0 recorded nothing else."""
    documents = defaultdict(list)
    for document in _execute("SELECT id, memory_owner, name FROM documents"):
        documents[document.memory_owner].append(document)
    if not documents:
        return
    has_source_without_url = _holds("sources", '"url": ""')
    citing = f"SELECT id, memory_owner, CAST(sources AS TEXT) AS sources FROM turns WHERE {has_source_without_url}"
    uses = []
    for turn in _execute(citing):
        titles = [source["title"] for source in json.loads(turn.sources) if not source.get("url")]
        for document in documents[turn.memory_owner]:
            if any(_names_document(title, document.name) for title in titles):
                uses.append({"document": document.id, "turn": turn.id})
    if uses:
        record = "INSERT INTO document_uses (document_id, turn_id) VALUES (:document, :turn) ON CONFLICT DO NOTHING"
        op.get_bind().execute(sa.text(record), uses)


def _names_document(title: str, name: str) -> bool:
    """Return whether a source's title is a document's name, with or without page numbers."""
    rest = title.removeprefix(name)
    return rest != title and not rest[:1].isalnum()


def _unquote_documents() -> None:
    """Take a document's opening, which 0.1.0 quoted, out of the turn that brought it and out of that turn's reruns."""
    brought = "SELECT documents.id, turn_id FROM documents JOIN turns ON turns.id = turn_id WHERE quoted != ''"
    documents = _execute(brought).all()
    if not documents:
        return
    reruns = defaultdict(list)
    query = f"SELECT id, CAST(options AS TEXT) AS options FROM turns WHERE {_has_items('replaces', '[]')}"
    for rerun in _execute(query):
        for original in json.loads(rerun.options)["replaces"]:
            reruns[original].append(rerun.id)
    for document in documents:
        passages = _execute("SELECT text FROM passages WHERE document_id = :id ORDER BY id LIMIT 100", id=document.id)
        text = "\n".join(passages.scalars())
        opening = text if len(text) <= 12_000 else text[:11_999].rstrip() + "…"
        for turn_id in (document.turn_id, *reruns[document.turn_id]):
            quoted = _execute("SELECT quoted FROM turns WHERE id = :id", id=turn_id).scalar_one()
            # Quotes were joined by blank lines.
            rest = f"\n\n{quoted}\n\n".replace(f"\n\n{opening}\n\n", "\n\n")[2:-2]
            if rest != quoted:
                _execute("UPDATE turns SET quoted = :rest WHERE id = :id", rest=rest, id=turn_id)


def _note_untyped_tables() -> None:
    """Tell the model that the CSV files which 0.1.0 stored, as text alone, cannot be queried."""
    _execute(
        """UPDATE documents SET unread = ltrim(unread || ' ' || :note)
        WHERE (lower(name) LIKE '%.csv' OR lower(name) LIKE '%.tsv')
        AND id NOT IN (SELECT document_id FROM data_tables)""",
        note=_UNTYPED,
    )


def _mark_given_titles() -> None:
    """Note which titles people gave. Any other was the start of the first question, or the name of its file."""
    op.add_column("conversations", sa.Column("titled_by", sa.Text(), nullable=False, server_default=""))
    op.create_index("ix_conversations_titled_by", "conversations", ["titled_by"])
    op.add_column("conversations", sa.Column("titled_through", sa.Integer(), nullable=False, server_default="0"))
    openings = """SELECT conversations.id, title, substr(question, 1, 1000) AS question,
        (SELECT min(name) FROM documents WHERE turn_id = turns.id) AS file
        FROM conversations JOIN turns ON turns.id =
        (SELECT min(id) FROM turns WHERE conversation_id = conversations.id) WHERE title != ''"""
    given = [{"id": row.id} for row in _execute(openings) if row.title != _as_title(row.question or row.file or "")]
    if given:
        op.get_bind().execute(sa.text("UPDATE conversations SET titled_by = 'someone' WHERE id = :id"), given)


def _as_title(text: str) -> str:
    title = " ".join(text.split())
    return title if len(title) <= 60 else title[:59].rstrip() + "…"


def _mark_index_stale() -> None:
    """Have every entry filed anew in the background, under today's terms."""
    op.drop_index("entries_to_upgrade", "index_entries")
    op.drop_column("index_entries", "tells_time")
    op.alter_column("index_entries", "outdated", new_column_name="stale")
    _execute("UPDATE index_entries SET stale = true WHERE NOT stale")
    stale = sa.text("stale")
    op.create_index("stale_entries", "index_entries", ["owner_id", "id"], sqlite_where=stale, postgresql_where=stale)


def _holds(column: str, fragment: str) -> str:
    """Return the SQL condition that a JSON column's text holds a fragment."""
    return f"CAST({column} AS TEXT) LIKE '%{fragment}%'"


def _has_items(option: str, empty: str) -> str:
    """Return the SQL condition that an option is a list or an object with something in it."""
    key = f'"{option}": '
    return f"{_holds('options', key + empty[0])} AND NOT {_holds('options', key + empty)}"


def _execute(statement: str, **parameters: object) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(statement), parameters)
