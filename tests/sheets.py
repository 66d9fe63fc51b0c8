"""These helpers make spreadsheets, statements and mail as their programs save them."""

import struct
from io import BytesIO

import openpyxl
from pypdf import PdfReader, PdfWriter

from tests.documents import package, pdf


def xlsx(rows, change=lambda sheet: None):
    """Make a workbook of one sheet. A cell may be a pair of a value and its number format."""
    book = openpyxl.Workbook()
    for r, row in enumerate(rows, 1):
        for c, cell in enumerate(row, 1):
            value, number_format = cell if isinstance(cell, tuple) else (cell, None)
            written = book.active.cell(r, c, value)
            written.number_format = number_format or written.number_format
    change(book.active)
    book.save(file := BytesIO())
    return file.getvalue()


def ods(table):
    spaces = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in ("office", "table", "text", "xlink"))
    content = f'<office:document-content {spaces}><table:table table:name="A">{table}</table:table>'
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return package(parts | {"content.xml": f"{content}</office:document-content>"})


def xml_workbook(table, styles=""):
    space = '"urn:schemas-microsoft-com:office:spreadsheet"'
    sheet = f'<Worksheet ss:Name="A"><Table>{table}</Table></Worksheet>'
    return (
        f'<?xml version="1.0"?>\n<Workbook xmlns={space} xmlns:ss={space}><Styles>{styles}</Styles>{sheet}</Workbook>'
    )


def xls(figures, number_format, hidden_row):
    """Make a workbook in Excel's 1997 format, with one column of figures under the heading "x"."""

    def record(kind, layout="", *values):
        return struct.pack(f"<HH{layout}", kind, struct.calcsize(f"<{layout}"), *values)

    spelt = number_format.encode()
    head = record(0x809, "HH12x", 0x600, 5) + record(0x41E, f"HHx{len(spelt)}s", 164, len(spelt), spelt)
    head += record(0x31, "14xBx1s", 1, b"A") + record(0xE0, "HHH14x", 0, 0, 0xFFF4) + record(0xE0, "HH16x", 0, 164)
    head += record(0x85, "I2xBx1s", len(head) + 17, 1, b"A") + record(0xA)
    sheet = record(0x809, "HH12x", 0x600, 16) + record(0x208, "H4xH4xI", hidden_row, 255, 0x20)
    sheet += record(0x204, "HHHHx1s", 0, 0, 1, 1, b"x")
    sheet += b"".join(record(0x203, "HHHd", row, 0, 1, figure) for row, figure in enumerate(figures, 1))
    return compound({"Workbook": head + sheet + record(0xA)})


def outlook_mail(subject, body):
    texts = {0x37: subject, 0x1000: body, 0x1A: "IPM.Note"}
    streams = {f"__substg1.0_{tag:04X}001F": text.ljust(2048).encode("utf-16-le") for tag, text in texts.items()}
    entries = b"".join(struct.pack("<HHII4x", 0x1F, tag, 6, 4098) for tag in texts)
    return compound(streams | {"__properties_version1.0": bytes(32) + entries})


def compound(streams):
    """Make a file in Office's older container. Each stream is padded to eight sectors, so none needs the small ones."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right, child, start, size):
        spelt = name.encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", spelt, len(spelt) + 2, kind, 1, free, right, child, start, size)

    table, directory = [0xFFFFFFFD, 2, end], entry("Root Entry", 5, free, 1, end, 0)
    for number, name in enumerate(streams, 1):
        directory += entry(name, 2, number + 1 if number < len(streams) else free, free, len(table), 4096)
        table += [*range(len(table) + 1, len(table) + 8), end]
    fields = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 4096, end, 0, end, 0, 0
    header = struct.pack("<8s16x5H10xII4x6I", *fields).ljust(512, b"\xff")
    sectors = struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff") + directory.ljust(1024, b"\0")
    return header + sectors + b"".join(data.ljust(4096, b"\0") for data in streams.values())


def statement(*pages, turned=False, rotate=0):
    """Make a PDF whose pages are rows of cells, at ordinary line spacing. `turned` prints them sideways."""
    drawings = []
    for rows in pages:
        cells = ((8 + 37 * c, 180 - 5 * r, cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell)
        text = "".join(f"BT /F 3.5 Tf {x} {y} Td ({cell}) Tj ET " for x, y, cell in cells)
        drawings.append(f"0 1 -1 0 200 0 cm {text}" if turned else text)
    writer = PdfWriter(PdfReader(BytesIO(pdf(*drawings))))
    for page in writer.pages:
        page.rotate(rotate)
    writer.write(file := BytesIO())
    return file.getvalue()
