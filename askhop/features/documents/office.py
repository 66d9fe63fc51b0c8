"""This module reads Word, PowerPoint, OpenDocument, RTF and EPUB files as Markdown.

anydoc converts them, but would drop page breaks, superscripts, headers, footers and comments. So those are first
written into the file's own text.
"""

import re
from collections.abc import Iterable
from io import BytesIO
from itertools import pairwise
from zipfile import ZipFile

import anydoc
from lxml import etree
from lxml.etree import _Element as Element

from askhop.features.documents.parsed_file import Page, ParsedFile, Unreadable

MAX_UNPACKED = 100 * 2**20
# These marks are characters of a private plane, which no file has a use for.
PAGE_BREAK, PAGE_TOP = "\U000f0001", "\U000f0002"

_PICTURE = re.compile(r"(?!Thumbnails/|docProps/).*\.(png|jpe?g|gif|bmp|tiff?|webp|[ew]mf)", re.I)
_SLIDE = re.compile(r"ppt/slides/[^/]+\.xml")
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, recover=True)
# A typed break always turns the page. The other mark says only that a page starts here, so several count as one.
_BREAK = re.compile(rf"[{PAGE_BREAK}{PAGE_TOP}](?:[\s\\]*{PAGE_TOP})*")
_MARK = re.compile(f"[{PAGE_BREAK}{PAGE_TOP}]")
_STRUCTURED_LINE = re.compile(rf"^(?:\||#| *(?:[-*]|\w+[.)]) ).*{_MARK.pattern}.*", re.M)
_NOTE = re.compile(r"^\[\^([^\]]+)\]: (.*(?:\n+ {4}.*)*)", re.M)
_FRACTION = re.compile(r"(?<!\d)\$\\frac\{(\d+)\}\{(\d+)\}\$(?!\d)")


def parse_office(data: bytes, kind: anydoc.Format) -> ParsedFile:
    pictures = 0
    if data.startswith(b"PK"):
        data, pictures = _annotate_package(data)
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
    if has_slides:
        markdown = markdown.replace(PAGE_BREAK, "", 1)
    texts = _BREAK.split(markdown.lstrip(f"\n{PAGE_TOP}"))
    if len(texts) == 1 and not has_slides:
        return ParsedFile((Page(0, texts[0]),), unread_pictures=pictures)
    pages = tuple(Page(number, text.strip("\\\n")) for number, text in enumerate(texts, 1))
    return ParsedFile(pages, page_count=len(pages), unread_pictures=pictures)


def _inline_notes(markdown: str) -> str:
    """Put each footnote where its mark is. At the end, it would be cited as the last page."""
    notes = {label: " ".join(text.split()) for label, text in _NOTE.findall(markdown)}
    body = _NOTE.sub(lambda note: "" if markdown.count(f"[^{note[1]}]") > 1 else note[0], markdown)
    return re.sub(r"\^?\[\^([^\]]+)\]", lambda mark: f" ({notes[mark[1]]})" if mark[1] in notes else mark[0], body)


def _move_break_up(line: re.Match[str]) -> str:
    """Move a page break to the start of its row, heading or list item, so that the line stays in one piece."""
    return "".join(_MARK.findall(line[0])[:1]) + _MARK.sub("", line[0])


def _annotate_package(data: bytes) -> tuple[bytes, int]:
    """Return the file to convert in place of this one, and the number of pictures that it holds."""
    with ZipFile(BytesIO(data)) as package, ZipFile(annotated := BytesIO(), "w") as copy:
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED:
            raise Unreadable("document_costly")
        for name in package.namelist():
            copy.writestr(name, _annotate_part(package, name))
        pictures = sum(bool(_PICTURE.fullmatch(name)) for name in package.namelist())
    return annotated.getvalue(), pictures


def _annotate_part(package: ZipFile, name: str) -> bytes:
    content = package.read(name)
    if name.endswith(("html", ".htm")):
        return re.sub(rb"(<sup\b[^<>]*>)(?!st<|nd<|rd<|th<)", rb"\1^", content)
    if re.fullmatch(r"word/(document\d*|footnotes|endnotes)\.xml", name):
        _annotate_word(root := _parse(content), package)
    elif _SLIDE.fullmatch(name):
        _annotate_slide(root := _parse(content))
    elif name == "content.xml":
        _annotate_open_document(root := _parse(content), package)
    else:
        return content
    return bytes(etree.tostring(root, encoding="utf-8"))


