"""These tests check each format's parser. Most run in this process, which is quicker than the child."""

from email.message import EmailMessage
from pathlib import Path

import docx
import pytest
from docx.enum.section import WD_SECTION
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import nsdecls

from askhop.core.translator import Failure
from askhop.features.documents.parsed_file import MAX_SCANS, Page
from askhop.features.documents.reading import parse_file, read_document
from tests.documents import SCAN, open_document, pdf, word, words, zip_bomb

FILES = Path(__file__).parents[1] / "files"
FIGURES = ["10^5 cells", "½ tablet", "~~800~~650"]


def read(name, data=None):
    parsed = parse_file(name, (FILES / name).read_bytes() if data is None else data)
    return " ".join(" ".join(page.text for page in parsed.pages).split())


def pages_of(name, data):
    return {page.number: page.text for page in parse_file(name, data).pages}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("table-blank-cells.pdf", ["Northwind Ltd | | 420.00", "Rent | 950.00 | | 2,050.00"]),
        ("form-filled.pdf", ["Claimant Marta Lindqvist", "Trondheim", "1482.60"]),
        ("numbered-clauses.docx", ["2. Pets are not allowed", "3. Notice is ninety days"]),
        ("fraction-exponent.docx", ["Give 1/2 tablet", "10^5 cells"]),
        ("header-footer.docx", ["priya@example.org", "QX-7731"]),
        ("strict.docx", ["audit starts on 4 August"]),
        ("budget.xlsx", ["Printer lease", "2026-03-04", "1240.5", "Zoë Müller", "01067"]),
        *((f"figures.{extension}", FIGURES) for extension in ("pptx", "odt", "rtf", "epub")),
    ],
)
def test_a_file_keeps_what_its_reader_sees(name, expected):
    text = read(name)
    assert [part for part in expected if part not in text] == []


