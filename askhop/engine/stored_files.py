"""This module gives a turn's tools the stored files of its memory owner, and holds each person to a storage quota."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from askhop.core.records import File, Observation
from askhop.core.tool_results import add_note
from askhop.core.translator import Failure
from askhop.engine.services import Services
from memory import attachments, file_listing
from memory.turns import Turn

if TYPE_CHECKING:
    from askhop.engine.turn_context import TurnContext

NO_ROOM = "The user's storage is full, so this call's files were neither stored nor sent, whatever it says above."


async def list_names(ctx: "TurnContext") -> list[str]:
    """List the names of the files that a turn may open, the newest first."""
    async with ctx.database.read() as db:
        stored = await file_listing.list_files(db, ctx.turn)
    return list(dict.fromkeys([*(file.name for file in reversed(ctx.files)), *(file.name for file in stored)]))


async def load_files(ctx: "TurnContext", wanted: Callable[[str], bool]) -> list[File]:
    """Load the newest version of each file with a wanted name. Forgetting the file then erases this turn's work."""
    files = {file.name: file for file in ctx.files if wanted(file.name)}
    async with ctx.database.read() as db:
        stored = await file_listing.list_files(db, ctx.turn)
        opened = [file for file in stored if wanted(file.name) and file.name not in files]
        for file in opened:
            if (data := await attachments.load(db, file.attachment_id)) is not None:
                files[file.name] = File(file.name, data)
    if opened:
        async with ctx.database.write(ctx.turn.memory_owner) as db:
            await file_listing.record_opening(db, ctx.turn, opened)
    return list(files.values())


async def check_quota(services: Services, turn: Turn, contents: Collection[bytes]) -> None:
    """Raise a Failure if storing these files would take a turn's asker past the quota. A second copy takes no room."""
    megabytes = services.settings.limits.storage_megabytes
    if not megabytes or not contents:
        return
    async with services.database.read() as db:
        used = await attachments.count_bytes(db, turn.asker)
        needed = sum([len(data) for data in set(contents) if not await attachments.find(db, turn.memory_owner, data)])
    if needed and used + needed > megabytes * 2**20:
        raise Failure("storage_full", used=used / 2**20, needed=needed / 2**20, megabytes=megabytes)


async def keep_within_quota(services: Services, turn: Turn, found: Observation) -> Observation:
    """Take out a result's files if there is no room for them. The call was made, so it does not count as failed."""
    try:
        await check_quota(services, turn, [file.data for file in found.files])
    except Failure:
        return add_note(replace(found, files=(), pictures=()), NO_ROOM)
    return found
