"""Reads the files that came with a question, once, before its strategy runs."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace

from telegram import Bot
from telegram.error import TelegramError

from askhop.app import MAX_RESTARTS, App
from askhop.documents import Page, check, read_document
from askhop.locales.catalogue import Catalogue, Failure
from askhop.models import speech, vision
from askhop.text.passages import cut
from memory import calls, documents, turns
from memory.database import StorageError
from memory.records import Attachment
from memory.turns import Turn
from strategies.records import Source, Step
from strategies.text import clip

MAX_DOWNLOAD_MEGABYTES = 20
# So that "summarise this" has something to go on, a turn quotes the start of its file.
OPENING = 12_000


@dataclass
class _Reading:
    question: str
    quotes: list[str]
    steps: list[Step] = field(default_factory=list)
    documents: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    images: list[str] = field(default_factory=list)
    """The pictures, if it is the asker's own model that could see them."""


async def read_attachments(app: App, bot: Bot, turn: Turn) -> Turn:
    """The turn with its files put into words. It comes back finished if they fail, or only had to be stored."""
    if turn.status != "pending" or turn.attempts > MAX_RESTARTS or (turn.question and not turn.origin.attachments):
        return turn
    # A file can kill the process too, so a reading that never ends counts as an attempt.
    async with app.quarantine(turn):
        async with app.database.write() as db:
            await turns.change(db, turn.id, attempts=turn.attempts + 1)
        try:
            return await _read_and_store(app, bot, turn)
        finally:
            with suppress(StorageError):
                async with app.database.write() as db:
                    await turns.change(db, turn.id, attempts=turn.attempts)


async def _read_and_store(app: App, bot: Bot, turn: Turn) -> Turn:
    origin, say = turn.origin, Catalogue(turn.language)
    reading = _Reading(turn.question, [turn.quoted])
    try:
        await _read(app, bot, turn, reading)
    except Failure as failure:
        turn = replace(turn, status="failed", error=failure.explain(say))
    else:
        turn = _with(reading, replace(turn, origin=replace(origin, attachments=())), say)
    async with app.database.write() as db:
        if not await turns.still_open(db, [turn.id]):
            return replace(turn, status="stopped")
        for name, parts in reading.documents.items():
            await documents.add(db, turn, name, parts)
        if reading.images:
            await calls.save_images(db, turn.id, reading.images)
        await turns.save_reading(db, turn, turn.question or origin.attachments[0].name)
    return turn


def _with(reading: _Reading, turn: Turn, say: Catalogue) -> Turn:
    steps = tuple(replace(step, number=number) for number, step in enumerate(reading.steps, 1))
    turn = replace(turn, quoted="\n\n".join(filter(None, reading.quotes)), steps=steps)
    if reading.question or not reading.documents:
        return replace(turn, question=reading.question or say("chat.no_question"))
    names = ", ".join(reading.documents)
    question, answer = say("memory.stored_file", name=names), say("memory.stored", name=names)
    return replace(turn, question=question, strategy="", status="answered", answer=answer)


async def _read(app: App, bot: Bot, turn: Turn, reading: _Reading) -> None:
    settings, say, images = app.settings, Catalogue(turn.language), []
    for file in turn.origin.attachments:
        if file.kind == "photo":
            images.append(vision.to_data_url(await _download(bot, file)))
        elif file.kind == "voice":
            if file.seconds > settings.senses.voice_seconds:
                raise Failure("voice_long", seconds=settings.senses.voice_seconds)
            audio = await _download(bot, file)
            heard = await speech.transcribe(settings, app.quota(turn.asker), file.name, audio)
            reading.steps.append(Step("heard", heard))
            # Someone else's voice is context, not the sender's own words.
            if reading.question or file.forwarded:
                reading.quotes.append(heard)
            else:
                reading.question = heard
        else:
            check(file.name, file.size, settings.memory.document_megabytes)
            pages = await read_document(file.name, await _download(bot, file), settings.memory.document_megabytes)
            parts = reading.documents[file.name] = await asyncio.to_thread(_passages, pages)
            reading.quotes.append(clip("\n".join(text for _, text in parts[:100]), OPENING))
    if images:
        model = app.model_for(turn.asker, settings.senses.vision_model or turn.model)
        seen = await vision.describe(model, images, reading.question or say("chat.no_question"), turn.day)
        reading.images = images if settings.senses.vision_model in ("", turn.model) else []
        reading.steps.append(Step("seen", seen))
        reading.quotes.append(f"[Picture] {seen}")


def _passages(pages: list[Page]) -> list[tuple[int, str]]:
    return [(page.number, passage.text) for page in pages for passage in cut(page.text, Source(""))]


async def _download(bot: Bot, file: Attachment) -> bytes:
    if file.size > MAX_DOWNLOAD_MEGABYTES * 2**20:
        raise Failure("document_large", name=file.name, megabytes=MAX_DOWNLOAD_MEGABYTES)
    try:
        return bytes(await (await bot.get_file(file.file_id)).download_as_bytearray(read_timeout=120))
    except TelegramError:
        raise Failure("download") from None
