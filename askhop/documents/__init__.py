"""Reads the files that people upload."""

from askhop.documents.pages import Page
from askhop.documents.reading import check, read_document

__all__ = ["Page", "check", "read_document"]
