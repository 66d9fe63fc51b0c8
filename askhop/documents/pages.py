"""What a reader gives back, and what it raises."""

from dataclasses import dataclass

MAX_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Page:
    number: int
    """From 1, or 0 where the file has no pages."""
    text: str


class Unreadable(Exception):
    """Its argument is the key of the cause in the catalogue's [error] section."""
