"""What parsing a file gives."""

from dataclasses import dataclass, field
from typing import Any

MAX_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Page:
    number: int
    """From 1, or 0 where the file has no pages."""
    text: str


@dataclass(frozen=True)
class ParsedFile:
    pages: tuple[Page, ...]
    """Those that have text, in order."""
    tables: tuple[Any, ...] = ()
    """The typed tables of a CSV file or a spreadsheet."""
    page_count: int = 0
    """Blank and unread pages included, or 0 where the file has no pages."""
    unread_pages: tuple[int, ...] = ()
    """Pages that are only a picture, or that are damaged."""
    scans: dict[int, bytes] = field(default_factory=dict)
    """Pictures of the first unread pages, by number, for a vision model."""
    encoding: str = ""
    """The encoding that was guessed for a file that is not Unicode."""
