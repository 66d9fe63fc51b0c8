"""This module gives made web pages a content policy, which lets them load only from a few well-known hosts.

A script can put an address together, which no reading of the page would find. So the browser is told to block it. This
runs in a child process, since a model's code may have made the file.
"""

import io
import re
import zipfile
from contextlib import suppress

from askhop.core.records import File
from askhop.engine.hidden_addresses import PAGES, decode, find_hidden

CDNS = (
    "cdn.jsdelivr.net",
    "cdnjs.cloudflare.com",
    "unpkg.com",
    "cdn.plot.ly",
    "cdn.tailwindcss.com",
    "fonts.googleapis.com",
    "fonts.gstatic.com",
)
_POLICY = (
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: "
    f"blob: {' '.join(f'https://{host}' for host in CDNS)}; form-action 'none'\">"
).encode()
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*<!doctype[^>]*>)?", re.I)


def scan_and_seal(file: File) -> tuple[list[str], bytes]:
    """Return a file's hidden addresses, and its bytes with the policy in each of its pages."""
    hidden = find_hidden(file)
    with suppress(Exception):  # `find_hidden` has reported an archive that cannot be read.
        return hidden, _seal(file)
    return hidden, file.data


def _seal(file: File) -> bytes:
    name = file.name.lower()
    if name.endswith(PAGES):
        page = decode(file.data).encode("utf-8-sig") if file.data.startswith((b"\xff\xfe", b"\xfe\xff")) else file.data
        end = opening.end() if (opening := _OPENING.match(page)) else 0
        return page[:end] + _POLICY + page[end:].removeprefix(_POLICY)
    if not name.endswith(".zip"):
        return file.data
    sealed, is_changed = io.BytesIO(), False
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive, zipfile.ZipFile(sealed, "w") as copy:
        for member in archive.infolist():
            before = archive.read(member)
            after = _seal(File(member.filename, before))
            copy.writestr(member, after)
            is_changed |= after != before
    return sealed.getvalue() if is_changed else file.data