def _annotate_word(root: Element, package: ZipFile) -> None:
    w = f"{{{etree.QName(root).namespace}}}"
    _mark_superscripts(
        run for run in root.iter(f"{w}r") if run.find(f"*/{w}vertAlign[@{w}val='superscript']") is not None
    )
    if (body := root.find(f"{w}body")) is None:
        return
    comments = {c.get(f"{w}id"): c for part in _parse_parts(package, r"word/comments\.xml") for c in part}
    for mark in list(body.iter(f"{w}commentReference", f"{w}lastRenderedPageBreak", f"{w}br")):
        if mark.tag == f"{w}lastRenderedPageBreak":
            mark.addnext(_build([f"{w}t"], PAGE_TOP))
        elif mark.get(f"{w}type") == "page":
            mark.tag, mark.text = f"{w}t", PAGE_BREAK
        elif (comment := comments.get(mark.get(f"{w}id"))) is not None:
            mark.addnext(_build([f"{w}t"], f" (Comment by {comment.get(f'{w}author')}: {_read_words(comment)})"))
    for mark in body.findall(f".//{w}p/{w}pPr/{w}pageBreakBefore"):
        if mark.get(f"{w}val") not in ("0", "false", "off"):
            next(mark.iterancestors()).addnext(_build([f"{w}r", f"{w}t"], PAGE_TOP))
    sections = [*body.findall(f"{w}p/{w}pPr/{w}sectPr"), *body.findall(f"{w}sectPr")]
    for section, following in pairwise(sections):
        if following.find(f"{w}type[@{w}val='continuous']") is None:
            next(section.iterancestors(f"{w}p")).addnext(_build([f"{w}p", f"{w}r", f"{w}t"], PAGE_TOP))
    margins = (_read_words(part) for part in _parse_parts(package, r"word/(header|footer)\d*\.xml"))
    if line := _describe_margins(margins):
        body.insert(0, _build([f"{w}p", f"{w}r", f"{w}t"], line))


def _annotate_slide(root: Element) -> None:
    _mark_superscripts(run for run in root.iter("{*}r") if any(_is_raised(p.get("baseline", "")) for p in run))
    p, a = f"{{{etree.QName(root).namespace}}}", f"{{{root.nsmap.get('a')}}}"
    if (shapes := root.find(f"{p}cSld/{p}spTree")) is not None:
        shapes.insert(0, _build([f"{p}sp", f"{p}txBody", f"{a}p", f"{a}r", f"{a}t"], PAGE_BREAK))


def _annotate_open_document(root: Element, package: ZipFile) -> None:
    text, style, draw = (f"{{{root.nsmap.get(prefix)}}}" for prefix in ("text", "style", "draw"))
    styles = _parse_parts(package, r"styles\.xml")
    raised = {
        one.get(f"{style}name")
        for part in (root, *styles)
        for one in part.iter(f"{style}style")
        if any(_is_raised(properties.get(f"{style}text-position", "")) for properties in one)
    }
    for span in root.iter(f"{text}span"):
        if span.get(f"{text}style-name") in raised:
            span.text = _raise(span.text or "")
    for comment in list(root.iter("{*}annotation")):
        words = " ".join("".join(paragraph.itertext()) for paragraph in comment.iter(f"{text}p"))
        comment.tail = f" (Comment by {comment.findtext('{*}creator')}: {words}){comment.tail or ''}"
        comment.clear(keep_tail=True)
    for mark in list(root.iter(f"{text}soft-page-break")):
        if next(mark.iterancestors(f"{text}p", f"{text}h"), None) is not None:
            mark.tail = PAGE_TOP + (mark.tail or "")
        else:
            following = (one for sibling in mark.itersiblings() for one in sibling.iter(f"{text}p", f"{text}h"))
            if (paragraph := next(following, None)) is not None:
                paragraph.text = PAGE_TOP + (paragraph.text or "")
    for slide in root.iter(f"{draw}page"):
        slide.insert(0, _build([f"{draw}frame", f"{draw}text-box", f"{text}p"], PAGE_BREAK))
    margins = (" ".join(one.itertext()) for part in styles for one in part.iter(f"{style}header", f"{style}footer"))
    if (body := root.find("{*}body/{*}text")) is not None and (line := _describe_margins(margins)):
        body.insert(0, _build([f"{text}p"], line))


def _mark_superscripts(runs: Iterable[Element]) -> None:
    previous = None
    for run in runs:
        if (text := run.find("{*}t")) is not None:
            # An exponent can come in several runs.
            if previous is None or next(run.itersiblings("{*}r", preceding=True), None) is not previous:
                text.text = _raise(text.text or "")
            previous = run


def _is_raised(position: str) -> bool:
    return bool(re.match(r"super|[1-9]", position))


def _raise(text: str) -> str:
    return text if text.strip() in ("", "st", "nd", "rd", "th") else f"^{text}"


def _describe_margins(texts: Iterable[str]) -> str:
    distinct = dict.fromkeys(filter(None, (" ".join(text.split()) for text in texts)))
    return f"(Header and footer: {'; '.join(distinct)})" if distinct else ""


def _read_words(element: Element) -> str:
    paragraphs = ("".join(one.text or " " for one in p.iter("{*}t", "{*}tab", "{*}br")) for p in element.iter("{*}p"))
    return " ".join(paragraphs)


def _build(tags: list[str], text: str) -> Element:
    """Build elements that are nested in the order given, with the text in the innermost."""
    outermost = innermost = etree.Element(tags[0])
    for tag in tags[1:]:
        innermost = etree.SubElement(innermost, tag)
    innermost.text = text
    innermost.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return outermost


def _parse_parts(package: ZipFile, pattern: str) -> list[Element]:
    return [_parse(package.read(name)) for name in package.namelist() if re.fullmatch(pattern, name)]


def _parse(content: bytes) -> Element:
    return etree.fromstring(content, _PARSER)
