"""From an upload's bytes to a stored document, and the words that tell its sender what was read."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from askhop.core.passages import split_passages
from askhop.core.records import Source
from askhop.core.strings import clip, sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.features.documents.parsed_file import MAX_SCANS, Page, ParsedFile
from askhop.features.documents.reading import read_document
from askhop.features.tables.description import summarize_tables
from askhop.features.tables.table_storage import store_tables
from memory import documents
from memory.database import Connection
from memory.turns import Turn

Transcribe = Callable[[bytes], Awaitable[str]]
"""Puts the picture of a page into words, or raises a Failure."""


@dataclass(frozen=True)
class Upload:
    name: str
    parsed: ParsedFile
    passages: list[tuple[int, str]]
    """The page and the text of each."""
    transcribed: tuple[int, ...]
    """The scanned pages that a model has read."""
    digest: str


def make_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


async def read_upload(name: str, data: bytes, megabytes: int, transcribe: Transcribe) -> Upload:
    parsed = await read_document(name, data, megabytes)
    scanned = []
    for number, picture in parsed.scans.items():
        try:
            text = sanitize_text(await transcribe(picture)).strip()
        except Failure:
            break  # The model cannot see, is down or is over its limit. The pages are named as unread.
        if text:
            scanned.append(Page(number, text))
    pages = tuple(sorted([*parsed.pages, *scanned], key=lambda page: page.number))
    if not pages:
        raise Failure("document_scanned", name=name)
    transcribed = tuple(page.number for page in scanned)
    unread = tuple(number for number in parsed.unread_pages if number not in transcribed)
    parsed = replace(parsed, pages=pages, unread_pages=unread, scans={})
    return Upload(name, parsed, await asyncio.to_thread(_cut_pages, pages), transcribed, make_digest(data))


async def store_upload(db: Connection, turn: Turn, upload: Upload) -> None:
    """Its passages are indexed afterwards, by `memory.search.indexing`."""
    parsed = upload.parsed
    unread = " ".join(describe_unread(parsed, Translator("en")))
    document_id = await documents.add(db, turn, upload.name, upload.passages, parsed.page_count, unread, upload.digest)
    await store_tables(db, document_id, parsed.tables)


def describe_upload(upload: Upload, translate: Translator) -> str:
    """What was read and what was not, so that no misreading is silent."""
    parsed, lines = upload.parsed, []
    if parsed.tables:
        lines.append(summarize_tables([table.info for table in parsed.tables], translate))
    elif parsed.page_count:
        read = parsed.page_count - len(parsed.unread_pages)
        lines.append(translate("upload.pages", read=read, count=parsed.page_count))
    else:
        lines.append(translate("upload.characters", count=sum(len(page.text) for page in parsed.pages)))
    if upload.transcribed:
        lines.append(translate("upload.transcribed", pages=_format_ranges(upload.transcribed)))
    lines += describe_unread(parsed, translate)
    if parsed.unread_pages and len(upload.transcribed) == MAX_SCANS:
        lines.append(translate("upload.scan_limit", count=MAX_SCANS))
    if parsed.encoding:
        lines.append(
            translate("upload.encoding", encoding=parsed.encoding, words=_quote_first_words(parsed.pages[0].text))
        )
    return "\n".join(lines)


def describe_unread(parsed: ParsedFile, translate: Translator) -> list[str]:
    lines = []
    if parsed.unread_pages:
        lines.append(translate("upload.unread_pages", pages=_format_ranges(parsed.unread_pages)))
    if parsed.unread_pictures:
        lines.append(translate("upload.unread_pictures", count=parsed.unread_pictures))
    if parsed.unread_attachments:
        lines.append(translate("upload.unread_attachments", names=clip(", ".join(parsed.unread_attachments), 300)))
    return lines


def _cut_pages(pages: Iterable[Page]) -> list[tuple[int, str]]:
    return [(page.number, passage.text) for page in pages for passage in split_passages(page.text, Source(""))]


def _quote_first_words(text: str) -> str:
    """Plain letters read the same in any encoding, so the quote goes on to the first that may be wrong."""
    first = len(text) - len(text.lstrip("".join(map(chr, range(128)))))
    quote = text[:100] if first < 80 else f"{text[:60]} … {text[first - 20 : first + 40]}"
    # As code, nothing in it is taken for Markdown.
    return f"`{' '.join(quote.replace('`', ' ').split())}`"


def _format_ranges(numbers: Iterable[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return clip(", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs), 300)
