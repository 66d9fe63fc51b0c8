"""This module gathers what a run's folder holds: the memory owner's files, typed tables and skills."""

import asyncio
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from askhop.core.strings import clip
from askhop.engine.turn_context import TurnContext
from askhop.features.python.program import locate_table
from askhop.features.skills.skill_files import Skill
from askhop.features.tables.table_records import LinkedTables, Table, rename_uniquely, unpack_columns
from askhop.features.tables.table_storage import list_tables, load_tables
from memory import attachments, documents, file_listing
from memory.file_listing import StoredFile

# Code can work out a name, so the folder also gets the newest of the files that it does not spell out.
UNNAMED_FILES = 40
UNNAMED_MEGABYTES = 16
NAMED_MEGABYTES = 200


@dataclass
class Inputs:
    """Inputs are the files of one run, and where they came from."""

    files: dict[str, bytes] = field(default_factory=dict)
    """The files by their paths from the working folder."""
    stored: dict[str, StoredFile] = field(default_factory=dict)
    document_ids: dict[str, int] = field(default_factory=dict)
    """The document behind each stored table's file."""
    outside: set[str] = field(default_factory=set)
    """The files that may hold a stranger's words or the person's private data."""
    left_out: list[str] = field(default_factory=list)

    def describe(self) -> str:
        names = ", ".join(name for name in self.files if "/" not in name)
        others = clip(", ".join(self.left_out), 600)
        return f"The folder held: {clip(names, 1500) or 'no files'}." + (
            f" These {len(self.left_out)} are there only if the code spells out their names: {others}" if others else ""
        )


async def gather_inputs(ctx: TurnContext, code: str, skills: Sequence[Skill]) -> Inputs:
    inputs = Inputs()
    await _add_stored_files(inputs, ctx, code)
    for file in ctx.files:
        inputs.files[_name_on_disk(file.name)] = file.data
        if file.role == "fetched":
            inputs.outside.add(_name_on_disk(file.name))
    for name in [name for name in inputs.files if f"outputs/{name}" in code]:
        # Code looks for a file where earlier code saved it. It is sent again only if it is written again.
        inputs.files[f"outputs/{name}"] = inputs.files[name]
    if "load_table" in code:
        await _add_tables(inputs, ctx, code)
    for skill in skills:
        if "skills" in code and skill.name in code:
            inputs.files |= await asyncio.to_thread(skill.read_files)
    return inputs


async def record_reading(ctx: TurnContext, inputs: Inputs, opened: Collection[str]) -> bool:
    """Note which stored files a run opened, so that forgetting one reaches this turn. Say if it read outside text."""
    names = {name.removeprefix("outputs/") for name in opened}
    files = [file for name, file in inputs.stored.items() if name in names]
    document_ids = {document_id for name, document_id in inputs.document_ids.items() if name in names}
    if files or document_ids:
        async with ctx.database.write(ctx.turn.memory_owner) as db:
            await file_listing.record_opening(db, ctx.turn, files)
            if document_ids:
                await documents.record_use(db, ctx.turn.id, document_ids)
    return bool(names & inputs.outside)


async def _add_stored_files(inputs: Inputs, ctx: TurnContext, code: str) -> None:
    made_now = {file.name for file in ctx.files}
    async with ctx.database.read() as db:
        stored = [file for file in await file_listing.list_files(db, ctx.turn) if file.name not in made_now]
        named_room, unnamed_room, places = NAMED_MEGABYTES * 2**20, UNNAMED_MEGABYTES * 2**20, UNNAMED_FILES
        for file in stored:
            name = _name_on_disk(file.name)
            if name in inputs.files:
                continue
            if PurePosixPath(name).stem in code and file.size <= named_room:
                named_room -= file.size
            elif places and file.size <= unnamed_room:
                unnamed_room, places = unnamed_room - file.size, places - 1
            else:
                inputs.left_out.append(name)
                continue
            if (data := await attachments.load(db, file.attachment_id)) is not None:
                inputs.files[name], inputs.stored[name] = data, file
                inputs.outside.add(name)


async def _add_tables(inputs: Inputs, ctx: TurnContext, code: str) -> None:
    """Add the tables whose names stand in the code. They have the names that `sql` gives them."""
    async with ctx.database.read() as db:
        stored = await list_tables(db, ctx.turn.memory_owner)
        wanted = [table for table in stored if table.info.name.lower() in code.lower()]
        tables = await load_tables(db, wanted)
    inputs.document_ids = {f"../home/{locate_table(table.info.name)}": table.document.id for table in wanted}
    taken = {table.info.name for table in stored}
    linked = [rename_uniquely(table, taken) for own in ctx.tool_context.state(LinkedTables).values() for table in own]
    for table in [*tables, *(table for table in linked if table.info.name.lower() in code.lower())]:
        path = f"../home/{locate_table(table.info.name)}"
        inputs.files[path] = await asyncio.to_thread(_encode_table, table)
        inputs.outside.add(path)


def _encode_table(table: Table) -> bytes:
    columns = [(column.name, column.type) for column in table.info.columns]
    return json.dumps({"columns": columns, "rows": table.info.row_count, "cells": unpack_columns(table.data)}).encode()


def _name_on_disk(name: str) -> str:
    """Return a file's own name, unless a disk could not hold it or the folder has a use for it."""
    name = name.replace("/", "_").replace("\0", "_").encode(errors="replace")[-250:].decode(errors="ignore")
    return f"_{name}" if name in ("", ".", "..", "outputs", "skills") else name
