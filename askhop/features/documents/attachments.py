"""This module reads the files that came with a question, stores them, and tells their sender what was read."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from askhop.core.passages import split_passages
from askhop.core.pictures import find_picture_type
from askhop.core.records import File, Source, Step
from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.engine.feature import Download
from askhop.engine.services import Services
from askhop.engine.storage_quota import check_quota
from askhop.features.documents.parsed_file import MAX_SCANS, Page, ParsedFile
from askhop.features.documents.reading import check_size, describe_unread, find_locale, format_ranges, read_document
from askhop.features.documents.stored import choose_name, strip_number
from askhop.features.tables.table_records import rename_uniquely, summarize_tables
from askhop.features.tables.table_storage import list_tables, store_tables
from askhop.models import Model, speech, vision
from memory import documents, turn_files, turns
from memory.attachments import digest_of
from memory.database import Connection
from memory.turn_records import Attachment
from memory.turns import Turn

UNREAD = "(This file could not be read as text. Open it with the python tool, in whose working folder it lies.)"
_FOR_PYTHON = ("document_type", "document_long", "document_costly")


@dataclass(frozen=True)
class Upload:
    """An Upload is a document that has been read and is not yet stored."""

    name: str
    data: bytes
    parsed: ParsedFile
    passages: list[tuple[int, str]]
    """The page and the text of each passage."""
    transcribed: tuple[int, ...]
    """The scanned pages that a model has read."""
    is_renamed: bool = False
    failure: Failure | None = None
    """Why no reader could take it, if only its bytes are kept."""

    @cached_property
    def digest(self) -> str:
        return digest_of(self.data)


@dataclass
class Attachments:
    """Attachments holds what has been read of a turn's files. Nothing of it is stored yet."""

    turn: Turn
    """The turn, with its voice messages put into words."""
    keeps_unread: bool
    uploads: list[Upload] = field(default_factory=list)
    photos: list[File] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    """Why each file that was passed over could not be read."""

    def add_quote(self, text: str) -> None:
        self.turn = replace(self.turn, quoted="\n\n".join(filter(None, [self.turn.quoted, text])))

    def add_step(self, kind: str, text: str) -> None:
        self.turn = replace(self.turn, steps=(*self.turn.steps, Step(kind, text, number=len(self.turn.steps) + 1)))


async def read_files(services: Services, turn: Turn, download: Download, *, keeps_unread: bool) -> Attachments:
    """Download and read each of a turn's files. If none of them can be read, raise the first one's Failure."""
    read = Attachments(replace(turn, origin=replace(turn.origin, attachments=())), keeps_unread)
    model = services.model_for(turn.asker, services.settings.senses.vision_model or turn.model)
    for file in turn.origin.attachments:
        try:
            await _read_file(services, read, file, download, model)
        except Failure as failure:
            read.failures.append(failure)
    if read.failures and len(read.failures) == len(turn.origin.attachments):
        raise read.failures[0]
    read.turn = replace(read.turn, options=replace(turn.options, has_photos=bool(read.photos)))
    await check_quota(services, turn, [file.data for file in read.photos] + [file.data for file in read.uploads])
    return read


async def store_files(db: Connection, read: Attachments, old_title: str) -> Turn:
    """Store what was read, and return the changed turn. The documents are indexed afterwards."""
    # Names are chosen in this transaction, since another chat of the same owner may be storing a file too.
    uploads = await _name_uploads(db, read.turn, read.uploads)
    _report_uploads(read, uploads)
    turn = read.turn
    if not await turns.save_reading(db, turn, old_title):
        return turn  # It was stopped or erased while we read its files.
    for upload in uploads:
        parsed = upload.parsed
        unread = " ".join(describe_unread(parsed, Translator("en")))
        added = await documents.add(db, turn, upload.name, upload.passages, parsed.page_count, unread, upload.data)
        await store_tables(db, added, parsed.tables)
    await turn_files.add(db, turn.id, read.photos, "photo")
    await turn_files.remove_unread(db, turn)
    return turn


async def _read_file(services: Services, read: Attachments, file: Attachment, download: Download, model: Model) -> None:
    if file.kind == "photo":
        data = await download(file)
        name = f"photo-{read.turn.id}-{len(read.photos) + 1}.{find_picture_type(data) or 'jpeg'}"
        read.photos.append(File(name, data))
    elif file.kind == "voice":
        await _read_voice(services, read, file, download)
    else:
        locale = find_locale(read.turn.language, read.turn.options.zone)
        upload = await _read_upload(file, download, services.settings.memory.document_megabytes, model, locale)
        if upload.failure and not read.keeps_unread:
            raise upload.failure
        if all((other.name, other.digest) != (upload.name, upload.digest) for other in read.uploads):
            read.uploads.append(upload)


async def _read_voice(services: Services, read: Attachments, file: Attachment, download: Download) -> None:
    settings = services.settings
    if file.seconds > settings.senses.voice_seconds:
        raise Failure("voice_long", seconds=settings.senses.voice_seconds)
    heard = await speech.transcribe(settings, services.quota(read.turn.asker), file.name, await download(file))
    read.add_step("heard", heard)
    # Someone else's voice is context, not the sender's own words.
    if read.turn.question or file.forwarded:
        read.add_quote(f"{file.author}: {heard}" if file.author else heard)
    else:
        read.turn = replace(read.turn, question=heard)


