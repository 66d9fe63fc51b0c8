"""The `read` tool gives a page, a feed, a video's captions or a document, whole if it fits, or else in parts."""

import asyncio
import re
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any

import httpx

from askhop.core.charsets import decode_text
from askhop.core.passages import make_page_source, split_passages
from askhop.core.records import File, Observation, Passage, Source
from askhop.core.strings import clip, find_urls
from askhop.core.tokens import shorten
from askhop.core.tool import ToolContext, ToolError
from askhop.core.tool_arguments import FromText, WrongArguments, read_signature
from askhop.core.tool_results import Goal, PartNumber, fit_passages
from askhop.core.translator import Failure, Translator
from askhop.engine.outgoing_files import clean_name
from askhop.features.documents.reading import describe_unread, read_document
from askhop.features.tables.table_records import LinkedTables, Table, describe_table, rename_uniquely
from askhop.features.web.captions import find_video_id, read_video
from askhop.features.web.download import FILE_MEGABYTES, TEXT_MEGABYTES, DownloadedPage, Downloader
from askhop.runtime.background import run_in_own_thread

DESCRIPTION = (
    "Reads a page, feed, document or YouTube video's captions, whole or in parts, "
    "at an address that the user or a result gave."
)
SCRIPTS_NOTE = "This is all that the page gives without its scripts. Any more of it needs a browser."
VIDEO_NOTE = "This is only the page around a video. The video itself was not watched or heard."
FEED_NOTE = "This is a feed of {count} items. A summary that ends in … is cut: read its link for the rest."

CACHE_SIZE = 16
CACHE_SECONDS = 300
CACHE_MEGABYTES = 2 * FILE_MEGABYTES

_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w-]+)", re.I)


@dataclass(frozen=True)
class Contents:
    """Contents are what could be read at one address."""

    passages: tuple[Passage, ...]
    note: str = ""
    """The note says what could not be read."""
    tables: tuple[Table, ...] = ()
    file: File | None = None
    """The download itself, unless it is a web page."""
    unread: str = ""
    """The part of the note that tells of content which is missing from the passages."""


@dataclass
class Downloads:
    """Downloads says whether the turn has a sandbox, for which the files that it reads are then kept."""

    are_kept: bool = False


@dataclass
class _SharedPage:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    contents: Contents | None = None


class _SharedPages(dict[str, _SharedPage]):
    """_SharedPages holds the pages that a turn and its branches have downloaded, by address."""


@dataclass(frozen=True)
class Reader:
    """A Reader downloads pages and turns them into passages."""

    downloader: Downloader
    seconds: float = 20
    _cache: dict[str, tuple[float, Contents]] = field(default_factory=dict)
    """The cache holds pages that take several calls to read, each with the time until which it is kept."""

    async def read(
        self,
        url: Annotated[str, "the page's URL"],
        goal: Goal = "",
        part: PartNumber = 0,
        *,
        from_text: FromText,
        context: ToolContext,
    ) -> Observation:
        url, words = _find_url_in_text(url) if from_text else (_complete_url(url), "")
        if not url:
            raise ToolError("Give the page's URL, starting with https://.")
        expiry, contents = self._cache.get(url, (0, None))
        if not contents or expiry < time.monotonic():
            expiry, contents = time.monotonic() + CACHE_SECONDS, await self.load(url, context)
        files = (contents.file,) if contents.file and context.state(Downloads).are_kept else ()
        saved = [f"The python tool has this file as {file.name}." for file in files]
        note = "\n".join(filter(None, [contents.note, _offer_tables(url, contents.tables, context), *saved]))
        found = await fit_passages(contents.passages, context.result_tokens, goal=goal or words, part=part, note=note)
        self._cache.pop(url, None)
        if len(found.shown) < len(found.passages):
            self._cache[url] = expiry, contents
            while len(self._cache) > CACHE_SIZE or self._count_cached_bytes() > CACHE_MEGABYTES * 2**20:
                del self._cache[next(iter(self._cache))]
        return replace(found, files=files, unread=contents.unread)

    def _count_cached_bytes(self) -> int:
        return sum(len(contents.file.data) for _, contents in self._cache.values() if contents.file)

    async def load(self, url: str, context: ToolContext) -> Contents:
        """Return what can be read at an address. A turn downloads each page once."""
        page = context.state(_SharedPages).setdefault(url.partition("#")[0], _SharedPage())
        async with page.lock:
            page.contents = page.contents or await self._load(url, context.language)
        return page.contents

    async def _load(self, url: str, language: str) -> Contents:
        try:
            async with asyncio.timeout(self.seconds):
                if video_id := find_video_id(url):
                    video = await read_video(video_id, language, self.downloader, self.seconds)
                    source = Source(clip(video.title or url, 150), url)
                    passages = await asyncio.to_thread(split_passages, video.text or video.title, source)
                    return Contents(passages, video.note)
                download = await self.downloader.get(url)
            contents = await (
                run_in_own_thread(lambda: _read_page(download)) if download.is_text else _read_file(download, language)
            )
        except TimeoutError:
            raise ToolError(f"The page did not load within {self.seconds:g} seconds.", cause="timeout") from None
        except UnicodeError:
            raise ToolError("The page or its address is not readable text.", cause="unreadable") from None
        except Failure as failure:
            raise ToolError(failure.explain(Translator("en")), cause="unreadable") from None
        if not contents.passages:
            raise ToolError(
                "The page has no readable text. It may need a browser to run its scripts.", cause="unreadable"
            )
        return contents


