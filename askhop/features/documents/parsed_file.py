"""What parsing a file gives."""

from dataclasses import dataclass, field

from askhop.features.tables.table_records import Table

MAX_PAGES = 2000
MAX_SCANS = 10
"""The most pages of one file that go to a vision model."""


@dataclass(frozen=True)
class Page:
    number: int
    """From 1, or 0 where the file has no pages."""
    text: str


@dataclass(frozen=True)
class ParsedFile:
    pages: tuple[Page, ...]
    """Those that have text, in order."""
    tables: tuple[Table, ...] = ()
    """The typed tables of a CSV file or a spreadsheet."""
    page_count: int = 0
    """Blank and unread pages included, or 0 where the file has no pages."""
    unread_pages: tuple[int, ...] = ()
    """Pages that are only a picture, or that are damaged."""
    scans: dict[int, bytes] = field(default_factory=dict)
    """Pictures of the first unread pages, by number, for a vision model."""
    unread_pictures: int = 0
    """How many pictures an office file holds."""
    unread_attachments: tuple[str, ...] = ()
    """The names of an email's attachments that were not read, or not all of them."""
    encoding: str = ""
    """The encoding that was guessed for a file that is not Unicode."""


class Unreadable(Exception):
    """A parser's refusal. Its argument is the key of the cause in the catalogue's [error] section."""
