"""This module fits a tool's result into the room that the model has for it, and says what was left out."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Annotated

from pydantic_core import to_json

from askhop.core.passages import split_passages
from askhop.core.pictures import MAX_PICTURE_BYTES, MAX_PICTURES, find_picture_type, fit_picture
from askhop.core.ranking import scores
from askhop.core.records import Observation, Passage, Source
from askhop.core.strings import sanitize_text
from askhop.core.tokens import estimate_tokens, fits, shorten
from askhop.core.tool import ToolError

Goal = Annotated[str, "what to look for, if not all of it fits"]
PartNumber = Annotated[int, "which part to read, from 1"]

NOTE_TOKENS = 70
"""This much room is kept for saying what was left out."""


async def fit_passages(
    passages: Iterable[Passage],
    tokens: int,
    *,
    goal: str = "",
    part: int | None = None,
    note: str = "",
    advice: str = "",
) -> Observation:
    """Return an observation that holds all the passages, and shows those that fit in `tokens`, in the order given.

    Where not all fit, it shows the best for `goal`, or else the first. `advice` then says how to get the rest.
    A tool that takes a part number passes it as `part`, with 0 for none. `note` is told in any case.
    """
    return await asyncio.to_thread(_fit_passages, tuple(passages), tokens, goal, part, note, advice)


async def fit_result(result: object, tokens: int) -> Observation:
    """Turn whatever a tool returned into an observation that fits in `tokens` and can be stored."""
    return await asyncio.to_thread(_fit_result, result, tokens)


def _fit_result(result: object, tokens: int) -> Observation:
    if not isinstance(result, Observation):
        result = Observation(result if isinstance(result, str) else to_json(result, fallback=str).decode())
    if not result.passages:
        result = replace(result, text=shorten(result.text, tokens, keep_end=False))
    elif not result.shown:
        result = _show_own_passages(result, tokens)
    passages = tuple(
        replace(one, text=sanitize_text(one.text), source=_sanitize_source(one.source)) for one in result.passages
    )
    result = replace(result, text=sanitize_text(result.text), note=sanitize_text(result.note), passages=passages)
    return result if result.pictures else _show_pictures(result)


def _sanitize_source(source: Source) -> Source:
    return Source(sanitize_text(source.title), sanitize_text(source.url), sanitize_text(source.document), source.page)


def _show_pictures(result: Observation) -> Observation:
    """Give the model the pictures among a result's files, and name those that are too many or too large for it."""
    pictures = [file for file in result.files if file.role != "fetched" and find_picture_type(file.data)]
    fitted = {file: fit_picture(file.data) for file in pictures[:MAX_PICTURES]}
    shown = {file: data for file, data in fitted.items() if len(data) <= MAX_PICTURE_BYTES}
    if left_out := ", ".join(sanitize_text(file.name) for file in pictures if file not in shown):
        result = add_note(result, f"These pictures are too many or too large to show you: {left_out}.")
    return replace(result, pictures=tuple(shown.values()))


def add_note(result: Observation, note: str) -> Observation:
    return replace(result, text=f"{result.text}\n{note}".lstrip("\n"), note=f"{result.note}\n{note}".lstrip("\n"))


def _show_own_passages(result: Observation, tokens: int) -> Observation:
    """Fit an operator's observation, which keeps its text. A model that cites reads that below the passages."""
    passages = tuple(
        piece
        for one in result.passages
        for piece in ([one] if fits(one.text, tokens // 4) else split_passages(one.text, one.source, one.date))
    )
    repeats_passages = "".join(result.text.split()) == "".join("".join(one.text.split()) for one in passages)
    note = "\n".join(filter(None, ["" if repeats_passages else result.text, result.note]))
    fitted = _fit_passages(passages, tokens, "", None, shorten(note, tokens // 2, keep_end=False), "")
    return replace(fitted, text=shorten(result.text, tokens, keep_end=False) or fitted.text, failed=result.failed)


def _fit_passages(
    passages: tuple[Passage, ...], tokens: int, goal: str, part: int | None, note: str, advice: str
) -> Observation:
    room = tokens - estimate_tokens(note) - NOTE_TOKENS
    parts = _split_into_parts(passages, room)
    if part and not 1 <= part <= len(parts):
        raise ToolError(f"There is no part {part}. The last is part {len(parts)}.")
    best = _choose_best(passages, goal, room) if goal and not part and len(parts) > 1 else []
    shown = best or parts[(part or 1) - 1]
    if len(parts) == 1:
        omission = ""
    elif part is None:
        omission = f"Left out for lack of room: {len(passages) - len(shown)} of {len(passages)} passages. {advice}"
    elif best:
        omission = (
            f"These are only the {len(best)} of {len(passages)} passages that best fit the goal; the rest is left out. "
            f"The whole has {len(parts)} parts. To read one, call again with part set to its number."
        )
    else:
        omission = (
            f"This is only part {part or 1} of {len(parts)}; the rest is left out. "
            "For more, call again with another part number, or with a goal and no part."
        )
    note = "\n".join(filter(None, [note, omission.strip()]))
    text = "\n\n".join(filter(None, [_format(passages[position] for position in shown), note]))
    return Observation(text, passages, shown=tuple(shown), note=note)


def _split_into_parts(passages: Sequence[Passage], room: int) -> list[list[int]]:
    """Return the positions of the passages in each part. However little room there is, a part has one passage."""
    parts: list[list[int]] = [[]]
    used, heading = 0, ""
    for position, passage in enumerate(passages):
        previous, heading = heading, _format_heading(passage)
        size = _measure(passage, with_heading=heading != previous)
        if parts[-1] and used + size > room:
            parts.append([])
            used, size = 0, _measure(passage, with_heading=True)
        parts[-1].append(position)
        used += size
    return parts


def _choose_best(passages: Sequence[Passage], goal: str, room: int) -> list[int]:
    """Return the positions of the best matches and of what stands beside them, or none if nothing matches."""
    own = scores(goal, [passage.text for passage in passages])
    if not any(own):
        return []
    # A heading or a question often matches where the passage after it has the answer.
    worth = [score + max(own[max(n - 1, 0) : n + 2]) / 2 for n, score in enumerate(own)]
    chosen: list[int] = []
    headings: set[str] = set()
    for position in sorted(range(len(passages)), key=lambda n: -worth[n]):
        heading = _format_heading(passages[position])
        room -= _measure(passages[position], with_heading=heading not in headings)
        if chosen and room < 0:
            break
        chosen.append(position)
        headings.add(heading)
    return sorted(chosen)


def _measure(passage: Passage, *, with_heading: bool) -> int:
    heading = estimate_tokens(f"[00] {_format_heading(passage)}") if with_heading else 0
    return heading + estimate_tokens(passage.text) + 1


def _format(passages: Iterable[Passage]) -> str:
    blocks = groupby(passages, key=_format_heading)
    return "\n\n".join(f"{heading}: " + "\n".join(passage.text for passage in own) for heading, own in blocks)


def _format_heading(passage: Passage) -> str:
    source = passage.source
    return " ".join(filter(None, [source.title, source.url and f"({source.url})", passage.date]))
