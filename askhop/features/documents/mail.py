"""This module reads an email's headers, its body and its attachments."""

import email
import email.policy
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from typing import cast

from askhop.core.charsets import decode_text
from askhop.features.documents.markup import read_html
from askhop.features.documents.parsed_file import Page, ParsedFile
from askhop.features.tables.table_records import rename_uniquely

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def parse_mail(data: bytes, parse_attachment: Callable[[str, bytes], ParsedFile]) -> ParsedFile:
    texts, unread, tables, table_names = [], [], [], set[str]()
    for part in _walk(email.message_from_bytes(data, policy=email.policy.default)):
        texts.append("\n".join(f"{header}: {part[header]}" for header in _HEADERS if part[header]))
        if part.is_multipart():
            continue
        content, name = cast(bytes, part.get_payload(decode=True)), part.get_filename()
        if part.get_content_maintype() == "text" and not name:
            texts.append(_read_body(part, content))
            continue
        name = name or part.get_content_type()
        try:
            parsed = parse_attachment(name, content)
        except Exception:
            # Whatever is wrong with an attachment, the message is still worth reading.
            unread.append(name)
            continue
        texts += [f"## Attachment: {name}", *(page.text for page in parsed.pages)]
        tables += [rename_uniquely(table, table_names) for table in parsed.tables]
        if parsed.unread_pages or parsed.unread_attachments:
            unread.append(name)
    return ParsedFile((Page(0, "\n\n".join(filter(None, texts))),), tuple(tables), unread_attachments=tuple(unread))


def _walk(part: EmailMessage) -> Iterator[EmailMessage]:
    """Yield every part of a message. Of several forms of one text, yield only the last, which is the richest."""
    yield part
    inner = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    if part.get_content_subtype() == "alternative":
        inner = [form for form in inner if form.get_content_subtype() != "calendar"][-1:]
    for each in inner:
        yield from _walk(each)


def _read_body(part: EmailMessage, content: bytes) -> str:
    text, _ = decode_text(content, part.get_content_charset(""))
    return read_html(text) if part.get_content_subtype() == "html" else text.strip()
