"""A Word file's paragraphs and tables in order.

It walks the XML, as python-docx's own paragraphs leave out tracked insertions, form fields and text boxes.
"""

import re
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from docx import Document
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from askhop.documents.pages import Page, Unreadable

MAX_UNPACKED = 100 * 2**20
# A break that the writer typed always turns the page. Other marks say only that a page starts here.
_TURN, _TOP = "\f", "\v"
_BREAK = re.compile(r"\f(?:[ \t\n]*\v)*|\v(?:[ \t\n]*\v)*")
_CHARACTERS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-", "lastRenderedPageBreak": _TOP}
_SKIPPED = {"del", "moveFrom", "Fallback", "tabs", "pPrChange", "rt"}


def read_word(data: bytes) -> list[Page]:
    _check_package(data)
    document = Document(BytesIO(data))
    notes = {
        (_name(note), note.get(qn("w:id"))): " ".join(_text(note, {}).split())
        for link in document.part.rels.values()
        if link.reltype in (RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)
        for note in parse_xml(link.target_part.blob)
    }
    text = _text(document.element.body, notes)
    if not text.strip() and document.element.xpath("//w:drawing | //w:pict"):
        raise Unreadable("document_scanned")
    pages = _BREAK.split(text.lstrip("\n" + _TOP))
    return [Page(number, page) for number, page in enumerate(pages, 1 if len(pages) > 1 else 0)]


def _check_package(data: bytes) -> None:
    # Word wraps a file that has a password in its older container format.
    if data.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable("document_encrypted")
    with ZipFile(BytesIO(data)) as package:
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED:
            raise Unreadable("document_costly")


def _text(element: Any, notes: dict[tuple[str, str], str]) -> str:
    name = _name(element)
    if name in _SKIPPED:
        return ""
    if name == "t":
        return element.text or ""
    if name == "br":
        return _TURN if element.get(qn("w:type")) == "page" else "\n"
    if name == "pageBreakBefore":
        return "" if element.get(qn("w:val")) in ("0", "false", "off") else _TOP
    if name in ("footnoteReference", "endnoteReference"):
        return f" ({notes.get((name.removesuffix('Reference'), element.get(qn('w:id'))), '')})"
    parts = [_text(child, notes) for child in element]
    if name == "tr":
        # Each cell of a row that spans two pages records the same break.
        breaks = max((len(_BREAK.findall(part)) for part in parts), default=0)
        cells = (part for part, child in zip(parts, element, strict=True) if _name(child) in ("tc", "sdt"))
        return _TURN * breaks + " | ".join(" ".join(cell.split()) for cell in cells) + "\n"
    if name == "p":
        return "".join(parts) + "\n" + (_TOP if _ends_page(element) else "")
    return _CHARACTERS.get(name) or "".join(parts)


def _ends_page(paragraph: Any) -> bool:
    """A section's last paragraph does, unless the next section runs on."""
    if paragraph.find(f"{qn('w:pPr')}/{qn('w:sectPr')}") is None:
        return False
    return not paragraph.xpath("following::w:sectPr[1]/w:type[@w:val='continuous']")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
