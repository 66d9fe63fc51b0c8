"""Reads the pages that a question links to, and tells the model and the person what was not read."""

import asyncio
from dataclasses import dataclass, field, replace

from askhop.core.context import Context
from askhop.core.records import Observation, Passage, Step
from askhop.core.strings import find_urls
from strategies.parts.limits import take_within

MAX_LINKS, SMALL_MAX_LINKS = 8, 3


@dataclass
class LinkedPages:
    passages: list[Passage] = field(default_factory=list)
    """All that was read."""
    shown: list[Passage] = field(default_factory=list)
    """Those that fit in one prompt, in their pages' order."""
    notes: list[str] = field(default_factory=list)
    """What the model must be told is missing."""


async def read_links(question: str, ctx: Context) -> LinkedPages:
    urls, linked = find_urls(question), LinkedPages()
    limit = SMALL_MAX_LINKS if ctx.profile.small else MAX_LINKS
    steps = [ctx.emit(Step("read", url, status="running")) for url in urls[:limit]]
    pages = await asyncio.gather(*(ctx.use("read", url) for url in urls[:limit]))
    # The pages share the room of one result, or of two if there are several.
    readable = max(sum(bool(page.passages) for page in pages), 1)
    room = ctx.profile.result_tokens * min(readable, 2) // readable
    for step, page in zip(steps, pages, strict=True):
        if page.passages:
            ctx.emit(_add_page(linked, step, page, take_within(ctx.rank(question, page.passages), room)))
        else:
            linked.notes.append(f"{step.text} could not be read, so say that, and do not guess at it: {page.text}")
            ctx.emit(replace(step, result=page.text, status="failed"))
    if skipped := " ".join(urls[limit:]):
        linked.notes.append(f"These further links were not read: {skipped}")
        ctx.emit(Step("read", skipped, status="unfinished"))
    return linked


def _add_page(linked: LinkedPages, step: Step, page: Observation, fitting: list[Passage]) -> Step:
    """Add a page, and return its finished step."""
    passages, kept = list(dict.fromkeys(page.passages)), set(fitting)
    linked.passages += passages
    linked.shown += [passage for passage in passages if passage in kept]
    step = replace(step, sources=(passages[0].source,), status="done")
    if len(kept) < len(passages):
        linked.notes.append(f"Only {len(kept)} of the {len(passages)} passages of {step.text} fit here. Say so.")
        return replace(step, result=f"{len(kept)} / {len(passages)}", status="partial")
    # The note of a reader that showed all it has is on what it could not get, such as a scanned page.
    if page.note and len(page.shown) == len(page.passages):
        linked.notes.append(f"{step.text}: {page.note}")
        return replace(step, result=page.note)
    return step
