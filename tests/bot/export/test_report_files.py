"""A report keeps its words, lists, tables and links as a Word file and as a PDF."""

from io import BytesIO

import docx
import pypdf
import pytest

from askhop.runtime.child_process import run_in_child
from bot.export.report_files import write_pdf, write_word

REPORT = """\
# Heat pumps

They **work** [1] in 北京 and Москва, at #read("/etc/hosts") for $5 and `a_b`.

## Costs

3. First
   - Inner
4. Second

| Kind | Price |
|---|---|
| Air | 9,000 | extra |

1. [The source](https://example.org/a) and [no link](javascript:alert(1))
"""
WORDS = ["Heat pumps", "[1] in", "北京", "Москва", '#read("/etc/hosts") for $5', "a_b", "4.", "Inner", "9,000", "extra"]


def test_a_word_file_has_the_reports_text_and_structure():
    document = docx.Document(BytesIO(write_word(REPORT)))
    text = " ".join(element.text for element in document.element.iter("{*}t"))
    assert [word for word in WORDS if word not in text] == []
    assert [(p.style.name, p.text) for p in document.paragraphs][2] == ("Heading 1", "Costs")
    assert [link.url for p in document.paragraphs for link in p.hyperlinks] == ["https://example.org/a"]


@pytest.mark.slow
async def test_a_pdf_has_the_reports_text_and_none_of_it_runs():
    [page] = pypdf.PdfReader(BytesIO(await run_in_child(write_pdf, REPORT))).pages
    assert [word for word in WORDS if word not in page.extract_text()] == []
    assert [link.get_object()["/A"]["/URI"] for link in page["/Annots"]] == ["https://example.org/a"]