async def _read_upload(file: Attachment, download: Download, megabytes: int, model: Model, locale: str) -> Upload:
    check_size(file.name, file.size, megabytes)
    data = await download(file)
    try:
        parsed = await read_document(file.name, data, megabytes, locale)
    except Failure as failure:
        if failure.key not in _FOR_PYTHON:
            raise
        return Upload(file.name, data, ParsedFile(()), [(0, UNREAD)], (), failure=failure)
    scanned = []
    for number, picture in parsed.scans.items():
        try:
            text = sanitize_text(await vision.transcribe(model, picture)).strip()
        except Failure:
            break  # The model cannot see, is down or is over its limit. The pages are named as unread.
        if text:
            scanned.append(Page(number, text))
    pages = tuple(sorted([*parsed.pages, *scanned], key=lambda page: page.number))
    if not pages:
        raise Failure("document_scanned", name=file.name)
    transcribed = tuple(page.number for page in scanned)
    unread = tuple(number for number in parsed.unread_pages if number not in transcribed)
    parsed = replace(parsed, pages=pages, unread_pages=unread, scans={})
    passages = await asyncio.to_thread(_cut_pages, pages)
    return Upload(file.name, data, parsed, passages, transcribed)


async def _name_uploads(db: Connection, turn: Turn, uploads: list[Upload]) -> list[Upload]:
    """Give each upload and each of its tables a name that is free, since a bank gives every statement the same one.

    The very same file, sent again by the same person, takes the name of its stored copy, and so replaces that.
    """
    if not uploads:
        return []
    stored = await documents.of_owner(db, turn.memory_owner)
    copies = {(strip_number(old.name), old.digest): old for old in stored if old.author == turn.asker}
    replaced = [copies.pop((strip_number(upload.name), upload.digest), None) for upload in uploads]
    file_names = {old.name for old in stored}
    stored_tables = await list_tables(db, turn.memory_owner)
    table_names = {table.info.name for table in stored_tables if table.document not in replaced}
    named = []
    for upload, copy in zip(uploads, replaced, strict=True):
        name = copy.name if copy else choose_name(upload.name, file_names)
        file_names.add(name)
        tables = tuple(rename_uniquely(table, table_names) for table in upload.parsed.tables)
        parsed = replace(upload.parsed, tables=tables)
        named.append(replace(upload, name=name, parsed=parsed, is_renamed=not copy and name != upload.name))
    return named


def _report_uploads(read: Attachments, uploads: list[Upload]) -> None:
    """Tell the sender what was read: in steps, or as the whole answer if nothing was asked."""
    translate = Translator(read.turn.language)
    reports = [f"{upload.name}: {_describe_upload(upload, translate)}" for upload in uploads]
    for failure in read.failures:
        read.add_quote(f"[A file that was sent with this could not be read: {failure.explain(Translator('en'))}]")
        reports.append(failure.explain(translate))
    turn = read.turn
    if uploads and not turn.question:
        reports += [translate(f"notice.unread_{kind}") for kind in turn.options.unread]
        names = ", ".join(upload.name for upload in uploads)
        answer = "\n\n".join([translate("memory.stored", name=names), *reports])
        read.turn = replace(turn, question=translate("memory.stored_file", name=names), strategy="", answer=answer)
    else:
        read.turn = replace(turn, question=turn.question or translate("chat.no_question"))
        for report in reports:
            read.add_step("file", report)


def _describe_upload(upload: Upload, translate: Translator) -> str:
    """Say what was read of a file and what was not, so that no misreading is silent.

    The details come last, as a Markdown quote, which a chat can fold.
    """
    parsed, lines = upload.parsed, []
    sizes, details = summarize_tables(parsed.tables, translate)
    if upload.failure:
        lines += [upload.failure.explain(translate), translate("upload.kept_unread")]
    elif parsed.page_count:
        read = parsed.page_count - len(parsed.unread_pages)
        lines.append(translate("upload.pages", read=read, count=parsed.page_count))
    elif not sizes:
        lines.append(translate("upload.characters", count=sum(len(page.text) for page in parsed.pages)))
    lines += sizes
    if upload.transcribed:
        lines.append(translate("upload.transcribed", pages=format_ranges(upload.transcribed)))
    lines += describe_unread(parsed, translate)
    if parsed.unread_pages and len(upload.transcribed) == MAX_SCANS:
        lines.append(translate("upload.scan_limit", count=MAX_SCANS))
    if parsed.encoding:
        details.append(
            translate("upload.encoding", encoding=parsed.encoding, words=_quote_first_words(parsed.pages[0].text))
        )
    if upload.is_renamed:
        lines.append(translate("upload.renamed"))
    return "\n".join([*lines, *(f"> {line}" for line in details)])


def _cut_pages(pages: Iterable[Page]) -> list[tuple[int, str]]:
    return [(page.number, passage.text) for page in pages for passage in split_passages(page.text, Source(""))]


def _quote_first_words(text: str) -> str:
    """Quote a text's opening and its first letter outside ASCII, which is where a wrong encoding would show."""
    first = len(text) - len(text.lstrip("".join(map(chr, range(128)))))
    quote = text[:100] if first < 80 else f"{text[:60]} … {text[first - 20 : first + 40]}"
    # As code, nothing in it is taken for Markdown.
    return f"`{' '.join(quote.replace('`', ' ').split())}`"
