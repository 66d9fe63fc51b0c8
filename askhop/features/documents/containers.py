"""This module reads files that hold other files: an email, a mail saved from Outlook, and a zip archive."""

import email
import email.policy
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from email.message import EmailMessage
from io import BytesIO
from typing import cast
from zipfile import ZipFile

from askhop.core.charsets import decode_text
from askhop.core.translator import Failure
from askhop.features.documents.markup import read_html
from askhop.features.documents.parsed_file import Page, ParsedFile, Unreadable
from askhop.features.tables.table_records import MAX_CELLS, MAX_TABLES, Table, refuse_as_large, rename_uniquely

MAX_MEMBERS = 1000
_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1

Parser = Callable[[str, bytes], ParsedFile]
InnerPart = str | tuple[str, bytes]
"""An InnerPart is a text of the file's own, or the name and content of a file inside it."""


def parse_mail(name: str, data: bytes, parse_inner: Parser) -> ParsedFile:
    parts: list[InnerPart] = []
    for part in _walk(email.message_from_bytes(data, policy=email.policy.default)):
        parts.append("\n".join(f"{header}: {part[header]}" for header in _HEADERS if part[header]))
        if part.is_multipart():
            continue
        content = cast(bytes, part.get_payload(decode=True))
        if part.get_content_maintype() == "text" and not part.get_filename():
            with suppress(UnicodeError):
                text, _ = decode_text(content, part.get_content_charset(""))
                parts.append(read_html(text) if part.get_content_subtype() == "html" else text.strip())
                continue
        parts.append((part.get_filename() or part.get_content_type(), content))
    return _gather(name, parts, parse_inner, "Attachment")


def parse_outlook_mail(name: str, data: bytes, parse_inner: Parser) -> ParsedFile:
    from oxmsg import Message

    mail = Message.load(data)
    recipients = ", ".join(f"{one.name} <{one.email_address}>" for one in mail.recipients)
    headers = {"From": mail.sender, "To": recipients, "Date": mail.sent_date, "Subject": mail.subject}
    parts: list[InnerPart] = ["\n".join(f"{header}: {value}" for header, value in headers.items() if value)]
    parts.append(read_html(mail.html_body) if mail.html_body else (mail.body or "").replace("\r\n", "\n"))
    parts += [
        (one.file_name or "message", (one.attached_by_value and one.file_bytes) or b"") for one in mail.attachments
    ]
    return _gather(name, parts, parse_inner, "Attachment")


def parse_archive(name: str, data: bytes, parse_inner: Parser, megabytes: int) -> ParsedFile:
    """Read a zip archive, whose files together are held to the limits of one upload."""
    with ZipFile(BytesIO(data)) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir()
            and not member.filename.startswith("__MACOSX/")
            and ".DS_Store" not in member.filename
        ]
        # ZipFile unpacks no more of a file than the size that the archive states.
        if sum(member.file_size for member in members) > megabytes * 2**20 or len(members) > MAX_MEMBERS:
            raise Failure("archive_large", name=name, megabytes=megabytes, files=MAX_MEMBERS)
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise Unreadable("document_encrypted")
        names = (m.filename if m.flag_bits & _UTF8_NAME else _decode_name(m.filename) for m in members)
        files = list(zip(names, map(archive.read, members), strict=True))
    return parse_inner(*files[0]) if len(files) == 1 else _gather(name, files, parse_inner, "File")


def _decode_name(name: str) -> str:
    """Read a name that is not marked as Unicode. A Mac writes UTF-8 without saying so."""
    unicode = name.encode("cp437").decode(errors="replace")
    return name if "\ufffd" in unicode else unicode


def _gather(name: str, parts: Iterable[InnerPart], parse_inner: Parser, kind: str) -> ParsedFile:
    texts, unread, tables, table_names = [], [], list[Table](), set[str]()
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
            continue
        try:
            parsed = parse_inner(*part)
        except Exception:
            # Whatever is wrong with one file, the rest are still worth reading.
            unread.append(part[0])
            continue
        texts += [f"## {kind}: {part[0]}", *(page.text for page in parsed.pages)]
        for table in parsed.tables:
            place = " · ".join(filter(None, [part[0], table.place]))
            tables.append(replace(rename_uniquely(table, table_names), place=place))
        if parsed.unread_pages or parsed.unread_attachments:
            unread.append(part[0])
    if len(tables) > MAX_TABLES or sum(one.info.row_count * len(one.info.columns) for one in tables) > MAX_CELLS:
        raise refuse_as_large(name)
    if unread and not any(texts):
        raise Unreadable("document_type")
    return ParsedFile((Page(0, "\n\n".join(filter(None, texts))),), tuple(tables), unread_attachments=tuple(unread))


def _walk(part: EmailMessage) -> Iterator[EmailMessage]:
    """Yield every part of a message. Of several forms of one text, yield only the last, which is the richest."""
    yield part
    inner = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    if part.get_content_subtype() == "alternative":
        inner = [form for form in inner if form.get_content_subtype() != "calendar"][-1:]
    for each in inner:
        yield from _walk(each)
