"""This module names the files that go out with an answer, limits their size, and checks its links to them."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath
from urllib.parse import unquote

from askhop.core.markdown import find_links, is_web_address
from askhop.core.records import File
from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure

MAX_MEGABYTES = 50
"""Telegram takes no more from a bot."""
# Models learnt to link to these in their makers' own apps.
_MADE_UP_PLACES = ("sandbox:", "attachment:", "/mnt/data/", "outputs/")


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


def resolve_file_links(answer: str, sent: Collection[File]) -> tuple[str, bool]:
    """Turn each link to a file into its name, struck out unless it is attached. Also return whether one is missing."""
    names = {file.name for file in sent}

    def get_name(url: str) -> str:
        return clean_name(re.split("[/:]", unquote(url))[-1])

    def is_file(url: str) -> bool:
        return url.startswith(_MADE_UP_PLACES) or (not is_web_address(url) and get_name(url) in names)

    pieces, position, is_missing = [], 0, False
    for link in find_links(answer, is_file):
        is_attached = (name := get_name(link.url)) in names
        is_missing |= not is_attached
        if link.start is not None and link.start >= position:
            shown = f"`{name.replace('`', '')}`"
            pieces += [answer[position : link.start], shown if is_attached else f"~~{shown}~~"]
            position = link.start + len(link.written)
    return "".join([*pieces, answer[position:]]), is_missing
