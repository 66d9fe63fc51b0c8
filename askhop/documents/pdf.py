"""The text layer of a PDF."""

from collections.abc import Iterator
from io import BytesIO

from pypdf import PdfReader
from pypdf.errors import LimitReachedError

from askhop.documents.pages import Page, Unreadable


def read_pdf(data: bytes) -> Iterator[Page]:
    try:
        reader = _opened(data)
        found = False
        for number, page in enumerate(reader.pages, 1):
            text = page.extract_text()
            found = found or bool(text.strip())
            yield Page(number, text)
        if not found and any(len(page.images) for page in reader.pages):
            raise Unreadable("document_scanned")
    except LimitReachedError:
        raise Unreadable("document_costly") from None


def _opened(data: bytes) -> PdfReader:
    try:
        reader = PdfReader(BytesIO(data))
    except NotImplementedError:
        # It is locked with a certificate rather than a password.
        raise Unreadable("document_encrypted") from None
    # A file that only forbids printing or editing opens with an empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("document_encrypted")
    return reader
