"""Stored documents as a model meets them: found by name, and in passages that can be cited."""

from collections.abc import Sequence
from datetime import datetime
from unicodedata import normalize

from askhop.core.records import Passage, Source
from askhop.core.translator import Translator
from memory.documents import Document, Excerpt


def to_passage(excerpt: Excerpt, translate: Translator, *, dated: bool = False) -> Passage:
    title = translate("memory.page", name=excerpt.name, page=excerpt.page) if excerpt.page else excerpt.name
    day = datetime.fromtimestamp(excerpt.saved_at).astimezone().date().isoformat() if dated else ""
    return Passage(excerpt.text, Source(title), day)


def find_by_name(stored: Sequence[Document], name: str) -> Document | None:
    """Forgives case, marks and a missing extension. Of equal matches, the first wins."""
    wanted = _fold(name)
    exact = [document for document in stored if document.name == name.strip()]
    whole = [document for document in stored if _fold(document.name) == wanted]
    stems = [document for document in stored if wanted and _fold(document.name.rpartition(".")[0]) == wanted]
    return next(iter(exact + whole + stems), None)


def describe_document(document: Document) -> str:
    return f"{document.name} ({document.page_count} pages)" if document.page_count > 1 else document.name


def _fold(name: str) -> str:
    return "".join(character for character in normalize("NFC", name).casefold() if character.isalnum())
