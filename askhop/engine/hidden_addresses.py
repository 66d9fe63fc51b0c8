"""This module finds the addresses that a file links to or loads, as opposed to those that it only shows.

It runs in a child process, since a model's code made the file. Where no reading can tell an address, as with a formula
that joins one from cells, a description of that part stands in its place.
"""

import csv
import hashlib
import html
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import PurePosixPath
from typing import Any
from xml.parsers import expat

from markdown_it import MarkdownIt

from askhop.core.records import File

PAGES = (".html", ".htm")
_MARKDOWN, _DRAWINGS, _XML, _TABLES = (".md", ".markdown"), (".svg", ".xhtml"), (".xml", ".rels"), (".csv", ".tsv")

_WHOLE_ADDRESS = re.compile(r"(?:https?:/*|//+)(.+)", re.I)
_ADDRESS = re.compile(r"""https?:/*([^\s"'<>]+)|(?<![\w+/:])//([^\s"'<>]+)""", re.I)
# These functions of a spreadsheet open their first argument. The groups are a plain text, and a place in the workbook.
_OPENING_CALL = re.compile(
    r'(?:hyperlink|image|webservice|import(?:data|feed|html|range|xml))\s*\(\s*(?:"([^"]*)"\s*(?:[,;)]|$)|("#))?', re.I
)


def can_hide(file: File) -> bool:
    """Return whether a file is of a kind that is looked into."""
    return _is_zip(file) or _get_suffix(file) in (*PAGES, *_MARKDOWN, *_DRAWINGS, *_XML, *_TABLES, ".pdf")


def find_hidden(file: File) -> list[str]:
    """Return a file's hidden addresses, each without its scheme, and a description of each part that could hide any."""
    try:
        return list(dict.fromkeys(found for part in _list_parts(file) for found in _search(part)))
    except Exception:  # Given a damaged or locked file, the libraries may raise anything.
        return [_describe("a part that cannot be read", file.data)]


def find_given(originals: Iterable[File]) -> set[str]:
    """Return all that `find_hidden` may find in a file that was made from these, in which any address is given."""
    given = set()
    for file in originals:
        given.update(find_hidden(file))
        with suppress(Exception):
            for part in _list_parts(file):
                text = decode(part.data)
                given.update(_find_addresses(html.unescape(text)))
                if _get_suffix(part) == ".csv":
                    given.update(_find_addresses(re.sub("[,;]", " ", text)))
    return given


def decode(data: bytes) -> str:
    return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")


def _is_zip(file: File) -> bool:
    return file.data.startswith(b"PK\x03\x04")


def _get_suffix(file: File) -> str:
    return f".{PurePosixPath(file.name).name.rpartition('.')[2].lower()}"


def _list_parts(file: File) -> Iterator[File]:
    """List a file, or each file in it if it is a zip file, as an office file is."""
    if not _is_zip(file):
        yield file
        return
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        for member in archive.infolist():
            yield from _list_parts(File(member.filename, archive.read(member)))


def _search(part: File) -> Iterable[str]:
    suffix = _get_suffix(part)
    if suffix == ".pdf":
        return _search_pdf(part.data)
    if suffix in _XML:
        return _Xml(part.data).found
    if suffix in _TABLES:
        return _search_table(decode(part.data))
    if suffix in _MARKDOWN:
        # Other programs show this file, so it is read as they do: with raw HTML and reference links.
        return _Markup(MarkdownIt().disable("autolink").render(decode(part.data))).found
    if suffix in (*PAGES, *_DRAWINGS):
        markup = _Markup(decode(part.data))
        # Only a web page can be given a policy that holds its scripts back.
        scripts = markup.scripts if suffix in _DRAWINGS else []
        return [*markup.found, *(_describe("a script", script.encode()) for script in scripts)]
    return []


def _describe(what: str, content: bytes) -> str:
    """Name a part with a digest, by which the same part in an upload is known."""
    return f"{what} ({hashlib.sha256(content).hexdigest()[:16]})"


def _read_target(target: str) -> list[str]:
    # A browser reads an address without its line ends and tabs, and takes a backslash for a slash.
    target = re.sub(r"[\t\r\n]", "", target).replace("\\", "/").strip()
    whole = _WHOLE_ADDRESS.fullmatch(target)
    return [whole[1]] if whole else _find_addresses(target)


def _find_addresses(text: str) -> list[str]:
    return [(full or short).rstrip(");,") for full, short in _ADDRESS.findall(text)]


def _search_pdf(data: bytes) -> Iterator[str]:
    """Go through every object of a PDF, since links, bookmarks, buttons and the opening can each have an action."""
    from pypdf import PdfReader

    pending: list[Any] = [PdfReader(io.BytesIO(data)).trailer]
    seen = set()
    while pending:
        item = pending.pop().get_object()
        if not isinstance(item, dict | list) or id(item) in seen:
            continue
        seen.add(id(item))
        pending += item.values() if isinstance(item, dict) else item
        for key in item if isinstance(item, dict) else ():
            value = item[key]
            if key in ("/URI", "/F", "/UF") and isinstance(value, str | bytes):
                yield from _read_target(value if isinstance(value, str) else decode(value))
            elif key in ("/JS", "/XFA") or (key == "/Base" and isinstance(value, str | bytes)):
                yield _describe("a script or a base address", value.hash_value_data())


def _search_table(text: str) -> Iterator[str]:
    """Search the cells that a spreadsheet would run, whichever separator it assumes."""
    csv.field_size_limit(len(text) + 1)
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            for cell in row:
                if cell.lstrip().startswith(("=", "+", "-", "@")):
                    yield from _search_formula(cell)


def _search_formula(formula: str) -> Iterator[str]:
    for call in _OPENING_CALL.finditer(formula):
        if call[1] is not None:
            yield from _read_target(call[1])
        elif not call[2]:
            # Row numbers are left out of the digest, since they change as a sheet is sorted.
            yield _describe("a formula that computes its address", re.sub(r"(?<=[A-Z])\d+", "", formula).encode())


class _Xml:
    """An _Xml collects the addresses in the relationships, formulas and fields of a part of an office file."""

    def __init__(self, data: bytes) -> None:
        self.found: list[str] = []
        self._tag = self._formula = self._field = ""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._add_text
        with suppress(expat.ExpatError):  # Other programs stop at the same place.
            parser.Parse(data, True)
        self._start("fldChar", {})

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._tag = name.rpartition(":")[2]
        if self._formula:
            self.found += _search_formula(self._formula)
            self._formula = ""
        if self._tag == "fldChar":  # Word splits a field's code over any number of elements between two of these.
            self.found += _read_target(self._field)
            self._field = ""
        for key, value in attributes.items():
            if key.rpartition(":")[2] in ("Target", "href", "instr"):
                self.found += _read_target(value)

    def _add_text(self, text: str) -> None:
        if self._tag in ("f", "definedName", "formula", "formula1"):
            self._formula += text
        elif self._tag == "instrText":
            self._field += text


class _Markup(HTMLParser):
    """A _Markup collects the addresses in the attributes and style sheets of a page, and its scripts."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.found: list[str] = []
        self.scripts: list[str] = []
        self.feed(text)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and (name.startswith("on") or value.strip().lower().startswith("javascript:")):
                self.scripts.append(value)
            if value and not name.startswith(("xmlns", "rdf:")):
                self.found += _read_target(value)

    def handle_data(self, data: str) -> None:
        if self.lasttag == "style":
            for target in re.findall(r"(?:url\(|@import)[^)]*", data):
                self.found += _read_target(target)
        elif self.lasttag.rpartition(":")[2] == "script" and data.strip():
            self.scripts.append(data)
