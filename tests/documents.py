"""These helpers make small files to upload."""

import zipfile
from io import BytesIO

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

SCAN = "q 200 0 0 200 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q "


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
    """Make a Word file that ends in these paragraphs, each given as its inner XML."""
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


def package(parts):
    with zipfile.ZipFile(file := BytesIO(), "w") as zipped:
        for name, content in parts.items():
            zipped.writestr(name, content)
    return file.getvalue()


def open_document(kind, body, styles=""):
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    prefixes = {"office": "office", "text": "text", "style": "style", "draw": "drawing"}
    spaces = " ".join(f'xmlns:{prefix}="{urn}:{name}:1.0"' for prefix, name in prefixes.items())
    content = (
        f'<office:document-content {spaces} xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    return package({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})
