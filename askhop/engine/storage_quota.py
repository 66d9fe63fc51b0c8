"""This module holds each person to their quota of stored files."""

from collections.abc import Collection
from dataclasses import replace

from askhop.core.records import File, Observation
from askhop.core.tool_results import add_note
from askhop.core.translator import Failure
from askhop.engine.services import Services
from memory import attachments
from memory.turns import Question, Turn

NO_ROOM = "The user's storage is full, so this call's files were neither stored nor sent, whatever it says above."


async def check_quota(services: Services, turn: Question, contents: Collection[bytes]) -> None:
    """Raise a Failure if storing these files would take a turn's asker past the quota. A second copy takes no room."""
    megabytes = services.settings.limits.storage_megabytes
    if not megabytes or not contents:
        return
    async with services.database.read() as db:
        used = await attachments.count_bytes(db, turn.asker)
        needed = sum([len(data) for data in set(contents) if not await attachments.find(db, turn.memory_owner, data)])
    if needed and used + needed > megabytes * 2**20:
        raise Failure("storage_full", used=used / 2**20, needed=needed / 2**20, megabytes=megabytes)


async def has_room(services: Services, turn: Turn, files: Collection[File], earlier: Collection[File]) -> bool:
    """Say whether a turn may add these files to its `earlier` ones, which are stored only when it ends."""
    replaced = {file.name for file in files if file.overwrites}
    kept = [file for file in earlier if files and file.name not in replaced]
    try:
        await check_quota(services, turn, [file.data for file in (*kept, *files)])
    except Failure:
        return False
    return True


async def keep_within_quota(
    services: Services, turn: Turn, found: Observation, earlier: Collection[File]
) -> Observation:
    """Take out a result's files if there is no room for them. The call was made, so it does not count as failed."""
    if await has_room(services, turn, found.files, earlier):
        return found
    return add_note(replace(found, files=(), pictures=()), NO_ROOM)
