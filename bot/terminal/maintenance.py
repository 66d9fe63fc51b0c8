"""These commands work on what is stored: `askhop history`, `backup`, `reindex` and `move-to-postgres`.

They need no model and no token.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from askhop.core.strings import printable
from askhop.core.translator import Failure, Translator
from askhop.runtime.storage import describe_location, move_to_postgres, open_storage, reindex
from askhop.settings import Settings
from bot.export.writing import Form, write_export
from memory import conversations, turns
from memory.conversations import Conversation
from memory.database import Database
from memory.forgetting import erasure, purge
from memory.search import turn_search
from strategies.registry import BUILT_IN


async def list_conversations(settings: Settings, user: str | None, limit: int, as_json: bool) -> None:
    async with open_storage(settings, create=False) as database, database.read() as db:
        rows = [
            {
                "id": c.id,
                "date": _format_minute(c.updated_at),
                "scope": c.memory_owner,
                "turns": len(await turns.load_askers(db, c.id)),
                "title": c.title,
            }
            for c in await conversations.recent(db, _parse_memory_owner(user), limit)
        ]
    _print(rows, "{id:>5}  {date}  {scope:<16} {turns:>4}  {title}", "history.empty", as_json)


async def search_turns(settings: Settings, query: str, user: str | None, limit: int, as_json: bool) -> None:
    async with open_storage(settings, create=False) as database, database.read() as db:
        found = await turns.by_id(db, await turn_search.search(db, _parse_memory_owner(user), query, limit=limit))
    rows = [
        {
            "conversation": t.conversation_id,
            "turn": t.id,
            "date": t.day,
            "scope": t.memory_owner,
            "text": turn_search.snippet(t.search_text, query, 120)[0],
        }
        for t in found
    ]
    _print(rows, "{conversation:>5}  {date}  {scope:<16} {text}", "history.no_match", as_json)


async def export(
    settings: Settings, conversation_id: int | None, user: str | None, form: Form, file: Path | None
) -> None:
    titles = {strategy.name: strategy.title for strategy in BUILT_IN}
    async with open_storage(settings, create=False) as database:
        what = (
            _parse_memory_owner(user) if conversation_id is None else await _get_conversation(database, conversation_id)
        )
        with _open_output(file) as write:
            await write_export(database, what, form, titles, Translator(), write)


async def delete(settings: Settings, conversation_id: int) -> None:
    async with open_storage(settings, create=False) as database:
        conversation = await _get_conversation(database, conversation_id)
        async with database.write(conversation.memory_owner) as db:
            await erasure.delete_conversation(db, conversation)
        await purge.finish_erasures(database, [conversation.memory_owner])
    print(Translator()("history.deleted"))


async def _get_conversation(database: Database, conversation_id: int) -> Conversation:
    async with database.read() as db:
        if conversation := await conversations.get(db, conversation_id):
            return conversation
    raise Failure("no_conversation", id=conversation_id)


def _parse_memory_owner(user: str | None) -> str | None:
    """Return the memory owner that --user names. A Telegram id is a person's or, if negative, a group's."""
    if user and user.lstrip("-").isdecimal():
        return f"group:{user}" if user.startswith("-") else f"user:{user}"
    return user


def _format_minute(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _print(rows: list[dict[str, object]], line: str, if_empty: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, ensure_ascii=False, indent=2))
    else:
        print(printable("\n".join(line.format(**row) for row in rows)) or Translator()(if_empty))


@contextmanager
def _open_output(file: Path | None) -> Iterator[Callable[[str], object]]:
    if file is None:
        yield lambda text: sys.stdout.write(printable(text.encode(errors="replace").decode()))
        return
    try:
        with file.open("w", encoding="utf-8", errors="replace", newline="") as output:
            yield output.write
    except OSError as error:
        raise Failure("write", file=file, cause=error.strerror) from None


async def backup(settings: Settings, file: Path | None, as_json: bool) -> None:
    async with open_storage(settings, create=False) as database:
        file = _create_private_file(file or Path())
        try:
            await database.back_up(file)
        except BaseException:
            file.unlink()
            raise
    print(json.dumps({"file": str(file)}) if as_json else Translator()("history.backed_up", file=file))


async def move(settings: Settings, as_json: bool) -> None:
    rows = await move_to_postgres(settings)
    print(json.dumps(rows) if as_json else Translator()("history.moved", where=describe_location(settings), **rows))


async def rebuild_index(settings: Settings) -> None:
    await reindex(settings)
    print(Translator()("history.reindexed"))


def _create_private_file(path: Path) -> Path:
    file = path / f"askhop-{datetime.now().astimezone():%Y%m%d-%H%M%S}.db" if path.is_dir() else path
    try:
        file.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        raise Failure("file_exists", file=file) from None
    except OSError as error:
        raise Failure("write", file=file, cause=error.strerror) from None
    return file
