"""This module defines what every parser returns. It is apart from them so that it loads none of their libraries."""

from dataclasses import dataclass, field

from askhop.features.tables.table_records import Table

MAX_PAGES = 2000
MAX_SCANS = 10
"""The most pages of one file that go to a vision model."""


@dataclass(frozen=True)
class Page:
    """A Page is the text of one page or slide, or of a whole file that has no pages."""

    number: int
    """The number from 1, or 0 where the file has no pages."""
    text: str


@dataclass(frozen=True)
class ParsedFile:
    """A ParsedFile is what was read of a file, and what could not be."""

    pages: tuple[Page, ...]
    """The pages that have text, in order."""
    tables: tuple[Table, ...] = ()
    """The typed tables of a CSV file, a spreadsheet or a PDF."""
    page_count: int = 0
    """The number of pages, blank and unread ones included, or 0 where the file has no pages."""
    unread_pages: tuple[int, ...] = ()
    """The pages that are only a picture, or that are damaged."""
    scans: dict[int, bytes] = field(default_factory=dict)
    """Pictures of the first unread pages, by number, for a vision model."""
    unread_pictures: int = 0
    """The number of pictures in an office file, or in a PDF's pages that have text."""
    pictured_pages: tuple[int, ...] = ()
    """The pages of a PDF that have those pictures."""
    unread_attachments: tuple[str, ...] = ()
    """The names of the files in an email or an archive that were not read, or not all of them."""
    encoding: str = ""
    """The encoding that was guessed for a file that is not Unicode."""


class Unreadable(Exception):
    """Unreadable is a parser's refusal. Its argument is the key of the cause in the translations' [error] section."""
