"""This module lays a research report out as a Word file or a PDF. Its writers run in a child process."""

import json
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from askhop.core.markdown import is_web_address, parse_blocks, parse_inline

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class TextRun:
    """A TextRun is a stretch of text in one style."""

    text: str
    styles: list[str]
    """The styles are among "strong", "em", "s" and "code"."""
    url: str = ""


@dataclass(frozen=True)
class ReportBlock:
    kind: Literal["heading", "paragraph", "code", "table"]
    runs: list[TextRun] = field(default_factory=list)
    level: int = 0
    """This is a heading's rank from 1, or else how many lists and quotes stand around the block."""
    marker: str = ""
    """The first paragraph of a list's item has its bullet or number."""
    rows: list[list[list[TextRun]]] = field(default_factory=list)


def lay_out(markdown: str) -> list[ReportBlock]:
    """Flatten Markdown into the blocks that both writers take."""
    blocks, depth, marker, heading = [], 0, "", 0
    numbers: list[int | None] = []
    for token in parse_blocks(markdown):
        if token.tag in ("ul", "ol", "blockquote"):
            depth += token.nesting
            start = int(token.attrs.get("start", 1)) if token.tag == "ol" else None
            numbers = [*numbers, start] if token.nesting == 1 else numbers[:-1]
        elif token.type == "list_item_open":
            number = numbers[-1]
            marker, numbers[-1] = ("•", None) if number is None else (f"{number}.", number + 1)
        elif token.type.startswith("heading"):
            heading = int(token.tag[1]) if token.nesting == 1 else 0
        elif token.type == "inline":
            kind: Literal["heading", "paragraph"] = "heading" if heading else "paragraph"
            blocks.append(ReportBlock(kind, _read_runs(token.content), heading or depth, marker))
            marker = ""
        elif token.type in ("fence", "code_block"):
            blocks.append(ReportBlock("code", [TextRun(token.content.rstrip("\n"), ["code"])], depth))
        elif token.type == "table":
            width = max(map(len, token.meta["rows"]))
            rows = [[*row, *[""] * (width - len(row))] for row in token.meta["rows"]]
            blocks.append(ReportBlock("table", rows=[[_read_runs(cell, in_cell=True) for cell in row] for row in rows]))
    return blocks


def write_pdf(markdown: str) -> bytes:
    import typst
    from matplotlib import get_data_path
    from noto_cjk_sans_jp_regular import FONT_PATH

    # As data, none of the report's text can be taken for Typst's markup.
    inputs = {"blocks": json.dumps([asdict(block) for block in lay_out(markdown)])}
    fonts: list[Any] = [FONT_PATH.parent, Path(get_data_path(), "fonts", "ttf")]
    return bytes(typst.compile((_FOLDER / "report.typ").read_bytes(), font_paths=fonts, sys_inputs=inputs))


def write_word(markdown: str) -> bytes:
    import docx
    from docx.shared import Cm

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    for block in lay_out(markdown):
        if block.kind == "table":
            table = document.add_table(0, len(block.rows[0]), style="Light Grid Accent 1")
            for row in block.rows:
                for cell, runs in zip(table.add_row().cells, row, strict=True):
                    _add_runs(cell.paragraphs[0], runs)
            document.add_paragraph()
        elif block.kind == "heading":
            _add_runs(document.add_heading(level=block.level - 1), block.runs)
        else:
            paragraph = document.add_paragraph(block.marker and f"{block.marker}\t")
            paragraph.paragraph_format.left_indent = Cm(0.8 * block.level)
            paragraph.paragraph_format.first_line_indent = Cm(-0.8 if block.marker else 0)
            _add_runs(paragraph, block.runs)
    document.save(file := BytesIO())
    return file.getvalue()


def _read_runs(markdown: str, *, in_cell: bool = False) -> list[TextRun]:
    runs, styles, url = [], list[str](), ""
    for token in parse_inline(markdown, in_cell=in_cell):
        if token.tag == "a":
            url = str(token.attrs.get("href", ""))
        elif token.nesting:
            styles = [*styles, token.tag] if token.nesting == 1 else styles[:-1]
        elif token.content:
            # XML has no place for most control characters.
            text = "".join(character for character in token.content if character >= " " or character in "\n\t")
            own = [*styles, "code"] if token.type == "code_inline" else styles
            runs.append(TextRun(text, own, url if is_web_address(url) else ""))
    return runs


def _add_runs(paragraph: Any, runs: list[TextRun]) -> None:
    from docx.opc.constants import RELATIONSHIP_TYPE
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    for run in runs:
        added = paragraph.add_run(run.text)
        added.bold, added.italic, added.font.strike = (style in run.styles or None for style in ("strong", "em", "s"))
        added.font.name = "Consolas" if "code" in run.styles else None
        if run.url:
            target = paragraph.part.relate_to(run.url, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
            link = OxmlElement("w:hyperlink", {qn("r:id"): target})
            added.underline = True
            added.element.addprevious(link)
            link.append(added.element)