@pytest.mark.parametrize(
    ("name", "data", "text"),
    [
        ("a.b.Md", "# ﬁle\r\n".encode("utf-16"), "# file"),
        ("settings.json", b'{"port": 80}', '{"port": 80}'),
        ("Makefile", b"all: build", "all: build"),
        ("notes.txt", b"A PDF starts with %PDF-1.7 and more.", "A PDF starts with %PDF-1.7 and more."),
        ("export.xls", b"<html><table><tr><td>Tea<td>2", "| Tea | 2 | | --- | --- |"),
        ("named-wrongly.docx", pdf(words("One")), "One"),
        ("open.pdf", pdf(words("One"), password=""), "One"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_content_decides_how_a_file_is_read(name, data, text):
    assert read(name, data) == text


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.html", lambda: b"<script>let a</script> ", "empty"),
        ("a.txt", lambda: bytes(range(256)), "type"),
        ("a.txt", lambda: b"a " * 1_000_001, "long"),
        ("a.pdf", lambda: pdf(words("One"), password="secret"), "encrypted"),
        ("a.pdf", lambda: pdf(words("One"))[:200], "broken"),
        ("a.pdf", lambda: pdf(*[""] * 2001), "pages"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.docx", zip_bomb, "costly"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(name, make, cause):
    with pytest.raises(Failure, match=name) as caught:
        parse_file(name, make())
    assert caught.value.key == f"document_{cause}"


@pytest.mark.parametrize(
    ("data", "seconds", "cause"),
    [(b"", 60, "empty"), (bytes(2**20 + 1), 60, "large"), (b"PK\x03\x04 cut", 60, "broken"), (b"Tea", 0.001, "costly")],
    ids=["empty", "large", "broken", "slow"],
)
async def test_the_child_reports_each_limit_by_name(data, seconds, cause):
    with pytest.raises(Failure, match=r"a\.docx") as caught:
        await read_document("a.docx", data, 1, seconds=seconds)
    assert caught.value.key == f"document_{cause}"


async def test_the_pdf_libraries_run_within_the_childs_caps():
    parsed = await read_document("a.pdf", pdf(words("One"), SCAN), 1)
    assert (parsed.pages, parsed.scans[2][:4]) == ((Page(1, "One"),), b"\x89PNG")


def test_scanned_pages_are_told_from_blank_ones_and_only_so_many_are_drawn():
    parsed = parse_file("a.pdf", pdf(words("One"), "", SCAN + words("3"), *[SCAN] * MAX_SCANS))
    assert (parsed.page_count, parsed.unread_pages) == (13, tuple(range(3, 14)))
    assert list(parsed.scans) == list(range(3, 13))


@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        ("BT /F 12 Tf 20 90 Td (Sales 420) Tj /F 7 Tf 4 Ts (1) Tj ET", "Sales 420^1"),
        ("BT /F 12 Tf 20 90 Td (Only 10) Tj /F 8 Tf 4 Ts (-5) Tj ET", "Only 10^-5"),
        ("BT /F 12 Tf 20 60 Td (Was 800650) Tj ET 46.7 64 m 66.7 64 l S", "Was ~~800~~650"),
        ("BT /F 12 Tf 20 60 Td (Was 800650) Tj ET 46.7 58 m 66.7 58 l S", "Was 800650"),
        (words("Total 120") + "BT /F 12 Tf 20.3 100 Td (Total 120) Tj ET", "Total 120"),
    ],
    ids=["footnote", "exponent", "struck", "underlined", "overprinted"],
)
def test_figures_in_a_pdf_do_not_fuse(drawing, text):
    assert read("a.pdf", pdf(drawing)) == text


def test_a_figure_that_is_also_printed_plainly_is_left_and_explained():
    text = read("a.pdf", pdf(words("Room 105") + "BT /F 12 Tf 20 60 Td (Up to 10) Tj /F 7 Tf 4 Ts (5) Tj ET"))
    assert "Room 105" in text and "printed as 10^5" in text


def test_html_keeps_all_that_a_reader_sees():
    page = """<title>Menu</title><style>p {}</style><nav>Home</nav><!-- draft -->
        <p>Bœuf <b>bour</b>guignon &amp;
        rice<br><strike>8</strike>5 € 10<sup>2</sup><script>document.write("<p>no")</script>
        <table><tr><th colspan=2>Day<th>Hours<tr><td><p>Monday</p><td>3<td>9–5</table><pre>a\n  b</pre><footer>Bye"""
    assert read("a.html", page.encode()) == (
        "Menu Home Bœuf **bour**guignon & rice ~~8~~5 € 10<sup>2</sup> "
        "| Day | | Hours | | --- | --- | --- | | Monday | 3 | 9–5 | ``` a b ``` Bye"
    )


def test_word_keeps_order_and_counts_each_page_break_once():
    document = docx.Document()
    document.add_paragraph("One")
    left, middle, right = document.add_table(1, 3).rows[0].cells
    left.merge(middle).text, right.text = "Tea", "2"
    document.add_section(WD_SECTION.CONTINUOUS)
    document.add_section(WD_SECTION.NEW_PAGE)
    document.add_paragraph("Two")
    document.add_page_break()
    rendered = "<w:r><w:lastRenderedPageBreak/><w:t>{}</w:t></w:r>"
    before = "<w:pPr><w:pageBreakBefore/></w:pPr>" + rendered.format("Five")
    pages = pages_of("a.docx", word(rendered.format("Three"), rendered.format("Four"), before, document=document))
    assert pages.pop(1).endswith("| Tea |  | 2 |")
    assert pages == {2: "Two", 3: "Three", 4: "Four", 5: "Five"}


def test_word_is_read_with_its_changes_accepted_and_its_notes_and_comments_in_place():
    document = docx.Document()
    notes = f'<w:footnotes {nsdecls("w")}><w:footnote w:id="2"><w:p><w:r><w:t>net</w:t></w:r></w:p></w:footnote>'
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, f"{notes}</w:footnotes>".encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.add_comment(document.add_paragraph("Rent").runs, "Too high", author="Ann")
    changed = "<w:del><w:r><w:delText>5</w:delText></w:r></w:del><w:ins><w:r><w:t>7</w:t></w:r></w:ins>"
    raised = '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>{}</w:t></w:r>'.format
    powers = f"<w:r><w:t>10</w:t></w:r>{raised(1)}{raised(2)}<w:r><w:t>, 4</w:t></w:r>{raised('th')}"
    data = word(f'{changed}<w:r><w:footnoteReference w:id="2"/></w:r>', powers, document=document)
    assert read("a.docx", data) == "Rent (Comment by Ann: Too high) 7 (net) 10^12, 4th"


def test_each_slide_is_a_page_with_its_notes():
    pages = pages_of("figures.pptx", (FILES / "figures.pptx").read_bytes())
    assert (pages[1], "speaker words" in pages[3]) == ("## Sample", True)
    slide = "<draw:page><draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame></draw:page>".format
    assert pages_of("a.odp", open_document("presentation", slide("One") + slide("") + slide("Three"))) == {
        1: "One",
        3: "Three",
    }


def test_open_document_text_has_pages_and_comments():
    comment = "<office:annotation><dc:creator>Ann</dc:creator><text:p>Why?</text:p></office:annotation>"
    data = open_document("text", f"<text:p>One{comment}</text:p><text:p><text:soft-page-break/>Two</text:p>")
    assert pages_of("a.odt", data) == {1: "One (Comment by Ann: Why?)", 2: "Two"}


def test_an_email_is_read_with_its_attachments_and_names_those_that_are_not():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ann@example.org", "Größe"
    mail.set_content("Plain words")
    mail.add_alternative("<p>Rich wörds", subtype="html", charset="latin-1")
    mail.add_attachment(pdf(words("Pay 40")), "application", "pdf", filename="bill.pdf")
    mail.add_attachment(bytes(50), "image", "png", filename="logo.png")
    assert (
        read("a.eml", bytes(mail)) == "From: ann@example.org Subject: Größe Rich wörds ## Attachment: bill.pdf Pay 40"
    )
    assert parse_file("a.eml", bytes(mail)).unread_attachments == ("logo.png",)


@pytest.mark.parametrize(
    ("name", "text", "first_rows"),
    [
        ("a.txt", "item\tcost\r\nTea\t2\r\nJam\t3\r\n", [(("Tea", "2"), ("Jam", "3"))]),
        ("a.txt", "\tOne line.\n\tAnother.\n\tA third.\n", []),
        ("a.xls", "<meta><table><tr><td colspan=2>May<tr><th>a<th>b<tr><td>Tea<br>bags<td>2", [(("Tea bags", "2"),)]),
        ("a.xls", "<?xml version='1.0'?>\n<Workbook>\n<Row>1,2</Row>\n</Workbook>", []),
    ],
    ids=["tabs", "indented", "html", "xml"],
)
def test_a_sheet_that_was_saved_as_something_else_is_still_a_table(name, text, first_rows):
    assert [table.info.first_rows for table in parse_file(name, text.encode()).tables] == first_rows
