"""This module gives a turn's tools the stored files of its memory owner."""

from collections.abc import Callable

from askhop.core.records import File
from askhop.engine.turn_context import TurnContext
from memory import attachments, file_listing


async def list_names(ctx: TurnContext) -> list[str]:
    """List the names of the files that a turn may open, the newest first."""
    async with ctx.database.read() as db:
        stored = await file_listing.list_files(db, ctx.turn)
    return list(dict.fromkeys([*(file.name for file in reversed(ctx.files)), *(file.name for file in stored)]))


async def load_files(ctx: TurnContext, wanted: Callable[[str], bool]) -> list[File]:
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
