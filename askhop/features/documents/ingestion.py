"""The reader imports this name from here."""

from askhop.features.documents.reading import describe_unread

__all__ = ["describe_unread"]
