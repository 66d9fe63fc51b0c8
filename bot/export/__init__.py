"""Conversations as a file to take away."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Literal

from askhop.locales.catalogue import Catalogue
from bot.export.data import as_json
from bot.export.markdown import as_markdown
from bot.export.page import as_html
from bot.export.transcript import Entry, transcribe

__all__ = ["Form", "export"]

Form = Literal["md", "json", "html"]


def export(
    entries: Sequence[Entry],
    form: Form,
    strategies_titles: Mapping[str, str],
    say: Catalogue,
    *,
    facts: Sequence[str] = (),
    notes: Sequence[str] = (),
    documents: Sequence[tuple[str, str]] = (),
    zone: tzinfo | None = None,
) -> bytes:
    """The file, in UTF-8. `documents` are names with their text. Times are in `zone`, or else the machine's.

    A long history takes seconds, so call this in a thread.
    """
    if form == "json":
        text = as_json(entries, facts, notes, documents, zone)
    else:
        transcript = transcribe(entries, strategies_titles, say, facts, notes, documents, zone)
        text = as_html(transcript, say) if form == "html" else as_markdown(transcript, say)
    return text.encode(errors="replace")