def _offer_tables(url: str, tables: Sequence[Table], context: ToolContext) -> str:
    """Hand a file's tables to `sql` for the rest of the turn, and describe them."""
    if not tables:
        return ""
    linked = context.state(LinkedTables)
    if url not in linked:
        taken = {table.info.name for earlier in linked.values() for table in earlier}
        linked[url] = [rename_uniquely(table, taken) for table in tables]
    described = "\n".join(describe_table(table.info) for table in linked[url])
    return shorten(f"Compute over it with the sql tool.\n{described}", context.result_tokens // 2)


def find_url_to_read(arguments: str | Mapping[str, Any]) -> str:
    """Return the URL that a call of `read` with these arguments would open, or "" if it would open none."""
    try:
        named = read_signature(partial(Reader.read, None, context=None)).parse(arguments)  # type: ignore[arg-type]
    except WrongArguments:
        return ""
    return _find_url_in_text(named["url"])[0] if named["from_text"] else _complete_url(named["url"])


def _complete_url(address: str) -> str:
    """Return a native call's address as it was written, with a scheme if it had none, or "" if it is no address."""
    address = address.strip()
    if address.lower().startswith(("http://", "https://")):
        return address
    return f"https://{address}" if any(map(address.startswith, find_urls(address, bare=True))) else ""


def _find_url_in_text(text: str) -> tuple[str, str]:
    """Return the URL in a call that was written as text, or "", and the other words."""
    text = text.strip()
    # Alone, a URL is exact (some end in a full stop). In a sentence, punctuation may follow it.
    if text.lower().startswith(("http://", "https://")) and len(text.split()) == 1:
        return text, ""
    if urls := find_urls(text):
        return urls[0], text.replace(urls[0], " ").strip()
    if (hosts := find_urls(text, bare=True)) and text.startswith(hosts[0]):
        return f"https://{hosts[0]}", text.removeprefix(hosts[0]).strip()
    return "", text


def _read_page(download: DownloadedPage) -> Contents:
    from askhop.features.web.page_data import read_feed

    is_html = "html" in download.content_type
    if feed := read_feed(download.body, download.url):
        title, items = feed
        text, date, notes = "\n\n".join(items), "", [FEED_NOTE.format(count=len(items))]
    else:
        head = download.body[:2048].decode("ascii", "ignore") if is_html else ""
        label = _CHARSET.search(f"{download.content_type} {head}")
        text, _ = decode_text(download.body, label[1] if label else "")
        text, title, date, notes = _read_html(text, download.url) if is_html else (text, "", "", [])
    unread = ""
    if download.truncated:
        unread = f"Only the first {TEXT_MEGABYTES} MB of the page were downloaded. The rest cannot be read."
        notes.append(unread)
    source = Source(clip(title or download.url, 150), download.url)
    file = None if is_html or download.truncated else _keep(download, httpx.URL(download.url).path)
    return Contents(split_passages(text, source, date), " ".join(notes), file=file, unread=unread)


def _read_html(markup: str, url: str) -> tuple[str, str, str, list[str]]:
    """Return a page's text with its structured data, its title, its date, and notes on what it lacks."""
    from askhop.features.documents.markup import convert_html
    from askhop.features.web.page_data import read_page_data

    article = convert_html(markup, url)
    data = read_page_data(markup, article.text)
    description = data.description if data.needs_scripts or data.is_video else ""
    text, notes = article.text.strip(), [SCRIPTS_NOTE] if data.needs_scripts else []
    if data.is_placeholder and text:
        text, notes = "", [f'The page needs a browser to run its scripts. It shows only "{clip(text, 60)}".']
        if not (description or data.structured):
            raise ToolError(notes[0], cause="unreadable")
    parts = text, description, data.structured and f"The page's structured data:\n{data.structured}"
    if data.is_video:
        notes.append(VIDEO_NOTE)
    return "\n\n".join(filter(None, parts)), article.title, article.date, notes


def _keep(download: DownloadedPage, name: str) -> File:
    """Make a file of a download. A mark of its address keeps it from taking the place of the person's own file."""
    path = PurePosixPath(clean_name(PurePosixPath(name).name))
    mark = zlib.crc32(download.url.encode())
    return File(f"{path.stem[:40]}-{mark:08x}{path.suffix}", download.body, "fetched", overwrites=True)


async def _read_file(download: DownloadedPage, language: str) -> Contents:
    url = httpx.URL(download.url)
    name = clip(url.path.rpartition("/")[2] or url.host, 150)
    if download.truncated:
        raise Failure("document_large", name=name, megabytes=FILE_MEGABYTES)
    if download.is_pdf and not name.lower().endswith(".pdf"):
        name += ".pdf"
    elif download.is_csv and not name.lower().endswith((".csv", ".tsv")):
        name += ".csv"
    parsed = await read_document(name, download.body, FILE_MEGABYTES)
    if not (pages := parsed.pages):
        raise Failure("document_scanned", name=name)
    translate = Translator(language)

    def cut_pages() -> tuple[Passage, ...]:
        sourced = ((page.text, make_page_source(name, page.number, translate, download.url)) for page in pages)
        return tuple(passage for text, source in sourced for passage in split_passages(text, source))

    unread = " ".join(describe_unread(parsed, Translator("en")))
    return Contents(await asyncio.to_thread(cut_pages), unread, parsed.tables, _keep(download, name), unread)
