"""Word, PowerPoint, OpenDocument, RTF and EPUB files as Markdown."""

import re

import anydoc

from askhop.features.documents.office_xml import PAGE_BREAK, PAGE_TOP, annotate_package
from askhop.features.documents.parsed_file import Page, ParsedFile, Unreadable

# A typed break always turns the page. The other mark says only that a page starts here, so several count as one.
_BREAK = re.compile(rf"[{PAGE_BREAK}{PAGE_TOP}](?:[\s\\]*{PAGE_TOP})*")
_MARK = re.compile(f"[{PAGE_BREAK}{PAGE_TOP}]")
_STRUCTURED_LINE = re.compile(rf"^(?:\||#| *(?:[-*]|\w+[.)]) ).*{_MARK.pattern}.*", re.M)
_NOTE = re.compile(r"^\[\^([^\]]+)\]: (.*(?:\n+ {4}.*)*)", re.M)
_FRACTION = re.compile(r"(?<!\d)\$\\frac\{(\d+)\}\{(\d+)\}\$(?!\d)")


def parse_office(data: bytes, kind: anydoc.Format) -> ParsedFile:
    pictures = 0
    if data.startswith(b"PK"):
        data, pictures = annotate_package(data)
    elif kind == "rtf":
        data = re.sub(rb"\\super\b ?(?=(?:\\[a-z]+-?\d* ?)*[-+\d])", rb"\\super ^", data)
    try:
        markdown = anydoc.to_markdown_bytes(data, kind, ocr="reject")
    except anydoc.EncryptedError:
        raise Unreadable("document_encrypted") from None
    except anydoc.ResourceLimitError:
        raise Unreadable("document_costly") from None
    markdown = _FRACTION.sub(r"\1/\2", _STRUCTURED_LINE.sub(_move_break_up, _inline_notes(markdown)))
    # Every slide opens with a break, the first too.
    has_slides = kind in ("pptx", "odp") and PAGE_BREAK in markdown
    texts = _BREAK.split(markdown.replace(PAGE_BREAK, "", has_slides).lstrip(f"\n{PAGE_TOP}"))
    if len(texts) == 1 and not has_slides:
        return ParsedFile((Page(0, texts[0]),), unread_pictures=pictures)
    pages = tuple(Page(number, text.strip("\\\n")) for number, text in enumerate(texts, 1))
    return ParsedFile(pages, page_count=len(pages), unread_pictures=pictures)


def _inline_notes(markdown: str) -> str:
    """Puts each footnote where its mark is. At the end, it would be cited as the last page."""
    notes = {label: " ".join(text.split()) for label, text in _NOTE.findall(markdown)}
    body = _NOTE.sub(lambda note: "" if markdown.count(f"[^{note[1]}]") > 1 else note[0], markdown)
    return re.sub(r"\^?\[\^([^\]]+)\]", lambda mark: f" ({notes[mark[1]]})" if mark[1] in notes else mark[0], body)


def _move_break_up(line: re.Match[str]) -> str:
    """A row, a heading or a list's item stays in one piece, though each of a row's cells records the break."""
    return "".join(_MARK.findall(line[0])[:1]) + _MARK.sub("", line[0])
