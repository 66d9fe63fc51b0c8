"""This module reads a file of any format, within limits.

`parse_file` runs in a child process, and imports only the library that its format needs.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from unicodedata import normalize

from babel import localedata
from babel.core import get_global
from tzlocal import get_localzone_name

from askhop.core.charsets import decode_text
from askhop.core.strings import clip, sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.features.documents.parsed_file import MAX_PAGES, Page, ParsedFile, Unreadable
from askhop.features.tables.table_records import MAX_CHARACTERS, Sheet, Table
from askhop.runtime.child_process import ChildError, LimitExceeded, run_in_child

# A search for "file" has to find it when it is set with a ligature or a soft hyphen.
_PLAIN = {0: "", 0xAD: ""} | {code: normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XML_WORKBOOK = re.compile(r"\s*(<[?!][^>]*>\s*)*<(\w+:)?Workbook\b[^>]*office:spreadsheet")
_HTML = re.compile(r"\s*<(!doctype html|html|head|meta|style|body|div|table)\b", re.I)


def check_size(name: str, size: int, megabytes: int) -> None:
    """Raise a Failure if a file is too large to be worth fetching."""
    if size > megabytes * 2**20:
        raise Failure("document_large", name=name, megabytes=megabytes)


def find_locale(language: str, zone: str) -> str:
    """Return a person's language with the country of their time zone, such as "en_GB". "" is the host's zone."""
    base, _, region = language.replace("_", "-").partition("-")
    zone = zone or get_localzone_name() or ""
    country = get_global("zone_territories").get(get_global("zone_aliases").get(zone, zone), "")
    known = [code for code in (country, region.upper()) if re.fullmatch("(?!ZZ)[A-Z]{2}", code)]
    return "_".join([base if base and localedata.exists(base) else "en", *known[:1]])


async def read_document(
    name: str, data: bytes, megabytes: int, locale: str = "en", *, seconds: float = 60
) -> ParsedFile:
    """Parse a file in a child process. If it cannot be read, raise a Failure that names the cause."""
    check_size(name, len(data), megabytes)
    if not data:
        raise Failure("document_empty", name=name)
    try:
        return await run_in_child(parse_file, name, data, locale, megabytes, seconds=seconds)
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


def parse_file(name: str, data: bytes, locale: str = "en", megabytes: int = 0) -> ParsedFile:
    """Parse a file in this process, and clean its text. An archive may unpack to so many `megabytes`."""
    try:
        parsed = _parse(name, data, locale, megabytes)
        if sum(len(page.text) for page in parsed.pages) > MAX_CHARACTERS:
            raise Unreadable("document_long")
        texts = (
            (page.number, normalize("NFC", sanitize_text(page.text)).translate(_PLAIN).strip()) for page in parsed.pages
        )
        pages = tuple(Page(number, text) for number, text in texts if text)
        if not pages and not parsed.unread_pages:
            raise Unreadable("document_pictures" if parsed.unread_pictures else "document_empty")
    except Unreadable as error:
        raise Failure(str(error), name=name, characters=MAX_CHARACTERS, pages=MAX_PAGES) from None
    return replace(parsed, pages=pages)


def draw_pdf_pages(data: bytes, numbers: Sequence[int]) -> tuple[dict[int, bytes], int]:
    """Draw pages in a child process. The child imports this function's module, which loads none of the engine."""
    from askhop.features.documents.pdf_pictures import draw_pages

    return draw_pages(data, numbers)


def _parse(name: str, data: bytes, locale: str, megabytes: int) -> ParsedFile:
    """Pick the parser by the file's content where that tells, since names are often wrong."""
    import anydoc

    extension = name.strip().rpartition(".")[2].lower()
    kind = anydoc.format_from_bytes(data)
    is_outlook = not kind and data.startswith(_CONTAINERS[1]) and "__substg1.0_".encode("utf-16-le") in data
    if not kind and not is_outlook and data.startswith(_CONTAINERS):
        # Office wraps a file that has a password in its older container format.
        if data.startswith(_CONTAINERS[1]) and "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable("document_encrypted")
        kind = anydoc.format_from_extension(extension)
    if kind == "pdf" and (extension == "pdf" or data.startswith(b"%PDF-")):
        from askhop.features.documents.pdf import parse_pdf

        return parse_pdf(name, data, locale)
    if kind in ("xlsx", "ods"):
        from askhop.features.tables.table_reading import read_workbook

        text, tables = read_workbook(name, data, locale)
        return ParsedFile((Page(0, text),), tables)
    if kind and kind not in ("pdf", "csv"):
        from askhop.features.documents.office import parse_office

        return parse_office(data, kind)
    is_archive = extension == "zip" and data.startswith(b"PK")
    if is_outlook or is_archive or extension in ("eml", "mht", "mhtml"):
        from askhop.features.documents import containers

        if is_archive:  # Its files get no room to unpack, or archives within it would multiply the limit.
            return containers.parse_archive(name, data, partial(parse_file, locale=locale), megabytes)
        parse_mail = containers.parse_outlook_mail if is_outlook else containers.parse_mail
        return parse_mail(name, data, partial(parse_file, locale=locale, megabytes=megabytes))
    return _parse_text(name, extension, data, locale)


def _parse_text(name: str, extension: str, data: bytes, locale: str) -> ParsedFile:
    try:
        text, encoding = decode_text(data, country=locale.partition("_")[2])
    except UnicodeError:
        is_known = extension in ("pdf", "docx", "xlsx", "zip", "msg")
        raise Unreadable("document_broken" if is_known else "document_type") from None
    tables: tuple[Table, ...] = ()
    if extension in ("html", "htm", "xhtml", "xls", "doc", "xml", "csv", "tsv", "tab", "txt"):
        text, tables = _read_markup_or_table(name, extension, text, locale)
    is_unicode = encoding.lower().startswith("utf") or text.isascii()
    return ParsedFile((Page(0, text),), tables, encoding="" if is_unicode else encoding)


def _read_markup_or_table(name: str, extension: str, text: str, locale: str) -> tuple[str, tuple[Table, ...]]:
    from askhop.features.tables.table_reading import holds_table, read_csv, read_sheets
    from askhop.features.tables.workbooks import split_xml_workbook

    # Banks and old programs export web pages, XML and CSV under the names of Excel's and Word's files.
    if extension in ("html", "htm", "xhtml") or (extension in ("xls", "doc") and _HTML.match(text)):
        from askhop.features.documents.markup import read_html, split_html_tables

        sheets = [Sheet("", split_html_tables(text))] if extension == "xls" else []
        return read_html(text), read_sheets(name, sheets, locale).tables
    if _XML_WORKBOOK.match(text):
        return read_sheets(name, split_xml_workbook(text), locale)
    is_csv = extension in ("csv", "tsv", "tab") or (extension == "xls" and not text.lstrip().startswith("<"))
    return read_csv(name, text, locale) if is_csv or (extension == "txt" and holds_table(text)) else (text, ())
