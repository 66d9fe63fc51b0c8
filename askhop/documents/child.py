"""The child process: a file on standard input, and its pages or an error as JSON on standard output."""

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from unicodedata import normalize

from askhop.documents.pages import MAX_CHARACTERS, Page, Unreadable
from askhop.text.decoding import decode
from strategies.text import storable

MAX_MEMORY = 768 * 2**20
# A search for "file" has to find it when it is set with a ligature or a soft hyphen.
_PLAIN = {0: "", 0xAD: ""} | {code: normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def main(kind: str, seconds: float) -> None:
    _limit(seconds)
    try:
        reply = json.dumps({"pages": [vars(page) for page in _tidied(_pages(kind, sys.stdin.buffer.read()))]})
    except Unreadable as error:
        reply = json.dumps({"error": str(error)})
    except MemoryError:
        reply = json.dumps({"error": "document_costly"})
    except Exception:
        # Given a damaged file, a parser may raise anything.
        reply = json.dumps({"error": "document_broken"})
    sys.stdout.write(reply)


def _limit(seconds: float) -> None:
    if sys.platform != "win32":
        import resource

        # The cap on processor time ends a child whose parent was killed. A core dump would keep the file's text.
        caps = {resource.RLIMIT_AS: MAX_MEMORY, resource.RLIMIT_CPU: int(seconds) + 1, resource.RLIMIT_CORE: 0}
        for name, cap in caps.items():
            with suppress(ValueError, OSError):
                resource.setrlimit(name, (cap, cap))


def _pages(kind: str, data: bytes) -> Iterable[Page]:
    if kind == "pdf":
        from askhop.documents.pdf import read_pdf

        return read_pdf(data)
    if kind == "docx":
        from askhop.documents.word import read_word

        return read_word(data)
    if data.startswith((b"%PDF-", b"PK\x03\x04")):
        raise Unreadable("document_broken")
    if kind in ("html", "htm"):
        from askhop.documents.markup import read_html

        return [Page(0, read_html(data))]
    if kind in ("csv", "tsv"):
        from askhop.documents.table import read_csv

        return [Page(0, read_csv(data))]
    return [Page(0, decode(data))]


def _tidied(pages: Iterable[Page]) -> list[Page]:
    kept, length = [], 0
    for page in pages:
        length += len(page.text)
        if length > MAX_CHARACTERS:
            raise Unreadable("document_long")
        if text := storable(page.text).translate(_PLAIN).strip():
            kept.append(Page(page.number, text))
    if not kept:
        raise Unreadable("document_empty")
    return kept


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
