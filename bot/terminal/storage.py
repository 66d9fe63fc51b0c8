"""`askhop backup`, `askhop move-to-postgres` and `askhop reindex`: work on the whole database."""

import json
from datetime import datetime
from pathlib import Path

from askhop.core.translator import Failure, Translator
from askhop.runtime.storage import describe_location, move_to_postgres, open_storage, reindex
from askhop.settings import Settings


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
