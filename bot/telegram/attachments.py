"""Reads the files that came with a question, once, before its strategy runs."""

import asyncio
from dataclasses import asdict, replace

from telegram import Bot
from telegram.error import TelegramError

from askhop.agent import Agent
from askhop.catalogue import Catalogue, Failure
from askhop.documents import Page, check, read_document
from askhop.tools.passages import cut
from bot.telegram.origin import Attachment, Origin
from memory import documents, turns
from memory.turns import Turn
from strategies.prompts import clip
from strategies.records import Source

# So that "summarise this" has something to go on, a turn quotes the start of its file.
OPENING = 12_000


async def read_attachments(agent: Agent, bot: Bot, turn: Turn) -> Turn:
    """The turn with its files put into words. It comes back finished if they fail, or if nothing was asked."""
    origin, say = Origin.of(turn), Catalogue(turn.language)
    if turn.status != "pending" or not origin.attachments:
        return turn
    [file] = origin.attachments
    if not turn.question:
        turn = replace(turn, question=say("memory.stored_file", name=file.name), strategy="")
    parts: list[tuple[int, str]] = []
    try:
        megabytes = agent.settings.memory.document_megabytes
        check(file.name, file.size, megabytes)
        pages = await read_document(file.name, await _download(bot, file), megabytes)
        parts = await asyncio.to_thread(_passages, pages)
        opening = clip("\n".join(text for _, text in parts[:100]), OPENING)
        turn = replace(turn, quoted=opening, origin=asdict(replace(origin, attachments=())))
        if not turn.strategy:
            turn = replace(turn, status="answered", answer=say("memory.stored", name=file.name))
    except Failure as failure:
        turn = replace(turn, status="failed", error=failure.explain(say))
    async with agent.database.write() as db:
        if parts:
            await documents.add(db, turn, file.name, parts)
        await turns.save_reading(db, turn)
    return turn


def _passages(pages: list[Page]) -> list[tuple[int, str]]:
    return [(page.number, passage.text) for page in pages for passage in cut(page.text, Source(""))]


async def _download(bot: Bot, file: Attachment) -> bytes:
    try:
        return bytes(await (await bot.get_file(file.file_id)).download_as_bytearray(read_timeout=120))
    except TelegramError:
        raise Failure("download") from None
