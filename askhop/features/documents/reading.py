"""This module reads a file of any format, within limits.

`parse_file` runs in a child process, and imports only the library that its format needs.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from unicodedata import normalize

from askhop.core.charsets import decode_text
from askhop.core.strings import clip, sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.features.documents.parsed_file import MAX_PAGES, Page, ParsedFile, Unreadable
from askhop.features.tables.table_records import MAX_CHARACTERS
from askhop.runtime.child_process import ChildError, LimitExceeded, run_in_child

# A search for "file" has to find it when it is set with a ligature or a soft hyphen.
_PLAIN = {0: "", 0xAD: ""} | {code: normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HTML = re.compile(r"\s*<(!doctype html|html|head|meta|style|body|div|table)\b", re.I)


def check_size(name: str, size: int, megabytes: int) -> None:
    """Raise a Failure if a file is too large to be worth fetching."""
    if size > megabytes * 2**20:
        raise Failure("document_large", name=name, megabytes=megabytes)


async def read_document(name: str, data: bytes, megabytes: int, *, seconds: float = 60) -> ParsedFile:
    """Parse a file in a child process. If it cannot be read, raise a Failure that names the cause."""
    check_size(name, len(data), megabytes)
    if not data:
        raise Failure("document_empty", name=name)
    try:
        return await run_in_child(parse_file, name, data, seconds=seconds)
    except LimitExceeded:
        raise Failure("document_costly", name=name) from None
    except ChildError:
        # Given a damaged file, a parser may raise anything.
        raise Failure("document_broken", name=name) from None


def describe_unread(parsed: ParsedFile, translate: Translator) -> list[str]:
    """Return a line for each kind of thing in a file that was not read."""
    lines = []
    if parsed.unread_pages:
        lines.append(translate("upload.unread_pages", pages=format_ranges(parsed.unread_pages)))
    if parsed.pictured_pages:
        pages = format_ranges(parsed.pictured_pages)
        lines.append(translate("upload.pictured_pages", count=parsed.unread_pictures, pages=pages))
    elif parsed.unread_pictures:
        lines.append(translate("upload.unread_pictures", count=parsed.unread_pictures))
    if parsed.unread_attachments:
        lines.append(translate("upload.unread_attachments", names=clip(", ".join(parsed.unread_attachments), 300)))
    return lines


def format_ranges(numbers: Iterable[int]) -> str:
    """Write rising page numbers as ranges, such as "2–4, 7"."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return clip(", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs), 300)


def parse_file(name: str, data: bytes) -> ParsedFile:
    """Parse a file in this process, and clean its text."""
    try:
        parsed = _parse(name, data)
        if sum(len(page.text) for page in parsed.pages) > MAX_CHARACTERS:
            raise Unreadable("document_long")
        texts = ((page.number, sanitize_text(page.text).translate(_PLAIN).strip()) for page in parsed.pages)
        pages = tuple(Page(number, text) for number, text in texts if text)
        if not pages and not parsed.unread_pages:
            raise Unreadable("document_pictures" if parsed.unread_pictures else "document_empty")
    except Unreadable as error:
        raise Failure(str(error), name=name, characters=MAX_CHARACTERS, pages=MAX_PAGES) from None
    return replace(parsed, pages=pages)


def _parse(name: str, data: bytes) -> ParsedFile:
    """Pick the parser by the file's content where that tells, since names are often wrong."""
    import anydoc

    extension = name.strip().rpartition(".")[2].lower()
    kind = anydoc.format_from_bytes(data)
    if not kind and data.startswith(_CONTAINERS):
        # Office wraps a file that has a password in its older container format.
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable("document_encrypted")
        kind = anydoc.format_from_extension(extension)
    if kind == "pdf" and (extension == "pdf" or data.startswith(b"%PDF-")):
        from askhop.features.documents.pdf import parse_pdf

        return parse_pdf(data)
    if kind in ("xlsx", "ods"):
        from askhop.features.tables.table_reading import read_workbook

        text, tables = read_workbook(name, data)
        return ParsedFile((Page(0, text),), tables)
    if kind and kind not in ("pdf", "csv"):
        from askhop.features.documents.office import parse_office

        return parse_office(data, kind)
    if extension in ("eml", "mht", "mhtml"):
        from askhop.features.documents.mail import parse_mail

        return parse_mail(data, parse_file)
    return _parse_text(name, extension, data)


def _parse_text(name: str, extension: str, data: bytes) -> ParsedFile:
    try:
        text, encoding = decode_text(data)
    except UnicodeError:
        raise Unreadable("document_broken" if extension in ("pdf", "docx", "xlsx") else "document_type") from None
    is_unicode = encoding.lower().startswith("utf") or text.isascii()
    parsed = ParsedFile((), encoding="" if is_unicode else encoding)
    # Banks and old programs export web pages and CSV under the names of Excel's and Word's files.
    if extension in ("html", "htm", "xhtml") or (extension in ("xls", "doc") and _HTML.match(text)):
        from askhop.features.documents.markup import read_html, split_html_tables
        from askhop.features.tables.table_reading import read_rows

        if extension == "xls":
            parsed = replace(parsed, tables=read_rows(name, split_html_tables(text)).tables)
        text = read_html(text)
    elif _is_delimited(extension, text):
        from askhop.features.tables.table_reading import read_csv

        text, tables = read_csv(name, text)
        parsed = replace(parsed, tables=tables)
    return replace(parsed, pages=(Page(0, text),))


def _is_delimited(extension: str, text: str) -> bool:
    if extension == "txt":  # As Excel saves a sheet, with tabs between its cells.
        lines = text[:50_000].splitlines()[:50]
        tabs = {line.count("\t") for line in lines[:-1]}
        return len(lines) > 2 and len(tabs) == 1 and tabs != {0} and not all(line.startswith("\t") for line in lines)
    return extension in ("csv", "tsv", "tab") or (extension == "xls" and not text.lstrip().startswith("<"))
