"""Files that people send or link to: parsing them, storing them and computing over their tables."""

from askhop.documents.reading import read_document

__all__ = ["read_document"]
