"""Reads the files that came with a question, once, before its strategy runs."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

from askhop.core.records import Step
from askhop.core.translator import Failure, Translator
from askhop.engine.feature import Download
from askhop.engine.services import Services
from askhop.features.documents.ingestion import Upload, describe_upload, make_digest, read_upload
from askhop.features.documents.reading import check_size
from askhop.models import speech, vision
from memory import documents
from memory.turn_records import Attachment
from memory.turns import Turn


@dataclass
class Reading:
    """What a turn's files hold. Nothing of it is stored yet."""

    turn: Turn
    """With its files put into words. If they only had to be stored, it has an answer and no strategy."""
    uploads: dict[str, Upload] = field(default_factory=dict)
    """Its documents, by name."""
    renamed: set[str] = field(default_factory=set)
    """The names that documents were given because their own were taken."""
    images: list[str] = field(default_factory=list)
    """The pictures, as data: URLs, if it is the asker's own model that could see them."""

    def add_quote(self, text: str) -> None:
        self.turn = replace(self.turn, quoted="\n\n".join(filter(None, [self.turn.quoted, text])))

    def add_step(self, kind: str, text: str) -> None:
        self.turn = replace(self.turn, steps=(*self.turn.steps, Step(kind, text, number=len(self.turn.steps) + 1)))


async def read_files(services: Services, turn: Turn, download: Download) -> Reading:
    reading, translate = Reading(replace(turn, origin=replace(turn.origin, attachments=()))), Translator(turn.language)
    photos = []
    for file in turn.origin.attachments:
        if file.kind == "photo":
            photos.append(vision.to_data_url(await download(file)))
        elif file.kind == "voice":
            await _read_voice(services, reading, file, download)
        else:
            await _read_document(services, reading, file, download)

    question = reading.turn.question or translate("chat.no_question")
    if photos:
        model = services.model_for(turn.asker, services.settings.senses.vision_model or turn.model)
        seen = await vision.describe(model, photos, question, turn.day)
        reading.add_step("seen", seen)
        reading.add_quote(f"[Picture] {seen}")
        reading.images = photos if services.settings.senses.vision_model in ("", turn.model) else []

    reports = _report_uploads(reading, translate)
    if reports and not reading.turn.question:
        reports += [translate(f"notice.unread_{kind}") for kind in turn.options.unread]
        names = ", ".join(reading.uploads)
        question, answer = translate("memory.stored_file", name=names), translate("memory.stored", name=names)
        reading.turn = replace(reading.turn, strategy="", answer="\n\n".join([answer, *reports]))
    else:
        for report in reports:
            reading.add_step("file", report)
    reading.turn = replace(reading.turn, question=question)
    return reading


def _report_uploads(reading: Reading, translate: Translator) -> list[str]:
    reports = []
    for name, upload in reading.uploads.items():
        report = f"{name}: {describe_upload(upload, translate)}"
        reports.append(f"{report}\n{translate('upload.renamed')}" if name in reading.renamed else report)
    return reports


async def _read_voice(services: Services, reading: Reading, file: Attachment, download: Download) -> None:
    settings = services.settings
    if file.seconds > settings.senses.voice_seconds:
        raise Failure("voice_long", seconds=settings.senses.voice_seconds)
    heard = await speech.transcribe(settings, services.quota(reading.turn.asker), file.name, await download(file))
    reading.add_step("heard", heard)
    # Someone else's voice is context, not the sender's own words.
    if reading.turn.question or file.forwarded:
        reading.add_quote(f"{file.author}: {heard}" if file.author else heard)
    else:
        reading.turn = replace(reading.turn, question=heard)


async def _read_document(services: Services, reading: Reading, file: Attachment, download: Download) -> None:
    turn, settings = reading.turn, services.settings
    model = services.model_for(turn.asker, settings.senses.vision_model or turn.model)
    check_size(file.name, file.size, settings.memory.document_megabytes)
    data = await download(file)
    async with services.database.read() as db:
        stored = await documents.of_owner(db, turn.memory_owner)
    # A bank gives every month's statement one name. Only the very same file, sent again, may have a name that is taken.
    same = turn.asker, make_digest(data)
    taken = {*reading.uploads, *(old.name for old in stored if (old.author, old.digest) != same)}
    name, path, number = file.name, PurePath(file.name), 1
    while name in taken:
        name = f"{path.stem} ({(number := number + 1)}){path.suffix}"
    if name != file.name:
        reading.renamed.add(name)
    transcribe = partial(vision.transcribe, model)
    reading.uploads[name] = await read_upload(name, data, settings.memory.document_megabytes, transcribe)
