import asyncio
import os
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import docx
import pytest
from docx.enum.section import WD_SECTION
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from askhop.documents import Page, check, read_document
from askhop.documents.markup import read_html
from askhop.documents.table import read_csv
from askhop.documents.word import read_word
from askhop.locales.catalogue import Failure
from askhop.text.passages import cut
from strategies.records import Source

PICTURE = "BI /W 1 /H 1 /CS /G /BPC 8 ID x EI "
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc")


def words(text):
    return f"BT /F 12 Tf 20 100 Td ({text}) Tj ET "


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(*pages, password=None):
    writer = PdfWriter()
    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for drawing in pages:
        page, stream = writer.add_blank_page(200, 200), ContentStream(None, writer)
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
        stream.set_data(drawing.encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file := BytesIO())
    return file.getvalue()


def word(*blocks, document=None):
    """A Word file that ends in these paragraphs, each given as its inner XML."""
    document = document or docx.Document()
    for block in blocks:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{block}</w:p>"))
    document.save(file := BytesIO())
    return file.getvalue()


def zip_bomb():
    with (
        zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package,
        package.open("word/document.xml", "w") as part,
    ):
        for _ in range(101):
            part.write(bytes(2**20))
    return file.getvalue()


def children():
    """The readers that this process has running."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            ours = f"PPid:\t{os.getpid()}\n" in (process / "status").read_text()
            if ours and b"askhop.documents.child" in (process / "cmdline").read_bytes():
                found.append(process)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("name", "size", "key"),
    [("a.exe", 1, "document_type"), ("pdf", 1, "document_type"), ("a.PDF", 2**20 + 1, "document_large")],
)
def test_type_and_size_are_refused_before_a_download(name, size, key):
    with pytest.raises(Failure) as caught:
        check(name, size, 1)
    assert caught.value.key == key


@pytest.mark.parametrize(
    ("name", "make", "pages"),
    [
        ("NOTE.TXT", lambda: "我住在北京".encode("gbk"), [Page(0, "我住在北京")]),
        ("a.b.Md", lambda: "# ﬁle\r\n".encode("utf-16"), [Page(0, "# file")]),
        ("a.csv", lambda: b"item,price\nTea,2", [Page(0, "item: Tea; price: 2")]),
        ("a.htm", lambda: b"<p>Tea", [Page(0, "Tea")]),
        ("a.docx", lambda: word("<w:r><w:t>Tea</w:t></w:r>"), [Page(0, "Tea")]),
        ("a.pdf", lambda: pdf(words("One"), PICTURE, words("Three")), [Page(1, "One"), Page(3, "Three")]),
        ("open.pdf", lambda: pdf(words("One"), password=""), [Page(1, "One")]),
    ],
)
async def test_each_kind_of_file_is_read(name, make, pages):
    assert await read_document(name, make(), 1) == pages


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.txt", bytes, "empty"),
        ("a.html", lambda: b"<script>let a</script> ", "empty"),
        ("a.txt", lambda: bytes(range(256)), "broken"),
        ("a.txt", lambda: b"a" * 2_000_001, "long"),
        ("a.pdf", lambda: pdf(PICTURE), "scanned"),
        ("a.pdf", lambda: pdf(words("One"), password="secret"), "encrypted"),
        ("a.pdf", lambda: pdf(words("One"))[:200], "broken"),
        ("a.docx", lambda: b"plain words", "broken"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.docx", zip_bomb, "costly"),
    ],
)
async def test_a_file_that_cannot_be_read_is_refused_with_its_cause(name, make, cause):
    with pytest.raises(Failure, match=name) as caught:
        await read_document(name, make(), 5)
    assert caught.value.key == f"document_{cause}"


@on_linux
async def test_a_slow_reader_is_killed():
    with pytest.raises(Failure, match="too much time"):
        await read_document("a.html", b"<b>" * 5_000_000, 20, seconds=0.05)
    assert children() == []


@on_linux
async def test_two_capped_readers_run_without_secrets_and_die_when_cancelled(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    tasks = [asyncio.create_task(read_document("a.html", b"<b>" * 5_000_000, 20)) for _ in range(3)]
    async with asyncio.timeout(20):
        while sum("805306368" in (child / "limits").read_text() for child in children()) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert [b"sk-secret" in (child / "environ").read_bytes() for child in children()] == [False, False]
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert children() == []


@pytest.mark.parametrize(
    "text",
    [
        'item,price,note\nTea,"1,5",very hot\nJam,2,\n',
        "item;price;note\r\nTea;1,5;very hot\r\n;;\r\nJam;2\r\n",
        'item\tprice\tnote\nTea\t1,5\t"very\nhot"\nJam\t2\t',
        "item | price | note\nTea | 1,5 | very hot\nJam | 2 |",
        "item:price:note\nTea:1,5:very hot\nJam:2:",
        "\ufeffsep=#\nitem#price#note\nTea#1,5#very hot\nJam#2#",
        'item;price;note\nTea;1,5;"very hot\n"Jam";2;',
    ],
)
def test_a_row_names_its_columns_however_the_file_was_saved(text):
    assert read_csv(text.encode()) == "item: Tea; price: 1,5; note: very hot\nitem: Jam; price: 2"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            "Sales, by land;;\nMade;2024-05-01\n\nland;2023;2024\nPeru;1;2",
            "Sales, by land\nMade 2024-05-01\nland: Peru; 2023: 1; 2024: 2",
        ),
        ("item,weight\n,kg\nTea,2", "item: Tea; weight (kg): 2"),
        (
            "Item,,Price,\nname,kind,net,gross\nTea,leaf,2,3",
            "Item name: Tea; Item kind: leaf; Price net: 2; Price gross: 3",
        ),
        ("item,weight\nTea,unknown\nJam,2", "item: Tea; weight: unknown\nitem: Jam; weight: 2"),
        ("Tea,1.5\nJam,2", "Tea; 1.5\nJam; 2"),
        ("name\nHolt, Maren\nAnn Lee", "name\nHolt, Maren\nAnn Lee"),
        (",a,b\nx,1,2,3\ny,4,5", "x; a: 1; b: 2; 3\ny; a: 4; b: 5"),
    ],
)
def test_the_header_is_told_from_titles_and_data(text, lines):
    assert read_csv(text.encode()) == lines


def test_every_passage_of_a_long_row_says_whose_it_is():
    text = read_csv(f"name,story,town\nAnn,{'word ' * 900},Oslo\nBo,{'字' * 900},Rome".encode())
    passages = [passage.text for passage in cut(text, Source("people.csv"))]
    assert all(passage.startswith(("name: Ann; ", "name: Bo; ")) for passage in passages)
    assert (text.count("word"), text.count("字"), text.count("town: ")) == (900, 900, 2)


def test_html_keeps_all_that_a_reader_sees():
    page = """<meta charset="iso-8859-15"><title>Menu</title><style>p {}</style><nav>Home</nav><!-- draft -->
        <p>Bœuf <b>bour</b>guignon &amp;
        rice<br>5 €<script>document.write("<p>no")</script>
        <table><tr><th>Day<th>Hours<tr><td><p>Monday</p><td>9–5</table><pre>a\n  b</pre><footer>Bye"""
    text = read_html(page.replace("–", "&ndash;").encode("iso8859-15"))
    assert text == "Menu\nHome\nBœuf bourguignon & rice\n5 €\nDay | Hours\nMonday | 9–5\na\n  b\nBye"


def test_word_keeps_order_and_counts_each_page_break_once():
    document = docx.Document()
    document.add_paragraph("One")
    left, right = document.add_table(1, 2).rows[0].cells
    left.text, right.text = "Tea", "2"
    document.add_section(WD_SECTION.CONTINUOUS)
    document.add_section(WD_SECTION.NEW_PAGE)
    document.add_paragraph("Two")
    document.add_page_break()
    rendered = "<w:r><w:lastRenderedPageBreak/><w:t>{}</w:t></w:r>"
    pages = read_word(word(rendered.format("Three"), rendered.format("Four"), document=document))
    assert [(page.number, page.text.strip()) for page in pages] == list(
        enumerate(["One\nTea | 2", "Two", "Three", "Four"], 1)
    )


def test_word_is_read_with_its_changes_accepted_and_its_footnotes_in_place():
    document = docx.Document()
    notes = f'<w:footnotes {nsdecls("w")}><w:footnote w:id="2"><w:p><w:r><w:t>net</w:t></w:r></w:p></w:footnote>'
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, f"{notes}</w:footnotes>".encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    changed = "<w:del><w:r><w:delText>5</w:delText></w:r></w:del><w:ins><w:r><w:t>7</w:t></w:r></w:ins>"
    data = word(f'{changed}<w:r><w:footnoteReference w:id="2"/></w:r>', document=document)
    assert read_word(data) == [Page(0, "7 (net)\n")]
