"""The `document` tool's mode "look" shows a model a stored picture, or pages of a PDF as pictures."""

import asyncio
from collections.abc import Sequence

from askhop.core.passages import make_page_source
from askhop.core.pictures import MAX_PICTURES, find_picture_type, fit_picture, to_data_url
from askhop.core.records import File, Observation, Passage, Source
from askhop.core.tool import ToolError
from askhop.core.tool_results import fit_passages
from askhop.core.translator import Failure, Translator
from askhop.engine.sight import look
from askhop.engine.turn_context import TurnContext
from askhop.features.documents.reading import draw_pdf_pages, format_ranges
from askhop.models import vision
from askhop.runtime.child_process import ChildError, LimitExceeded, run_in_child

SHOWN = "Shown to you as a picture."


async def look_at(ctx: TurnContext, file: File, pages: Sequence[int], goal: str) -> Observation:
    """Return a file's pictures, each as a source. A model that cannot see gets another's description of them."""
    if find_picture_type(file.data):
        pictures, note = {Source(file.name): await asyncio.to_thread(fit_picture, file.data)}, ""
    elif b"%PDF-" in file.data[:1024]:
        pictures, note = await _draw(ctx, file, pages)
    else:
        raise ToolError("Only a PDF or a picture can be looked at.")
    question = goal or ctx.turn.question
    passages = [
        Passage(SHOWN if ctx.can_see else await _describe(ctx, picture, question), source)
        for source, picture in pictures.items()
    ]
    found = await fit_passages(passages, ctx.profile.result_tokens, note=note)
    shown = tuple(pictures.values()) if ctx.can_see else ()
    return Observation(found.text, found.passages, shown=found.shown, note=found.note, pictures=shown)


async def _draw(ctx: TurnContext, file: File, pages: Sequence[int]) -> tuple[dict[Source, bytes], str]:
    """Return the first of these pages as pictures by their sources, and a note on those that are left out."""
    try:
        drawn, count = await run_in_child(draw_pdf_pages, file.data, pages[:MAX_PICTURES])
    except (ChildError, LimitExceeded):
        raise ToolError(f"The pages of {file.name} could not be drawn.") from None
    if not drawn:
        raise ToolError(f"{file.name} has no such pages. Its last is page {count}.")
    left_out = format_ranges(number for number in pages if number <= count and number not in drawn)
    note = left_out and f"A call shows {MAX_PICTURES} pages at most. Not shown: {left_out}."
    translate = Translator(ctx.turn.language)
    return {make_page_source(file.name, number, translate): data for number, data in drawn.items()}, note


async def _describe(ctx: TurnContext, picture: bytes, question: str) -> str:
    urls = [to_data_url(picture)]
    try:
        return await look(ctx.services, ctx.turn, lambda model: vision.describe(model, urls, question, ctx.turn.day))
    except Failure as failure:
        raise ToolError(f"The picture was not seen. {failure}") from None
