"""Conversations as a file to take away."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Literal

from askhop.core.records import File
from askhop.core.translator import Translator
from askhop.features.schedules.schedule_wording import summarize
from bot.export.data import as_json
from bot.export.markdown import as_markdown
from bot.export.page import as_html
from bot.export.transcript import Lazy, WordedTurn, transcribe
from memory.schedules import Schedule

__all__ = ["Form", "render_export"]

Form = Literal["md", "json", "html"]


def render_export(
    entries: Lazy[WordedTurn],
    form: Form,
    strategies_titles: Mapping[str, str],
    translate: Translator,
    facts: Sequence[str],
    notes: Sequence[str],
    documents: Lazy[tuple[str, str]],
    zone: tzinfo | None = None,
    files: Iterable[tuple[float, File]] = (),
    schedules: Sequence[Schedule] = (),
) -> Iterator[str]:
    """The file's text, piece by piece. `documents` are names with their text. Times are in `zone`, or the machine's.

    `files` went with answers, each with its question's time. Only JSON holds them.
    """
    if form == "json":
        yield from as_json(entries, facts, notes, documents, files, schedules, zone)
    else:
        listed = [summarize(schedule, translate) for schedule in schedules]
        transcript = transcribe(entries, strategies_titles, translate, facts, notes, documents, zone, listed)
        yield from as_html(transcript, translate) if form == "html" else as_markdown(transcript, translate)
