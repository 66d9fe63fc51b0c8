"""This module names the files that go out with an answer, and keeps them within Telegram's limit."""

import re
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath

from askhop.core.records import File
from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure

MAX_MEGABYTES = 50
"""Telegram takes no more from a bot."""


def add_file(files: list[File], file: File) -> None:
    """Add a file under a name that no other has and that is safe on any disk. The same file again is left out."""
    path = PurePosixPath(clean_name(file.name))
    if len(file.data) > MAX_MEGABYTES * 10**6:
        raise Failure("document_large", name=path.name, megabytes=MAX_MEGABYTES)
    if file.overwrites:
        files[:] = [other for other in files if other.name.casefold() != path.name.casefold()]
    taken = {other.name.casefold(): other.data for other in files}
    for number in count(1):
        name = f"{path.stem}{f'-{number}' if number > 1 else ''}{path.suffix}"
        if name.casefold() not in taken:
            files.append(replace(file, name=name))
        if taken.get(name.casefold(), file.data) == file.data:
            return


def clean_name(name: str) -> str:
    """Return the name under which a file is stored and sent."""
    path = PurePosixPath(re.sub(r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|]', "_", sanitize_text(name)).strip(". ") or "file")
    return path.stem[:50] + path.suffix[:10]
