"""This module keeps a made file from carrying the person's data away when it is opened.

A planted order can have a model hide data in the address of a link or a picture. So once the prompt holds outside text,
a file may hide only addresses that a person or retrieved content gave, as an answer may.
"""

import asyncio
import html
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from askhop.core.records import File, Observation
from askhop.core.strings import clip
from askhop.core.tool_results import add_note
from askhop.engine.known_addresses import KnownAddresses, get_host
from memory import file_listing
from memory.database import Database
from memory.turns import Turn

WITHHELD = (
    "{name} was NOT sent, whatever it says above: it links to or loads addresses that neither the user nor any page "
    "gave: {urls}. Save it again without them, or with them as plain text."
)
SEALED = "{name} will load nothing from the web but libraries and fonts from the usual CDNs, so embed its pictures."
MAX_UNPACKED = 64 * 2**20

_CDNS = (
    "cdn.jsdelivr.net",
    "cdnjs.cloudflare.com",
    "unpkg.com",
    "cdn.plot.ly",
    "cdn.tailwindcss.com",
    "fonts.googleapis.com",
    "fonts.gstatic.com",
)
# A script can put an address together, which no reading of the page would find. So the browser is told to block it.
_POLICY = (
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'unsafe-inline' 'unsafe-eval' data: blob: "
    f"{' '.join(f'https://{host}' for host in _CDNS)}; form-action 'none'\">"
).encode()
_PAGES = (".html", ".htm")
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*<!doctype[^>]*>)?", re.I)
_WHOLE_ADDRESS = re.compile(r"(?:https?:/*|//+)(.+)", re.I)
# A formula can join more to an address, which then counts as another one.
_ADDRESS = re.compile(r"""https?:/*([^\s"'<>]+(?:"+\s*&)?)|(?<![\w+/:])//([^\s"'<>]+)""", re.I)
_PDF_TARGET = re.compile(r"/URI\s*\(((?:\\.|[^\\)])*)")
_OFFICE_TARGET = re.compile(r"""(?:Target|href|instr)\s*=\s*("[^"]*"|'[^']*')|<(?:f|w:instrText)\b[^<>]*>([^<]*)""")
_FORMULA = re.compile(r"(?:hyperlink|image|webservice|import\w{1,4})\s*\([^\n]*", re.I)


async def guard_files(database: Database, turn: Turn, known: KnownAddresses, found: Observation) -> Observation:
    """Keep back each file of a result that hides a made-up address, seal its web pages, and tell the model."""
    files = []
    for file in found.files:
        if file.role == "sent":
            hidden = await asyncio.to_thread(_find_hidden, file)
            unknown = [url for url in hidden if get_host(url) not in _CDNS and url not in known]
            if unknown:
                # A corrected CV keeps its links, whether or not the model was shown them.
                async with database.read() as db:
                    originals = await file_listing.load_originals(db, turn)
                given = await asyncio.to_thread(_list_given, originals)
                unknown = [url for url in unknown if url not in given]
            if unknown:
                file = replace(file, role="kept")
                found = add_note(found, WITHHELD.format(name=file.name, urls=clip(", ".join(unknown), 400)))
            elif file.name.lower().endswith(_PAGES):
                file = replace(file, data=_seal(file.data))
                found = add_note(found, SEALED.format(name=file.name))
        files.append(file)
    return replace(found, files=tuple(files))


def _seal(page: bytes) -> bytes:
    if page.startswith((b"\xff\xfe", b"\xfe\xff")):
        page = _decode(page).encode("utf-8-sig")
    end = opening.end() if (opening := _OPENING.match(page)) else 0
    return page[:end] + _POLICY + page[end:].removeprefix(_POLICY)


def _find_hidden(file: File) -> list[str]:
    """Find the addresses that a file links to or loads, as opposed to those that it only shows."""
    targets = [target for suffix, text in _list_parts(file) for target in _list_targets(suffix, text)]
    # A browser reads an address without its line ends and tabs, and takes a backslash for a slash.
    hidden: list[str] = []
    for target in (re.sub(r"[\t\r\n]", "", target).replace("\\", "/").strip() for target in targets):
        whole = _WHOLE_ADDRESS.fullmatch(target)
        hidden += [whole[1]] if whole else _find_addresses([target])
    return list(dict.fromkeys(hidden))


def _list_given(originals: Iterable[File]) -> set[str]:
    given = set()
    for file in originals:
        for suffix, text in _list_parts(file):
            texts = [html.unescape(text), *([re.sub("[,;]", " ", text)] if suffix == ".csv" else [])]
            given.update(_find_addresses(texts))
        given.update(_find_hidden(file))
    return given


def _find_addresses(texts: Iterable[str]) -> list[str]:
    return [(full or short).rstrip(");,") for text in texts for full, short in _ADDRESS.findall(text)]


def _list_parts(file: File) -> Iterator[tuple[str, str]]:
    """List the suffix and the text of a file, or of each file in it if it is a zip file, as an office file is."""
    if not file.data.startswith(b"PK\x03\x04"):
        yield PurePosixPath(file.name).suffix.lower(), _decode(file.data)
        return
    room = MAX_UNPACKED
    # Given a damaged archive, the library may raise anything. Other programs cannot open it either.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.file_size):
            with archive.open(member) as stream:
                data = stream.read(room)
            room -= len(data)
            yield PurePosixPath(member.filename).suffix.lower(), _decode(data)


def _decode(data: bytes) -> str:
    return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8", "replace")


def _list_targets(suffix: str, text: str) -> list[str]:
    if suffix in (".md", ".markdown"):
        # Other programs show this file, so it is read as they do: with raw HTML and reference links.
        suffix, text = ".html", MarkdownIt().disable("autolink").render(text)
    if suffix in (*_PAGES, ".xhtml", ".svg"):
        markup = _Markup()
        markup.feed(text)
        markup.close()
        return markup.targets
    if suffix in (".xml", ".rels"):
        return [html.unescape(attribute[1:-1] or code) for attribute, code in _OFFICE_TARGET.findall(text)]
    if suffix == ".pdf":
        return [target.replace("\\", "") for target in _PDF_TARGET.findall(text)]
    return _FORMULA.findall(text) if suffix in (".csv", ".tsv") else []


class _Markup(HTMLParser):
    """A _Markup collects the attributes and style sheets of a page."""

    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if value and not name.startswith(("xmlns", "rdf:"))]

    def handle_data(self, data: str) -> None:
        if self.lasttag == "style":
            self.targets += re.findall(r"(?:url\(|@import)[^)]*", data)
