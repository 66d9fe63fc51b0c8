"""`askhop history`: the operator's view of what is stored. It needs no model or token."""

import json
import sys
from datetime import datetime
from pathlib import Path

from askhop.locales.catalogue import Catalogue, Failure
from askhop.runtime.storage import open_storage
from askhop.settings import Settings
from bot.export import Form
from bot.export.gathering import export_stored
from bot.terminal.screen import printable
from memory import conversations, erasure, purge, search, turns
from memory.conversations import Conversation
from memory.database import Database
from strategies.registry import BUILT_IN


async def list_conversations(settings: Settings, user: str | None, limit: int, as_json: bool) -> None:
    async with open_storage(settings, create=False) as database, database.read() as db:
        rows = [
            {
                "id": c.id,
                "date": _minute(c.updated_at),
                "scope": c.scope,
                "turns": len(await turns.outline(db, c.id)),
                "title": c.title,
            }
            for c in await conversations.recent(db, _scope(user), limit)
        ]
    _print(rows, "{id:>5}  {date}  {scope:<16} {turns:>4}  {title}", "history.empty", as_json)


async def search_turns(settings: Settings, query: str, user: str | None, limit: int, as_json: bool) -> None:
    async with open_storage(settings, create=False) as database, database.read() as db:
        found = await turns.by_id(db, await search.search(db, _scope(user), query, limit=limit))
    rows = [
        {
            "conversation": t.conversation_id,
            "turn": t.id,
            "date": t.day,
            "scope": t.scope,
            "text": search.snippet(t.words, query, 120)[0],
        }
        for t in found
    ]
    _print(rows, "{conversation:>5}  {date}  {scope:<16} {text}", "history.no_match", as_json)


async def export(
    settings: Settings, conversation_id: int | None, user: str | None, form: Form, file: Path | None
) -> None:
    titles = {strategy.name: strategy.title for strategy in BUILT_IN}
    async with open_storage(settings, create=False) as database:
        what = _scope(user) if conversation_id is None else await _conversation(database, conversation_id)
        data = await export_stored(database, what, form, titles, Catalogue())
    _write(data, file)


async def delete(settings: Settings, conversation_id: int) -> None:
    async with open_storage(settings, create=False) as database:
        conversation = await _conversation(database, conversation_id)
        async with database.write() as db:
            await erasure.delete_conversation(db, conversation)
        await purge.finish_erasures(database, [conversation.scope])
    print(Catalogue()("history.deleted"))


async def _conversation(database: Database, conversation_id: int) -> Conversation:
    async with database.read() as db:
        if conversation := await conversations.get(db, conversation_id):
            return conversation
    raise Failure("no_conversation", id=conversation_id)


def _scope(user: str | None) -> str | None:
    """A Telegram id names a person or, if negative, a group."""
    if user and user.lstrip("-").isdecimal():
        return f"group:{user}" if user.startswith("-") else f"user:{user}"
    return user


def _minute(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _print(rows: list[dict[str, object]], line: str, if_empty: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, ensure_ascii=False, indent=2))
    else:
        print(printable("\n".join(line.format(**row) for row in rows)) or Catalogue()(if_empty))


def _write(data: bytes, file: Path | None) -> None:
    if file is None:
        sys.stdout.write(printable(data.decode()))
        return
    try:
        file.write_bytes(data)
    except OSError as error:
        raise Failure("write", file=file, cause=error.strerror) from None
